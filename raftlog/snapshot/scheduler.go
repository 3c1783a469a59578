package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/async"
)

const retryDelay = time.Second

// Scheduler decides when to take a snapshot.
type Scheduler struct {
	intervalBytes                   int64
	due                             async.Signal
	appliedBytes, lastSnapshotBytes atomic.Int64
}

func newScheduler(intervalBytes int64) *Scheduler {
	return &Scheduler{intervalBytes: intervalBytes, due: async.NewSignal()}
}

// AddAppliedBytes keeps the cost of snapshots below half that of the commands between them, however large the state.
func (s *Scheduler) AddAppliedBytes(size int) {
	if s.appliedBytes.Add(int64(size)) >= max(s.intervalBytes, 2*s.lastSnapshotBytes.Load()) {
		// Jitter keeps the replicas from all taking their snapshots at once.
		s.appliedBytes.Store(rand.Int64N(s.intervalBytes/4 + 1))
		s.RequestSnapshot()
	}
}

// RequestSnapshot schedules a snapshot now.
func (s *Scheduler) RequestSnapshot() { s.due.Notify() }

func (s *Scheduler) run(ctx context.Context, takeSnapshot func() error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.due:
			if err := takeSnapshot(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) && async.Sleep(ctx, retryDelay) {
				slog.Warn("a snapshot failed, and will be retried", "error", err)
				s.RequestSnapshot()
			}
		}
	}
}
