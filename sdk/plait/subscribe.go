package plait

import (
	"context"
	"errors"
	"iter"
	"time"
)

// SubscribeOptions configures a subscription. The zero value selects the defaults.
type SubscribeOptions struct {
	// OnCheckpoint runs in the handler's queue, in order with the records.
	OnCheckpoint func(context.Context, Checkpoint) error
	// OnTruncated runs before the first record of a read from Earliest if
	// retention had already removed records of the source's agents.
	OnTruncated func(context.Context) error
	// StopAtHead ends the subscription, with a nil error, at the position that
	// was the head of the log when it began.
	StopAtHead bool
	// QueueSize bounds the events that wait for the handler: 4,096 by default.
	// The queue is also full at 16 MiB.
	QueueSize int
	// FailOnOverflow ends the subscription with ErrOverflow when the queue is
	// full. The default is to stop reading until it has capacity.
	FailOnOverflow bool
	// AckInterval is the minimum time between a slot's ACKs: 100 ms by default.
	AckInterval time.Duration
}

// Checkpoint reports that the scan has passed Cursor, and that every visible
// record up to there has been handled.
type Checkpoint struct {
	Cursor uint64 `json:"cursor"`
	// Seq is the same position on a strand.
	Seq uint64 `json:"seq"`
	// CaughtUp is set when the scan had reached the end of the log.
	CaughtUp bool   `json:"caught_up"`
	View     string `json:"-"`
}

// Batch is the records that arrived together, and the position after them.
type Batch struct {
	// Records is empty if the scan passed only hidden records. The slice is
	// reused after the handler returns; the records in it may be kept.
	Records []Record
	// Cursor and View are what to save with the effects of the records.
	Cursor   uint64
	View     string
	CaughtUp bool
}

// Subscribe follows a slot, a publication or a strand, and calls handler for
// each record, one at a time. It returns at once; every failure comes from
// [Subscription.Wait].
//
// A slot is created if absent, made explicit, and acknowledged as the handler
// succeeds. The handler's context ends when the subscription is ending.
func (c *Client) Subscribe(ctx context.Context, source Source, handler func(context.Context, Record) error, options *SubscribeOptions) *Subscription {
	s := newSubscription(ctx, c, source, options)
	go s.run(s.adaptRecordHandler(handler))
	return s
}

// SubscribeBatches is Subscribe for a handler that commits many records at
// once. The cursor moves past a batch only if the handler returns nil.
func (c *Client) SubscribeBatches(ctx context.Context, source Source, handler func(context.Context, Batch) error, options *SubscribeOptions) *Subscription {
	s := newSubscription(ctx, c, source, options)
	go s.run(s.adaptBatchHandler(func(ctx context.Context, b *batch) error {
		return handler(ctx, Batch{Records: b.records, Cursor: b.endCursor(), View: s.View(), CaughtUp: b.checkpoint != nil && b.checkpoint.CaughtUp})
	}))
	return s
}

// SubscribeLines is SubscribeBatches for forwarding records without decoding
// them. The handler gets each as a line of JSON with the fields of a record.written event,
// in a buffer that is reused once it has returned nil.
func (c *Client) SubscribeLines(ctx context.Context, source Source, handler func(context.Context, []byte) error, options *SubscribeOptions) *Subscription {
	s := newSubscription(ctx, c, source, options)
	s.reader.asLines = true
	go s.run(s.adaptBatchHandler(func(ctx context.Context, b *batch) error { return handler(ctx, b.lines) }))
	return s
}

// Follow is Subscribe as a loop. A record counts as handled when the loop
// continues, so a slot redelivers the record at which the loop exited. An
// error, the context's included, ends the iteration.
func (c *Client) Follow(ctx context.Context, source Source) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		s := newSubscription(ctx, c, source, nil)
		exited := false
		s.run(s.adaptRecordHandler(func(_ context.Context, record Record) error {
			if exited = !yield(record, nil); exited {
				return errors.New("the loop exited")
			}
			return nil
		}))
		if !exited {
			yield(Record{}, s.Wait())
		}
	}
}

func (s *Subscription) adaptRecordHandler(handler func(context.Context, Record) error) func(context.Context, *batch) error {
	return func(ctx context.Context, b *batch) error {
		for i := range b.records {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := handler(ctx, b.records[i]); err != nil {
				return err
			}
			s.advanceCursor(b.records[i].Cursor)
		}
		return nil
	}
}

func (s *Subscription) adaptBatchHandler(handle func(context.Context, *batch) error) func(context.Context, *batch) error {
	return func(ctx context.Context, b *batch) error {
		err := handle(ctx, b)
		if err == nil {
			s.advanceCursor(b.endCursor())
		}
		return err
	}
}
