package service

import (
	"cmp"
	"context"
	"errors"

	"github.com/plaitlog/plait/actors/edge"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// Feeds reads records, as streams and as pages.
type Feeds struct {
	reads  *Reads
	log    *raftlog.Log
	edges  *edge.Host
	quotas *quota.Table
	// closing is closed when long polls must end.
	closing <-chan struct{}
}

// OpenStream authorizes a request, and takes over its slot if it names one. The caller must start the stream.
func (f *Feeds) OpenStream(ctx context.Context, r *state.FeedRequest) (*edge.Stream, error) {
	stream, err := f.edges.Reserve(r)
	if err != nil {
		return nil, err
	}
	if r.Slot == "" {
		feed, err := f.openFeed(ctx, r)
		if err != nil {
			stream.Cancel()
			return nil, err
		}
		stream.SetFeed(feed)
		return stream, nil
	}
	op := state.Attach{Ref: state.SlotRef{Publication: r.Publication, Slot: r.Slot}, LastEventID: r.LastEventID, View: r.View}
	slot, err := f.checkAttach(ctx, r, &op)
	if err != nil {
		stream.Cancel()
		return nil, err
	}
	if err := stream.Attach(r, slot, op); err != nil {
		return nil, err
	}
	return stream, nil
}

// openFeed resolves a request against current state. It does not take over a slot.
func (f *Feeds) openFeed(ctx context.Context, r *state.FeedRequest) (*state.Feed, error) {
	if err := f.reads.Sync(ctx, r.Key); err != nil {
		return nil, err
	}
	// A client may give a time as a cursor, and the head of an idle log is behind the clock.
	if !r.After.Time && r.After.At > f.log.Replica.Head() && r.After.At <= f.log.Replica.Now() {
		if err := f.log.Proposer.CommitBarrier(ctx); err != nil {
			return nil, err
		}
	}
	return f.log.Records.OpenFeed(r)
}

// checkAttach keeps a stream that will be rejected from pausing the one that holds the slot.
func (f *Feeds) checkAttach(ctx context.Context, r *state.FeedRequest, op *state.Attach) (slot state.ID, err error) {
	var (
		result          state.AttachResult
		stopsAtAudience bool
	)
	query := func() (err error) {
		result, stopsAtAudience, err = f.log.Replica.Feeds.CheckAttach(r.Key, op)
		return err
	}
	if err = f.reads.queryOptimistically(ctx, r.Key, query); err == nil && stopsAtAudience {
		if err = cmp.Or(f.reads.Sync(ctx, r.Key), query()); err == nil && stopsAtAudience {
			err = f.checkNextRecordIsPublic(state.NewSlotFeed(r, result))
		}
	}
	if err != nil {
		return 0, err
	}
	return result.Slot.ID, r.CheckCompactable(result.Slot.Selection)
}

// checkNextRecordIsPublic returns reader.ErrPartyRequired if the slot would stop before it delivers anything.
// The scan is bounded: a stream that reaches such a record later ends with that reason.
func (f *Feeds) checkNextRecordIsPublic(feed *state.Feed) (err error) {
	r := f.log.Records.NewFeedReader(feed)
	for isDone, hasRecord := false, false; !isDone && err == nil && r.ScannedBytes < maxScanBytes; {
		isDone, err = r.Read(view.Limit{Records: 1, Bytes: 64 << 10}, func(*record.Chunk, []int32) int {
			hasRecord = true
			return 0
		})
		if hasRecord {
			return nil
		}
	}
	// The attach reports why a feed has ended.
	if errors.As(err, new(state.CloseReason)) {
		return nil
	}
	return err
}
