package consensus

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// maxOutboxBytes exceeds what all nodes of a cluster admit at once.
	maxOutboxBytes = 256 << 20
	// maxGroupBytes bounds one commit, so that a burst cannot delay heartbeats.
	maxGroupBytes = 4 << 20
	// A leader with at least minBatchedWriters waits up to maxBatchingDelay for a group to reach fullGroupBytes.
	minBatchedWriters = 4
	fullGroupBytes    = 24 << 10
	maxBatchingDelay  = 4 * time.Millisecond
	// lazyDelay is the maximum batching delay for asynchronous commands.
	lazyDelay = 30 * time.Millisecond
)

// Outbox queues commands for the leader's raft log. They keep their order, but a change of leader or a full
// queue drops them. A command that must be applied is proposed through a Proposer, which resends it.
type Outbox struct {
	mu        sync.Mutex
	commands  []state.Command
	sizeBytes int
	ready     async.Signal
	lazyTimer *time.Timer
	// awaitedCount is the number of queued commands that a proposer awaits. ready is not set while it is below targetCount.
	awaitedCount, targetCount int
}

func newOutbox() *Outbox {
	o := &Outbox{ready: async.NewSignal()}
	o.lazyTimer = time.AfterFunc(lazyDelay, o.ready.Notify)
	return o
}

// Send queues a command. It never blocks.
func (o *Outbox) Send(c state.Command) {
	if _, isFull := o.add(c); isFull {
		o.ready.Notify()
	}
}

// SendLazily is Send for a command that does not justify a commit of its own.
func (o *Outbox) SendLazily(c state.Command) {
	if isFirst, _ := o.add(c); isFirst {
		o.lazyTimer.Reset(lazyDelay)
	}
}

func (o *Outbox) add(c state.Command) (isFirst, isGroupFull bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sizeBytes+len(c) <= maxOutboxBytes {
		o.commands, o.sizeBytes, o.awaitedCount = append(o.commands, c), o.sizeBytes+len(c), o.awaitedCount+countAwaited(c)
	}
	return len(o.commands) == 1, o.isGroupFull()
}

func (o *Outbox) isGroupFull() bool {
	return o.awaitedCount >= o.targetCount || o.sizeBytes >= fullGroupBytes
}

func countAwaited(commands ...state.Command) (count int) {
	for _, c := range commands {
		if c.Seq() != 0 {
			count++
		}
	}
	return count
}

// waitForWriters gives the writers that a commit has just completed time to send their next command.
// Without it busy writers split into several small groups, each with the fixed cost of a commit.
func (o *Outbox) waitForWriters(completedCount int, timeout time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.awaitedCount+completedCount < minBatchedWriters {
		return
	}
	o.targetCount = o.awaitedCount + completedCount - completedCount/8
	for deadline, isExpired := time.After(min(timeout, maxBatchingDelay)), false; !isExpired && !o.isGroupFull(); o.mu.Lock() {
		o.mu.Unlock()
		select {
		case <-o.ready:
		case <-deadline:
			isExpired = true
		}
	}
	o.targetCount = 0
	o.ready.Notify()
}

// takeGroup waits for commands and moves a group of them into buffer. It returns nil once ctx is cancelled.
func (o *Outbox) takeGroup(ctx context.Context, buffer []state.Command) []state.Command {
	clear(buffer)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-o.ready:
		}
		// Runnable writers join this group instead of waiting for its commit.
		runtime.Gosched()
		o.mu.Lock()
		count, size := 0, 0
		for ; count < len(o.commands) && size < maxGroupBytes; count++ {
			size += len(o.commands[count])
		}
		group := append(buffer[:0], o.commands[:count]...)
		o.commands, o.sizeBytes, o.awaitedCount = slices.Delete(o.commands, 0, count), o.sizeBytes-size, o.awaitedCount-countAwaited(group...)
		hasMore := len(o.commands) > 0
		o.mu.Unlock()
		if hasMore {
			o.ready.Notify()
		}
		if count > 0 {
			return group
		}
	}
}

func (o *Outbox) clear() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.commands, o.sizeBytes, o.awaitedCount = nil, 0, 0
}
