package consensus

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/state"
)

// newSizedCommand returns a command of at least sizeBytes. A proposer awaits it unless seq is 0.
func newSizedCommand(seq uint64, sizeBytes int) state.Command {
	c := state.NewBarrier()
	c.Stamp(1, seq, 1, 0)
	return append(c, make([]byte, max(0, sizeBytes-len(c)))...)
}

// newIdleOutbox returns an outbox whose initial timer has fired. It must be called in a synctest bubble.
func newIdleOutbox() *Outbox {
	o := newOutbox()
	<-o.ready
	return o
}

func expectElapsed(t *testing.T, start time.Time, expected time.Duration) {
	t.Helper()
	if elapsed := time.Since(start); elapsed != expected {
		t.Errorf("elapsed=%v, expected %v", elapsed, expected)
	}
}

func expectGroup(t *testing.T, o *Outbox, expectedSeqs ...uint64) {
	t.Helper()
	var seqs []uint64
	for _, c := range o.takeGroup(t.Context(), nil) {
		seqs = append(seqs, c.Seq())
	}
	if !slices.Equal(seqs, expectedSeqs) {
		t.Errorf("the group has seqs %v, expected %v", seqs, expectedSeqs)
	}
}

func TestLazyDelayStartsAtFirstQueuedCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newIdleOutbox()
		for range 2 {
			start := time.Now()
			o.SendLazily(newSizedCommand(0, 0))
			time.AfterFunc(lazyDelay/2, func() { o.SendLazily(newSizedCommand(0, 0)) })
			expectGroup(t, o, 0, 0)
			expectElapsed(t, start, lazyDelay)
		}
	})
}

func TestSendFlushesLazyCommandsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, start := newIdleOutbox(), time.Now()
		o.SendLazily(newSizedCommand(0, 0))
		o.Send(newSizedCommand(1, 0))
		o.Send(newSizedCommand(2, 0))
		expectGroup(t, o, 0, 1, 2)
		expectElapsed(t, start, 0)
	})
}

func TestGroupEndsAtMaxGroupBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, start := newIdleOutbox(), time.Now()
		for seq := range uint64(3) {
			o.Send(newSizedCommand(seq+1, maxGroupBytes/2))
		}
		expectGroup(t, o, 1, 2)
		expectGroup(t, o, 3)
		expectElapsed(t, start, 0)
	})
}

func TestFullOutboxDropsCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity = maxOutboxBytes / maxGroupBytes
		o, large := newIdleOutbox(), newSizedCommand(1, maxGroupBytes)
		for range capacity {
			o.Send(large)
		}
		o.Send(newSizedCommand(2, 0))
		for range capacity {
			expectGroup(t, o, 1)
		}
		o.Send(newSizedCommand(3, 0))
		expectGroup(t, o, 3)
	})
}

func TestBatchingDelay(t *testing.T) {
	const sendDelay = maxBatchingDelay / 4
	for name, test := range map[string]struct {
		completedCount, sentCount, commandBytes int
		timeout, expected                       time.Duration
	}{
		"is skipped for few writers":         {completedCount: minBatchedWriters - 1, timeout: time.Second},
		"ends when 7 of 8 writers have sent": {completedCount: 8, sentCount: 7, timeout: time.Second, expected: sendDelay},
		"ends when the group is full":        {completedCount: 8, sentCount: 1, commandBytes: fullGroupBytes, timeout: time.Second, expected: sendDelay},
		"ends at maxBatchingDelay":           {completedCount: 8, sentCount: 6, timeout: time.Second, expected: maxBatchingDelay},
		"ends at a shorter timeout":          {completedCount: 8, sentCount: 6, timeout: 2 * sendDelay, expected: 2 * sendDelay},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o, start := newIdleOutbox(), time.Now()
				time.AfterFunc(sendDelay, func() {
					for range test.sentCount {
						o.Send(newSizedCommand(1, test.commandBytes))
					}
				})
				o.waitForWriters(test.completedCount, test.timeout)
				if test.sentCount > 0 {
					expectGroup(t, o, slices.Repeat([]uint64{1}, test.sentCount)...)
				}
				expectElapsed(t, start, test.expected)
			})
		})
	}
}
