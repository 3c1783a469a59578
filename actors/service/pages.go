package service

import (
	"context"
	"errors"
	"time"

	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
)

// A page ends at its limit, at maxPageBytes, or after scanning maxScanBytes.
const (
	maxPageBytes = 8 << 20
	maxScanBytes = 32 << 20
)

// Page describes a history page, apart from its records.
type Page struct {
	// End is the last covered record scanned, or else the start.
	End  state.RecordPosition
	View string
	// Head is set on a page that is newest first. It is the position to stream from.
	Head uint64
	// IsStrand and IsTruncated are as in state.Feed.
	HasMore, IsStrand, IsTruncated bool
}

// PageWriter receives the records of a page, in steps.
type PageWriter interface {
	// AppendRecords is a reader.Emit that only buffers.
	AppendRecords(c *record.Chunk, indexes []int32) int
	// FinishStep counts the buffer against the key's quota. If that fails, it drops the records of this step.
	FinishStep() error
	// Flush may wait for the client.
	Flush()
}

// pollWatcher is the reader.Watcher of a long poll.
type pollWatcher struct{ notified async.Signal }

func (w pollWatcher) Check() { w.notified.Notify() }
func (w pollWatcher) Wake()  { w.notified.Notify() }

// ReadPage writes up to limit records. If there are none, it waits up to wait for one.
// Once it has written a record it does not fail: the page ends, and the next request gets the error.
func (f *Feeds) ReadPage(ctx context.Context, r *state.FeedRequest, limit int, wait time.Duration, w PageWriter) (Page, error) {
	if wait > 0 {
		reader, err := f.quotas.AcquireReader(r)
		if err != nil {
			return Page{}, err
		}
		defer f.quotas.ReleaseReader(reader)
	}
	feed, err := f.openFeed(ctx, r)
	if err != nil {
		return Page{}, err
	}
	watcher, feedReader := pollWatcher{async.NewSignal()}, f.log.Records.NewFeedReader(feed)
	if wait > 0 {
		defer f.log.Hub.Watch(feedReader, watcher).Close()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	// A page has one view. If the coverage changes, the page ends there, and the next has the new view.
	feed.IsPinned = true
	page, filler := Page{IsStrand: feed.IsStrand, View: feed.Fingerprint, IsTruncated: feed.IsTruncated}, pageFiller{quotas: f.quotas, key: r.Key, w: w, limit: limit}
	for {
		isCaughtUp, err := filler.readStep(feedReader.Read)
		if errors.Is(err, quota.ErrBufferQuota) {
			return page, filler.ignoreIfStarted(err)
		}
		page.End, page.HasMore = feedReader.LastCovered, !isCaughtUp
		switch {
		case err != nil && filler.recordCount > 0:
			return page, nil
		case problem.Is(err, problem.CursorExpired) && r.StartsAtEarliest():
			// A trim has moved the earliest position since it was resolved.
			return f.ReadPage(context.WithoutCancel(ctx), r, limit, 0, w)
		case errors.As(err, new(state.CloseReason)):
			// Opening the feed again converts the reason to its HTTP problem.
			_, err = f.openFeed(context.WithoutCancel(ctx), r)
			return page, err
		case err != nil:
			return page, err
		case filler.isFull() || feedReader.ScannedBytes >= maxScanBytes && page.End != feed.Start:
			page.HasMore = page.HasMore && f.log.Replica.Agents.GetLastCursor(feed.View.Coverage) > page.End.Cursor
			return page, nil
		case !isCaughtUp:
			continue
		case filler.recordCount > 0 || wait == 0:
			return page, nil
		}
		select {
		case <-watcher.notified:
			if f.log.Health.HasLostQuorum() {
				return page, consensus.ErrUnavailable
			}
		case <-ctx.Done():
			wait = 0
		case <-f.closing:
			return page, nil
		}
	}
}
