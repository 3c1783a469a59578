package sse

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/plaitlog/plait/raftlog/state"
)

// supersededRetryDelay keeps an EventSource, which reconnects whatever the event says, from taking
// the slot back. After every other final reason, its next request is rejected.
const supersededRetryDelay = 24 * time.Hour

// encoder is the edge.Encoder: it buffers one stream's events for its next write.
type encoder struct {
	buffer
	feed *state.Feed
	// idMembers is the JSON members that name the publication and the slot, each followed by a comma.
	idMembers []byte
	// countedCursor is the last cursor of the last chunk that counted this stream as a reader.
	countedCursor uint64
	// isComplete is set once a closed event with retry false has been encoded.
	isComplete bool
	// isBatched selects format=batch.
	isBatched bool
}

func newEncoder(feed *state.Feed, isBatched bool) encoder {
	var idMembers []byte
	if feed.Publication != 0 {
		idMembers = fmt.Appendf(idMembers, `"publication_id":%q,`, state.PublicationPrefix.Format(feed.Publication))
	}
	if feed.Slot != nil {
		idMembers = fmt.Appendf(idMembers, `"slot_id":%q,`, state.SlotPrefix.Format(feed.Slot.ID))
	}
	return encoder{feed: feed, idMembers: idMembers, isBatched: isBatched}
}

func (e *encoder) appendf(format string, args ...any) {
	e.data = fmt.Appendf(e.beginAppend(), format, args...)
}

func (e *encoder) AppendReady(heartbeat time.Duration) {
	start := e.feed.Start.Cursor
	e.appendf("event: ready\n%sid: %d\ndata: {\"cursor\":%d,\"view\":%q,\"heartbeat_ms\":%d", formatRetryField(), start, start, e.feed.Fingerprint, heartbeat.Milliseconds())
	if slot := e.feed.Slot; slot != nil {
		e.appendf(`,"generation":%d,"seeks":%d`, slot.Generation, slot.Seeks)
	}
	if e.isBatched && len(e.idMembers) > 0 {
		e.appendf(",%s", e.idMembers[:len(e.idMembers)-1])
	}
	if e.feed.IsTruncated {
		e.appendf(`,"truncated":true`)
	}
	e.appendf("}\n\n")
}

func (e *encoder) AppendCheckpoint(position state.RecordPosition, isCaughtUp bool) {
	e.appendf("event: checkpoint\nid: %d\ndata: {\"cursor\":%d,\"caught_up\":%t", position.Cursor, position.Cursor, isCaughtUp)
	if e.feed.IsStrand {
		e.appendf(`,"seq":%d`, position.Seq)
	}
	e.appendf("}\n\n")
}

func (e *encoder) AppendHeartbeat() {
	if e.feed.IsLive {
		e.appendf(": keep-alive\n\n")
		return
	}
	publication, slot := "null", "null"
	if e.feed.Publication != 0 {
		publication = `"` + state.PublicationPrefix.Format(e.feed.Publication) + `"`
	}
	if e.feed.Slot != nil {
		slot = `"` + state.SlotPrefix.Format(e.feed.Slot.ID) + `"`
	}
	e.appendf("event: heartbeat\ndata: {\"event\":\"heartbeat\",\"publication_id\":%s,\"slot\":%s}\n\n", publication, slot)
}

func (e *encoder) AppendGap(after, through uint64) {
	e.appendf("event: gap\ndata: {\"after\":%d,\"through\":%d}\n\n", after, through)
}

func (e *encoder) AppendClosed(reason state.CloseReason) {
	fields := ""
	if reason == state.ReasonSuperseded {
		fields = fmt.Sprintf("retry: %d\n", supersededRetryDelay.Milliseconds())
	}
	e.appendf("%s", formatClosedEvent(reason, fields))
	e.isComplete = !reason.IsRetryable()
}

// formatRetryField has jitter, which spreads the reconnections of a failed node's clients.
func formatRetryField() string { return fmt.Sprintf("retry: %d\n", 1000+rand.IntN(1001)) }

func formatClosedEvent(reason state.CloseReason, fields string) string {
	return fmt.Sprintf("event: closed\n%sdata: {\"reason\":%q,\"retry\":%t}\n\n", fields, reason, reason.IsRetryable())
}
