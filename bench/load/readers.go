package load

import (
	"context"
	"fmt"
	"time"
)

// stallTimeout is the maximum time without progress for a reader with pending records, and for
// Retry.
const stallTimeout = 30 * time.Second

// Reader is a subscription and its Checker.
type Reader struct {
	client     int
	openStream StreamOpener
	checker    *Checker
}

// Subscribe creates n readers at the current head, assigned to the groups round-robin.
func (t *Trial) Subscribe(ctx context.Context, n int) ([]*Reader, error) {
	return t.createReaders(ctx, n, false)
}

// ReadFromStart opens a reader of group 0 at its first record, to verify that every
// acknowledged record is stored.
func (t *Trial) ReadFromStart(ctx context.Context) error {
	readers, err := t.createReaders(ctx, 1, true)
	if err != nil {
		return err
	}
	return t.OpenReaders(ctx, readers)
}

// CheckAllRecords calls read with a Checker that expects every record of group 0. It is for
// read APIs other than streams.
func (t *Trial) CheckAllRecords(read func(*Checker) error) error {
	c := newChecker(0, make([]int, t.WriterCount()))
	if err := read(c); err != nil {
		return err
	}
	return c.checkComplete(t.writers.countAcked(0))
}

func (t *Trial) createReaders(ctx context.Context, n int, fromStart bool) ([]*Reader, error) {
	readers, first := make([]*Reader, n), t.subscriptionCount
	t.subscriptionCount += n
	return readers, RunParallel(n, func(i int) error {
		s := Subscription{Client: first + i, Group: i % t.Params.GroupCount, FromStart: fromStart}
		openStream, err := t.Server.Subscribe(ctx, s)
		if err != nil {
			return fmt.Errorf("subscribe reader %d: %w", s.Client, err)
		}
		firstSerials := t.writers.countAcked(s.Group)
		if fromStart {
			clear(firstSerials)
		}
		readers[i] = &Reader{client: s.Client, openStream: openStream, checker: newChecker(s.Group, firstSerials)}
		return nil
	})
}

// OpenReaders connects readers. They read until the trial ends.
func (t *Trial) OpenReaders(ctx context.Context, readers []*Reader) error {
	t.readers = append(t.readers, readers...)
	return RunParallel(len(readers), func(i int) error {
		r := readers[i]
		stream, err := r.openStream(ctx)
		if err != nil {
			return fmt.Errorf("open reader %d: %w", r.client, err)
		}
		t.readerGroup.Go(func() { t.cancel(fmt.Errorf("reader %d: %w", r.client, stream(r.checker))) })
		return nil
	})
}

// StartReaders subscribes and opens n readers.
func (t *Trial) StartReaders(ctx context.Context, n int) error {
	readers, err := t.Subscribe(ctx, n)
	if err != nil {
		return err
	}
	return t.OpenReaders(ctx, readers)
}

// WaitForReaders waits until every open reader has every acknowledged record of its group.
func (t *Trial) WaitForReaders(ctx context.Context) error {
	for _, r := range t.readers {
		expected := sumCounts(t.writers.countAcked(r.checker.group))
		received, lastProgress := r.checker.flushedCount.Load(), time.Now()
		for received < expected {
			if err := Sleep(ctx, time.Millisecond); err != nil {
				return err
			}
			if current := r.checker.flushedCount.Load(); current > received {
				received, lastProgress = current, time.Now()
			} else if time.Since(lastProgress) > stallTimeout {
				return fmt.Errorf("%w: reader %d made no progress for %s with %d records pending", ErrLost, r.client, stallTimeout, expected-received)
			}
		}
	}
	return nil
}

// CountReceived returns the sum of the readers' positions. The difference between two calls is
// the number of deliveries.
func CountReceived(readers []*Reader) int {
	var total int64
	for _, r := range readers {
		total += r.checker.flushedCount.Load()
	}
	return int(total)
}
