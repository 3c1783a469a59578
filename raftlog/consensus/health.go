package consensus

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
)

const (
	healthInterval = 50 * time.Millisecond
	// maxHealthStep is the most that one health check adds to the idle time. The rest of a longer
	// interval is time in which this process was not scheduled, and so could not have heard its peers.
	maxHealthStep = 4 * healthInterval
	// maxStaleness is that of a replica that counts as caught up.
	maxStaleness = 1500 * time.Millisecond
	// maxIdleTime is how long a replica may neither be current nor apply an entry before it has lost its quorum.
	maxIdleTime = 3500 * time.Millisecond
)

// Health tracks when this replica was last current, which means that it had applied everything its leader had committed.
// Its methods never block on the disk or on the replica's lock.
type Health struct {
	node            *Node
	followers       *followerTracker
	proposer        *Proposer
	getAppliedIndex func() uint64
	getDiskStall    func() time.Duration

	mu        sync.Mutex
	currentAt time.Time
	// targetIndex is a commit index that the leader reported at targetAt, and that has not been applied yet.
	targetIndex uint64
	targetAt    time.Time

	// idleAtIndex is the applied index at which the idle time exceeded maxIdleTime, or nil.
	idleAtIndex atomic.Pointer[uint64]
	// hasPassedBarrier is set after the first read barrier. Before it, a new leader's commit index proves nothing.
	hasPassedBarrier atomic.Bool
}

// IsReady reports whether this node is connected to a leader and caught up.
func (h *Health) IsReady() bool { return h.proposer.hasLeaderConnection() && h.IsCaughtUp() }

// IsCaughtUp is IsReady, but stays true through an election.
func (h *Health) IsCaughtUp() bool {
	return h.hasPassedBarrier.Load() && h.getStaleness() < maxStaleness
}

// HasLostQuorum reports whether this node has been without a quorum, or unable to apply entries, for longer than an election takes.
// It is false for a replica that lags but advances.
func (h *Health) HasLostQuorum() bool {
	index := h.idleAtIndex.Load()
	return index != nil && *index == h.getAppliedIndex() && h.getStaleness() > maxIdleTime
}

func (h *Health) observeCommitIndex(commitIndex uint64) {
	appliedIndex := h.getAppliedIndex()
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case appliedIndex >= commitIndex:
		h.currentAt, h.targetIndex = time.Now(), 0
	case h.targetIndex == 0:
		h.targetIndex, h.targetAt = commitIndex, time.Now()
	case appliedIndex >= h.targetIndex:
		h.currentAt, h.targetIndex, h.targetAt = h.targetAt, commitIndex, time.Now()
	}
}

// getStaleness returns the time since this replica was current. A leader is current as
// of its last response from a majority, or the start of its oldest unfinished write.
func (h *Health) getStaleness() time.Duration {
	var leaderTime time.Time
	if h.node.IsLeader() {
		leaderTime = time.Now().Add(-max(h.followers.getQuorumContactAge(), h.getDiskStall()))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if leaderTime.After(h.currentAt) {
		h.currentAt = leaderTime
	}
	return time.Since(h.currentAt)
}

func (h *Health) waitForFirstBarrier(ctx context.Context) {
	for h.proposer.CommitBarrier(ctx) != nil && async.Sleep(ctx, healthInterval) {
	}
	h.observeCommitIndex(0)
	h.hasPassedBarrier.Store(true)
}

// trackIdleTime calls onQuorumLost, which must not block, each time that HasLostQuorum becomes true.
func (h *Health) trackIdleTime(ctx context.Context, onQuorumLost func()) {
	var idleTime time.Duration
	for lastCheck, lastIndex := time.Now(), h.getAppliedIndex(); async.Sleep(ctx, healthInterval); lastCheck = time.Now() {
		idleTime = min(idleTime+min(time.Since(lastCheck), maxHealthStep), h.getStaleness())
		if index := h.getAppliedIndex(); index != lastIndex {
			idleTime, lastIndex = 0, index
		}
		if idleTime <= maxIdleTime {
			h.idleAtIndex.Store(nil)
		} else if h.idleAtIndex.Swap(new(lastIndex)) == nil {
			if h.hasPassedBarrier.Load() {
				slog.Warn("this node has lost its quorum, so it ends its streams")
			}
			onQuorumLost()
		}
	}
}
