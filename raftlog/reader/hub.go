package reader

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// deferredWakeInterval is how soon a reader is woken to pass records that its party does not see.
	deferredWakeInterval = 500 * time.Millisecond
	// A round with at least minPacedRecords is followed by a delay for each reader
	// that it woke, so that under load every stream makes fewer and larger writes.
	minPacedRecords = 32
	delayPerWake    = 400 * time.Microsecond
	maxRoundDelay   = 100 * time.Millisecond
)

// Hub wakes the readers that new records are for, and no others.
type Hub struct {
	replica       *replica.Replica
	subscriptions *subscriptions
	applied       async.Signal

	mu         sync.Mutex
	changedIDs []state.ID
}

// NewHub returns a hub, which notifies nobody until Run.
func NewHub(r *replica.Replica) *Hub {
	return &Hub{replica: r, subscriptions: newSubscriptions(), applied: async.NewSignal()}
}

// Watch notifies watcher of the reader's records from its next Read on, and of changes to its feed.
func (h *Hub) Watch(r *Reader, watcher Watcher) *Watch {
	var ids []state.ID
	if r.feed != nil {
		ids = r.feed.ListDependencies()
	}
	r.watch = h.subscriptions.add(watcher, ids)
	return r.watch
}

// NotifyApplied is called after commands have been applied.
func (h *Hub) NotifyApplied(changedIDs []state.ID) {
	if len(changedIDs) > 0 {
		h.mu.Lock()
		h.changedIDs = append(h.changedIDs, changedIDs...)
		h.mu.Unlock()
	}
	h.applied.Notify()
}

// CheckAll calls Check on every watcher.
func (h *Hub) CheckAll() {
	h.subscriptions.mu.Lock()
	watches := slices.Collect(maps.Keys(h.subscriptions.watches))
	h.subscriptions.mu.Unlock()
	for _, w := range watches {
		w.watcher.Check()
	}
}

// Run notifies watchers until ctx is cancelled.
func (h *Hub) Run(ctx context.Context) {
	for router, ticks := newRouter(h.subscriptions), time.Tick(deferredWakeInterval); ; {
		wakeDeferred := false
		select {
		case <-ctx.Done():
			return
		case <-h.applied:
		case <-ticks:
			wakeDeferred = true
		}
		tail, last := h.replica.GetTail()
		recordCount := router.route(&tail, last, h.takeChangedIDs(), wakeDeferred)
		for _, w := range router.toCheck {
			w.watcher.Check()
		}
		for _, w := range router.toWake {
			w.watcher.Wake()
		}
		if delay := min(time.Duration(len(router.toWake))*delayPerWake, maxRoundDelay); recordCount >= minPacedRecords && delay >= time.Millisecond {
			async.Sleep(ctx, delay)
		}
	}
}

func (h *Hub) takeChangedIDs() (ids []state.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	ids, h.changedIDs = h.changedIDs, nil
	return ids
}
