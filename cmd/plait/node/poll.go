package node

import (
	"context"
	"time"
)

// pollUntil calls isDone at growing intervals until it returns true. It returns false if ctx ends first.
func pollUntil(ctx context.Context, isDone func() bool) bool {
	for interval := 2 * time.Millisecond; !isDone(); interval = min(interval+time.Millisecond, 250*time.Millisecond) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}
	}
	return true
}
