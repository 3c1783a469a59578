package service

import (
	"context"
	"errors"

	"github.com/plaitlog/plait/raftlog/state"
)

// ReadPageBackward writes up to limit records that precede a position, newest first. r must have no start position.
// The last page is truncated if retention has removed older records.
func (f *Feeds) ReadPageBackward(ctx context.Context, r *state.FeedRequest, before state.Position, limit int, w PageWriter) (Page, error) {
	if err := f.reads.Sync(ctx, r.Key); err != nil {
		return Page{}, err
	}
	feed, err := f.log.Replica.Feeds.Open(r)
	if err != nil {
		return Page{}, err
	}
	metadata := f.log.Replica.GetMetadata()
	start, err := metadata.ResolveBefore(before)
	if err != nil {
		return Page{}, err
	}
	feed.IsPinned = true
	page := Page{End: state.RecordPosition{Cursor: start}, View: feed.Fingerprint, Head: state.NormalizeCursor(metadata.Head), HasMore: true}
	feedReader, filler := f.log.Records.NewBackwardReader(feed, start), pageFiller{quotas: f.quotas, key: r.Key, w: w, limit: limit}
	for page.HasMore && !filler.isFull() && (feedReader.ScannedBytes < maxScanBytes || page.End.Cursor == start) {
		isDone, err := filler.readStep(feedReader.Read)
		if errors.As(err, new(state.CloseReason)) {
			// Opening the feed again converts the reason to its HTTP problem.
			_, err = f.openFeed(context.WithoutCancel(ctx), r)
			return page, filler.ignoreIfStarted(err)
		} else if err != nil {
			return page, filler.ignoreIfStarted(err)
		}
		page.End.Cursor, page.HasMore = feedReader.OldestCovered, !isDone
	}
	page.IsTruncated = !page.HasMore && f.log.Replica.Agents.IsTruncated(feed.View.Coverage)
	return page, nil
}
