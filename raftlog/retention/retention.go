// Package retention decides, on the leader, which records to remove. It proposes that as a
// command, so every replica removes the same ones.
package retention

import (
	"context"
	"log/slog"
	"maps"
	"sort"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	checkInterval = 250 * time.Millisecond
	// MinMaxBytes is the lowest allowed value of the limit on bytes.
	MinMaxBytes = 1 << 20
	// segmentsPerLimit keeps each segment a small part of the limit on bytes, because only whole segments are deleted.
	segmentsPerLimit = 8
)

// Consensus is what a Trimmer needs of the replicated log.
type Consensus interface {
	IsReady() bool
	IsLeader() bool
	AgreeOnRetention() Agreement
	ProposeOp(context.Context, state.Op) (any, error)
}

// Trimmer enforces the limits while this node is the leader.
type Trimmer struct {
	consensus Consensus
	replica   *replica.Replica
	segments  *segment.Store
}

// NewTrimmer returns a trimmer, which does nothing until Run.
func NewTrimmer(consensus Consensus, r *replica.Replica, segments *segment.Store) *Trimmer {
	return &Trimmer{consensus, r, segments}
}

// Run enforces the limits until ctx is cancelled.
func (t *Trimmer) Run(ctx context.Context) {
	var lastAgeTrim time.Time
	// The first checks come quickly, so that the segment size is set before the first records arrive.
	for interval := checkInterval / 25; async.Sleep(ctx, interval); {
		if !t.consensus.IsReady() {
			continue
		}
		if interval = checkInterval; !t.consensus.IsLeader() {
			continue
		}
		agreement := t.consensus.AgreeOnRetention()
		maxAge, err := time.Duration(agreement.Limits.AgeMs)*time.Millisecond, t.replicateSettings(ctx, agreement)
		if through := max(t.findSizeCutoff(agreement.Limits.Bytes), failpoint.GetForcedTrimCursor()); through > 0 && err == nil {
			err = t.Trim(ctx, through, true)
		}
		// A trim by age ends the active segment, so those are spaced out.
		ageInterval := min(max(maxAge/10, time.Second), time.Minute)
		if age, now := uint64(maxAge.Microseconds()), t.replica.Now(); age > 0 && err == nil && time.Since(lastAgeTrim) >= ageInterval {
			lastAgeTrim, err = time.Now(), t.Trim(ctx, now-min(now, age), false)
		}
		if err != nil && ctx.Err() == nil && problem.From(err).Code == problem.Internal {
			slog.Warn("retention failed", "error", err)
		}
	}
}

// replicateSettings commits the voters' limits, and the segment size that follows from them, if either has changed.
func (t *Trimmer) replicateSettings(ctx context.Context, a Agreement) (err error) {
	metadata, size := t.replica.GetMetadata(), int64(state.DefaultSegmentBytes)
	if a.Limits.Bytes > 0 {
		size = min(size, a.Limits.Bytes/segmentsPerLimit)
	}
	if metadata.SegmentBytes != size {
		_, err = t.consensus.ProposeOp(ctx, &state.SetSegmentBytes{Bytes: size})
	}
	if err == nil && metadata.IsLevel2() && !maps.Equal(metadata.VoterLimits, a.byVoter) {
		_, err = t.consensus.ProposeOp(ctx, &state.SetVoterLimits{Limits: a.byVoter})
	}
	return err
}

// findSizeCutoff returns the cursor through which records must be removed to meet limit, or 0. It is usually the end of a segment.
func (t *Trimmer) findSizeCutoff(limit int64) (through uint64) {
	excess := t.segments.CountBytes() - limit
	for _, info := range t.segments.List() {
		switch {
		case excess <= 0 || limit == 0:
			return through
		case excess < info.Bytes && info.Bytes > limit/segmentsPerLimit+2*record.MaxPayloadBytes:
			// This segment was written under a higher limit. Removing all of it could remove every record.
			return t.findCutoffInSegment(info, limit)
		}
		through, excess = info.Last, excess-info.Bytes
	}
	return through
}

// findCutoffInSegment returns the segment's first cursor after which at most limit bytes are stored.
func (t *Trimmer) findCutoffInSegment(info segment.Info, limit int64) uint64 {
	from := max(t.replica.GetMetadata().Trimmed, info.First-1)
	isWithinLimit := func(offset int) bool {
		suffix, _ := t.segments.MeasureAfter(from + uint64(offset)) // after an error nothing more is removed
		return suffix.Bytes <= limit
	}
	if isWithinLimit(0) {
		return from
	}
	return from + uint64(sort.Search(int(info.Last-from), isWithinLimit))
}

// Trim removes the records through a cursor. Unless isForced, it stops at the first that a slot needs.
func (t *Trimmer) Trim(ctx context.Context, through uint64, isForced bool) error {
	for {
		op, hasMore, err := planTrim(reader.NewRecords(t.replica, t.segments), t.replica.Slots.GetTrimInputs(through, isForced), through, isForced)
		if err != nil || len(op.Last) == 0 {
			return err
		}
		if _, err := t.consensus.ProposeOp(ctx, op); err != nil || !hasMore {
			return err
		}
	}
}
