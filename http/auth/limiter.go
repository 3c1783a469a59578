package auth

import (
	"sync"
	"time"
)

// barrierInterval is the minimum time between the read barriers for unknown tokens, which bounds their load on the log.
const barrierInterval = 100 * time.Millisecond

// barrierLimiter releases callers in batches, at most one batch per barrierInterval. The zero value is ready to use.
type barrierLimiter struct {
	mu sync.Mutex
	// intervalEnded is closed at the end of the current interval. It is nil while the limiter is idle.
	intervalEnded chan struct{}
	hasWaiters    bool
}

// wait returns immediately if the limiter is idle, and otherwise at the end of the current interval.
func (l *barrierLimiter) wait() {
	l.mu.Lock()
	intervalEnded := l.intervalEnded
	if intervalEnded == nil {
		l.startInterval()
		l.mu.Unlock()
		return
	}
	l.hasWaiters = true
	l.mu.Unlock()
	<-intervalEnded
}

// startInterval requires l.mu.
func (l *barrierLimiter) startInterval() {
	l.intervalEnded, l.hasWaiters = make(chan struct{}), false
	time.AfterFunc(barrierInterval, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.intervalEnded)
		if l.intervalEnded = nil; l.hasWaiters {
			l.startInterval()
		}
	})
}
