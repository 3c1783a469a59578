package plait

import (
	"context"
	"math/rand/v2"
	"time"
)

// retryPolicy is the backoff schedule of requests and reconnects.
type retryPolicy struct {
	// duration limits the retries of a request. Reconnects have no limit.
	duration  time.Duration
	nodeCount int
	onRetry   func(error)
}

// computeDelay returns the jittered delay before the retry with this index,
// counted from 0. Retry-After describes one node only, so it applies once
// every node has been tried.
func (p retryPolicy) computeDelay(retryIndex int, e *Error) time.Duration {
	delay := min(50*time.Millisecond<<min(retryIndex, 6), 2*time.Second)
	delay -= rand.N(delay / 2)
	if (retryIndex+1)%p.nodeCount == 0 {
		delay = max(delay, e.retryAfter)
	}
	return delay
}

// backOff passes e to onRetry and sleeps. It returns false if ctx ended first.
func (p retryPolicy) backOff(ctx context.Context, delay time.Duration, e *Error) bool {
	if ctx.Err() == nil && p.onRetry != nil {
		p.onRetry(e)
	}
	return sleep(ctx, delay)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
