package plait

import (
	"context"
	"sync/atomic"
)

const maxQueueBytes = 16 << 20

// queue carries batches from one reader to one handler, and is bounded in
// events and in bytes.
type queue struct {
	maxEvents             int64
	failOnOverflow        bool
	batches               chan *batch
	eventCount, byteCount atomic.Int64
	capacityFreed         chan struct{}
}

func newQueue(maxEvents int, failOnOverflow bool) *queue {
	return &queue{
		maxEvents: int64(maxEvents), failOnOverflow: failOnOverflow,
		batches: make(chan *batch, maxEvents), capacityFreed: make(chan struct{}, 1),
	}
}

func (q *queue) push(ctx context.Context, b *batch) error {
	for q.eventCount.Load()+b.eventCount() > q.maxEvents || q.byteCount.Load() >= maxQueueBytes {
		if q.failOnOverflow {
			return &Error{Code: ErrOverflow, Detail: "the handler fell behind and the queue is full"}
		}
		select {
		case <-q.capacityFreed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	q.eventCount.Add(b.eventCount())
	q.byteCount.Add(int64(b.byteCount))
	select {
	case q.batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pop returns nil once the queue is closed and empty, or the context has ended.
func (q *queue) pop(ctx context.Context) *batch {
	select {
	case b := <-q.batches:
		if b == nil || ctx.Err() != nil {
			return nil
		}
		q.eventCount.Add(-b.eventCount())
		q.byteCount.Add(-int64(b.byteCount))
		trySignal(q.capacityFreed)
		return b
	case <-ctx.Done():
		return nil
	}
}

func trySignal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
