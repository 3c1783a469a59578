package quota

import (
	"context"
	"math"
	"runtime"

	"github.com/plaitlog/plait/raftlog/state"
)

// Encoders bounds the buffers that are being filled, and are not counted yet. One key never gets every core.
type Encoders struct {
	byKey *keyedSemaphore
	node  chan struct{}
}

func newEncoders() *Encoders {
	coreCount := runtime.GOMAXPROCS(0)
	return &Encoders{newKeyedSemaphore(int64(max(1, coreCount-1)), math.MaxInt), make(chan struct{}, max(8, coreCount))}
}

// Acquire waits until the caller may read records into a buffer. Release must follow, before any wait for a client.
func (e *Encoders) Acquire(key *state.Key) {
	e.byKey.acquire(context.Background(), key, 1)
	// A waiter that a release wakes would run next on that core, so a chain of them would starve other requests.
	runtime.Gosched()
	e.node <- struct{}{}
}

// Release follows Acquire, once the buffer has been counted or released.
func (e *Encoders) Release(key *state.Key) {
	<-e.node
	e.byKey.release(key, 1)
}
