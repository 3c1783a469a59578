package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// WriteOptions controls one write phase. Each writer waits for a batch to be acknowledged
// before it sends the next. The phase ends at the first non-zero limit that is reached.
type WriteOptions struct {
	BatchSize   int
	RecordCount int // the total over all writers, rounded up to whole batches
	Duration    time.Duration
	Stop        *atomic.Bool

	// Interval, if set, schedules the batches at a fixed rate, round-robin over the writers.
	// Latency is then measured from the scheduled time, which avoids coordinated omission.
	Interval time.Duration

	// OnAck, if set, is called for each acknowledged batch, on its writer's goroutine.
	OnAck func(writer int, start time.Time)
}

// ConnectWriters opens a new connection for every writer.
func (t *Trial) ConnectWriters(ctx context.Context) error {
	return RunParallel(t.WriterCount(), func(i int) (err error) {
		t.writers.states[i].send, err = t.Server.NewWriter(ctx, i)
		return err
	})
}

// WriterCount returns the number of writers.
func (t *Trial) WriterCount() int { return len(t.writers.states) }

// Write runs all writers and returns the number of records written. It may run concurrently
// with the workload's goroutine, provided that goroutine uses no writers or readers.
func (t *Trial) Write(ctx context.Context, options WriteOptions) (int, error) {
	return t.writers.runAll(ctx, time.Now(), options)
}

// MeasureLatencies writes one record per interval, and returns the time from each record's
// scheduled write to its arrival at each open reader.
func (t *Trial) MeasureLatencies(ctx context.Context, recordCount int, interval time.Duration) ([]time.Duration, error) {
	if err := t.WaitForReaders(ctx); err != nil {
		return nil, err
	}
	initialCounts := make([]int, t.WriterCount())
	for i, w := range t.writers.states {
		initialCounts[i] = w.ackedCount
	}
	start := time.Now()
	scheduledTime := func(s Stamp) time.Time {
		round := s.serial()*t.Params.GroupCount + s.Group() - initialCounts[s.writer()]
		return start.Add(time.Duration(round*len(initialCounts)+s.writer()) * interval)
	}
	for _, r := range t.readers {
		r.checker.scheduledTime.Store(&scheduledTime)
	}
	if _, err := t.writers.runAll(ctx, start, WriteOptions{BatchSize: 1, RecordCount: recordCount, Interval: interval}); err != nil {
		return nil, err
	}
	if err := t.WaitForReaders(ctx); err != nil {
		return nil, err
	}
	var latencies []time.Duration
	for _, r := range t.readers {
		r.checker.scheduledTime.Store(nil)
		latencies, r.checker.latencies = append(latencies, r.checker.latencies...), nil
	}
	return latencies, nil
}

// writerPool generates a trial's records and sends them, with one goroutine per writer.
type writerPool struct {
	params Params
	bodies [][]byte
	states []*writerState
	cancel context.CancelCauseFunc // fails the trial
}

type writerState struct {
	index      int
	send       Writer
	ackedCount int // record i is for group i modulo GroupCount
	batch      []Record
}

func newWriterPool(writerCount int, params Params, cancel context.CancelCauseFunc) *writerPool {
	p := &writerPool{params: params, bodies: makeBodies(params), cancel: cancel}
	for i := range writerCount {
		p.states = append(p.states, &writerState{index: i})
	}
	return p
}

func (p *writerPool) runAll(ctx context.Context, start time.Time, options WriteOptions) (int, error) {
	var writtenCount atomic.Int64
	var group sync.WaitGroup
	for _, w := range p.states {
		group.Go(func() {
			initialCount := w.ackedCount
			if err := p.runWriter(ctx, w, start, options); err != nil {
				p.cancel(fmt.Errorf("writer %d: %w", w.index, err))
			}
			writtenCount.Add(int64(w.ackedCount - initialCount))
		})
	}
	group.Wait()
	return int(writtenCount.Load()), context.Cause(ctx)
}

func (p *writerPool) runWriter(ctx context.Context, w *writerState, start time.Time, o WriteOptions) error {
	for batchIndex := w.index; o.RecordCount == 0 || batchIndex*o.BatchSize < o.RecordCount; batchIndex += len(p.states) {
		batchStart := time.Now()
		if o.Interval > 0 {
			batchStart = start.Add(time.Duration(batchIndex) * o.Interval)
			time.Sleep(time.Until(batchStart))
		}
		if o.Duration > 0 && batchStart.Sub(start) >= o.Duration || o.Stop != nil && o.Stop.Load() {
			break
		}
		if err := p.writeBatch(ctx, w, o.BatchSize); err != nil {
			return err
		}
		if o.OnAck != nil {
			o.OnAck(w.index, batchStart)
		}
	}
	return nil
}

func (p *writerPool) writeBatch(ctx context.Context, w *writerState, batchSize int) error {
	params, bodies := &p.params, p.bodies
	// Each writer starts at a different agent and body. The offsets are multiples of
	// GroupCount, so that a record's agent and body belong to its group.
	computeOffset := func(n int) int { return w.index * n / len(p.states) / params.GroupCount * params.GroupCount }
	agentOffset, bodyOffset := computeOffset(params.AgentCount), computeOffset(len(bodies))
	w.batch = w.batch[:0]
	for i := w.ackedCount; i < w.ackedCount+batchSize; i++ {
		w.batch = append(w.batch, Record{
			Agent: (agentOffset + i) % params.AgentCount,
			Stamp: newStamp(w.index, i%params.GroupCount, i/params.GroupCount),
			body:  bodies[(bodyOffset+i)%len(bodies)],
		})
		if params.KeyCount > 0 {
			w.batch[len(w.batch)-1].Key = 1 + (i*len(p.states)+w.index)%params.KeyCount
		}
	}
	var err error
	if params.Failover {
		err = Retry(ctx, func() error { return w.send(w.batch) })
	} else {
		err = w.send(w.batch)
	}
	if err == nil {
		w.ackedCount += batchSize
	}
	return err
}

// countAcked returns the number of acknowledged records for group, indexed by writer.
func (p *writerPool) countAcked(group int) []int {
	counts := make([]int, len(p.states))
	for i, w := range p.states {
		counts[i] = (w.ackedCount - group + p.params.GroupCount - 1) / p.params.GroupCount
	}
	return counts
}
