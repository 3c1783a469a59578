package consensus

import (
	"context"
	"sync"
	"time"
)

// batcher lets concurrent callers share one call of run. A caller never joins a call that has already begun.
type batcher struct {
	run func() (index uint64, _ error)

	mu        sync.Mutex
	next      *sharedCall
	isRunning bool
}

type sharedCall struct {
	done  chan struct{}
	index uint64
	err   error
}

// wait returns the index that run returned. Its error is ctx.Err() or ErrUnavailable.
func (b *batcher) wait(ctx context.Context) (uint64, error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &sharedCall{done: make(chan struct{})}
	}
	joined := b.next
	if !b.isRunning {
		b.isRunning = true
		go b.runCalls()
	}
	b.mu.Unlock()

	timer := time.NewTimer(RequestTimeout)
	defer timer.Stop()
	select {
	case <-joined.done:
		if joined.err == nil {
			return joined.index, nil
		}
	case <-timer.C:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return 0, ErrUnavailable
}

func (b *batcher) runCalls() {
	for {
		b.mu.Lock()
		current := b.next
		b.next, b.isRunning = nil, current != nil
		b.mu.Unlock()
		if current == nil {
			return
		}
		current.index, current.err = b.run()
		close(current.done)
	}
}
