package plait

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plaitlog/plait/sdk/eventstream"
)

// reader maintains a stream across failovers, and enqueues each event once.
type reader struct {
	transport *transport
	retries   retryPolicy
	fetchPage func(context.Context, Source, PageOptions) (Page, error)
	queue     *queue
	// ownership and acknowledger are nil unless the source is a slot.
	ownership    *slotOwnership
	acknowledger *acknowledger
	// The view and the slot's ids are set in source before the first stream.
	source Source
	// asLines leaves records as JSON, with the stream's idMembers.
	asLines   bool
	idMembers string
	// With stopAtHead, head is the final checkpoint. It is set before the first stream.
	stopAtHead bool
	head       *Checkpoint

	// started is set by the first ready event. From then on, every event through
	// position has been enqueued.
	started   bool
	position  uint64
	seekCount uint64
	// failureCount counts the failures since the last ready event.
	failureCount int
}

// errHeadReached ends the stream of a reader with stopAtHead.
var errHeadReached = errors.New("the stream reached the head")

// run reads until the context ends or an error is permanent.
func (r *reader) run(ctx context.Context) error {
	for ctx.Err() == nil {
		err := r.runStream(ctx)
		if ctx.Err() != nil {
			break
		}
		if errors.Is(err, errHeadReached) {
			return errClosed
		}
		e := asError(err)
		if e.Code == ErrSuperseded && r.ownership != nil {
			e.Retryable = r.ownership.reclaimFromAbandonedRequest(ctx)
		}
		if !e.Retryable {
			return e
		}
		r.retries.backOff(ctx, r.retries.computeDelay(r.failureCount, e), e)
		r.failureCount++
	}
	return ctx.Err()
}

// runStream opens one stream and reads it to its end. It never returns nil.
func (r *reader) runStream(ctx context.Context) error {
	if err := r.resolveSource(ctx); err != nil {
		return err
	}
	source := r.source
	if r.started {
		source.From, source.AfterSeq = After(r.position), 0
	}
	req, err := source.buildRequest("stream")
	if err != nil {
		return err
	}
	req.query.Set("format", "batch")
	ctx, cancelStream := context.WithCancel(ctx)
	defer cancelStream()
	resp, e := r.transport.sendAttempt(ctx, req)
	if r.ownership != nil && (e == nil || e.mayHaveExecuted || e.Status >= 500) {
		r.ownership.recordRequest()
	}
	if r.ownership != nil && req.replayed {
		r.ownership.recordRequest()
	}
	if e != nil {
		return explainOldServer(e)
	}
	defer resp.Close()
	if contentType := resp.header.Get("Content-Type"); !strings.HasPrefix(contentType, "text/event-stream") {
		return newBadResponseError(fmt.Errorf("the stream has Content-Type %q, expected text/event-stream", contentType))
	}
	err = r.readEvents(ctx, resp, cancelStream)
	if ctx.Err() == nil && !errors.Is(err, errHeadReached) && asError(err).Code == ErrUnavailable {
		r.transport.failOver(resp.failoverCount)
	}
	return err
}

// resolveSource prepares the slot, and fetches the view and, with stopAtHead, the
// head. A stream without a view would continue when the publication's agents change.
func (r *reader) resolveSource(ctx context.Context) error {
	if r.ownership != nil {
		slot, err := r.ownership.prepareSlot(ctx, r.source)
		if err != nil {
			return err
		}
		// A reconnect keeps the first view. Under a later one, the reader would
		// drop an added agent's records at or before position as duplicates.
		r.source = Source{Publication: slot.PublicationID, Slot: slot.ID, Compact: r.source.Compact, View: cmp.Or(r.source.View, slot.View)}
		if r.source.View == "" {
			return newBadResponseError(errors.New("the slot has no view: upgrade the server"))
		}
	}
	if r.source.View != "" && (!r.stopAtHead || r.head != nil) {
		return nil
	}
	probe := Source{Publication: r.source.Publication, Agent: r.source.Agent, Select: r.source.Select, From: Latest}
	page, err := r.fetchPage(ctx, probe, PageOptions{Limit: 1})
	if err != nil {
		return err
	}
	if r.stopAtHead {
		r.head = &Checkpoint{Cursor: page.Cursor, Seq: page.Seq}
	}
	if r.stopAtHead && r.source.Compact {
		// The state is complete only at the stream's own head, which may be later.
		r.head.Cursor = math.MaxUint64
	}
	if r.source.View == "" {
		if !r.source.startsAfterSeq() {
			// With the view alone, an unset start would mean seq 0.
			r.source.From = cmp.Or(r.source.From, Earliest)
		}
		r.source.View = page.View
	}
	return nil
}

func (r *reader) readEvents(ctx context.Context, resp *response, cancelStream func()) error {
	events := eventstream.NewReader(resp)
	var event eventstream.Event
	for ready := false; ; {
		if err := events.Fill(); errors.Is(err, eventstream.ErrTooLarge) {
			return newBadResponseError(err)
		} else if err != nil {
			return err
		}
		b := newBatch()
		for events.HasBuffered() {
			err := events.ParseBuffered(&event)
			switch {
			case err != nil:
				err = newBadResponseError(err)
			case event.Name == nil:
				continue
			case string(event.Name) == "closed":
				err = parseClosedEvent(event.Data, r.transport.tokens.canRefresh())
			case ready == (string(event.Name) == "ready"):
				err = newBadResponseError(errors.New("expected exactly one ready event, at the start of the stream"))
			case !ready:
				ready, err = true, r.handleReady(b, event.Data, resp, cancelStream)
			case string(event.Name) == "records":
				if b, err = r.handleRecords(ctx, b, event.Data); b == nil {
					return err
				}
			case string(event.Name) == "checkpoint":
				err = r.handleCheckpoint(b, event.Data)
			}
			if err != nil {
				return cmp.Or(r.enqueueBatch(ctx, b), err)
			}
			if b.checkpoint != nil || b.start != nil {
				if err := r.enqueueBatch(ctx, b); err != nil {
					return err
				}
				b = newBatch()
			}
		}
		if err := r.enqueueBatch(ctx, b); err != nil {
			return err
		}
	}
}

// enqueueBatch advances the position only once b is in the queue: the stream
// may be cancelled while the queue is full.
func (r *reader) enqueueBatch(ctx context.Context, b *batch) error {
	started, position, seekCount := r.started, b.endCursor(), r.seekCount
	switch {
	case b.start != nil:
		started, position, seekCount = true, b.start.cursor, b.start.seekCount
	case b.eventCount() == 0:
		b.recycle()
		return nil
	}
	if err := r.queue.push(ctx, b); err != nil {
		return err
	}
	r.started, r.position, r.seekCount = started, position, seekCount
	return nil
}

// handleRecords adds an event's records to b, and enqueues each batch that becomes full.
// It returns the batch that is still open, or nil if the queue has failed.
func (r *reader) handleRecords(ctx context.Context, b *batch, data []byte) (*batch, error) {
	var (
		columns eventstream.Columns
		row     eventstream.Row
	)
	for columns.Reset(data); columns.Next(&row); {
		if err := r.handleRow(b, &row); err != nil {
			return b, err
		}
		if b.recordCount == int(min(r.queue.maxEvents, maxBatchRecords)) {
			if err := r.enqueueBatch(ctx, b); err != nil {
				return nil, err
			}
			b = newBatch()
		}
	}
	if err := columns.Err(); err != nil {
		return b, newBadResponseError(err)
	}
	return b, nil
}

func (r *reader) handleRow(b *batch, row *eventstream.Row) error {
	// A slot resumes from its last ACK, which may be far behind position.
	if row.Cursor <= max(r.position, b.lastCursor) {
		return nil
	}
	if r.head != nil && row.Cursor > r.head.Cursor {
		return r.finishBatch(b, r.head.Cursor)
	}
	if r.asLines {
		b.lines = appendRowLine(b.lines, row, r.idMembers)
	} else {
		b.records = slices.Grow(b.records, 1)
		if err := decodeRow(row, &b.records[:b.recordCount+1][b.recordCount]); err != nil {
			return err
		}
		b.records = b.records[:b.recordCount+1]
	}
	b.recordCount, b.byteCount, b.lastCursor = b.recordCount+1, b.byteCount+len(row.Payload)+len(row.Extra)+recordOverheadBytes, row.Cursor
	return nil
}

func (r *reader) handleCheckpoint(b *batch, data []byte) error {
	checkpoint := Checkpoint{View: r.source.View}
	if err := json.Unmarshal(data, &checkpoint); err != nil {
		return newBadResponseError(err)
	}
	if r.source.Compact && checkpoint.CaughtUp {
		if r.source.Compact = false; r.head != nil {
			r.head = &checkpoint
		}
	}
	if r.head != nil && (checkpoint.CaughtUp || checkpoint.Cursor >= r.head.Cursor) {
		// An ACK past the stream's own position could pass the records of an
		// agent that is added to the publication meanwhile.
		return r.finishBatch(b, min(checkpoint.Cursor, r.head.Cursor))
	}
	if position := max(r.position, b.lastCursor); checkpoint.Cursor > position || checkpoint.CaughtUp {
		checkpoint.Cursor = max(checkpoint.Cursor, position)
		b.checkpoint = &checkpoint
	}
	return nil
}

// finishBatch ends b with the final checkpoint of a reader with stopAtHead.
func (r *reader) finishBatch(b *batch, cursor uint64) error {
	b.checkpoint = &Checkpoint{Cursor: max(cursor, r.position, b.lastCursor), Seq: r.head.Seq, CaughtUp: true, View: r.source.View}
	return errHeadReached
}

func (r *reader) handleReady(b *batch, data []byte, resp *response, cancelStream func()) error {
	var ready readyEvent
	if err := json.Unmarshal(data, &ready); err != nil {
		return newBadResponseError(err)
	}
	r.failureCount, r.idMembers = 0, ready.formatIDMembers()
	resp.readTimeout = ready.idleTimeout()
	if r.ownership != nil {
		r.ownership.recordReady(ready)
		r.acknowledger.setAttachment(attachment{
			publicationID: r.source.Publication, slotID: r.source.Slot,
			generation: ready.Generation, seekCount: ready.Seeks, ackedCursor: ready.Cursor, cancelStream: cancelStream,
		})
	}
	if !r.started || r.ownership != nil && (ready.Seeks != r.seekCount || ready.Truncated && ready.Cursor > r.position) {
		b.truncated = ready.Truncated
		b.start = &progress{cursor: ready.Cursor, view: ready.View, seekCount: ready.Seeks}
	}
	return nil
}
