package model

import (
	"net/http"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

type slotMode string

const (
	explicitStream slotMode = "explicit stream"
	// explicitPages reads history with slot=, and acknowledges a page's cursor.
	explicitPages slotMode = "explicit pages"
	// autoStream sends Last-Event-ID.
	autoStream slotMode = "auto stream"
)

// slotReader consumes a slot, and sends its view with each request.
type slotReader struct {
	progress
	publication *publication
	mode        slotMode
	slotName    string
	slot        probe.Slot
	// isStrict is set for a slot that has no party and is not public_only.
	isStrict bool
	// acked is the slot's acked_hlc, and generation the highest that its name has had.
	acked, generation int64
	// These are indexes into publication.history: at the slot's creation or last seek, and at its last request.
	startPeriod, requestPeriod       int
	startsAtEarliest, mayBeTruncated bool
	// trimmedBeforeStart is getTrimmed just before the slot's creation or last seek.
	trimmedBeforeStart int64

	// sentThrough is an upper bound on the records that ended streams have sent since the last seek, and
	// highestPosition is the highest position that the reader has been given since then.
	sentThrough, highestPosition int64
	// mayHaveHiddenRecords is set once the publication has gained a record that the slot or a stream may have passed.
	mayHaveHiddenRecords bool
}

func (s *simulation) newSlotReader(p *publication, mode slotMode) *slotReader {
	r := &slotReader{s: s, filter: s.pickFilter(), publication: p, mode: mode, slotName: probe.NewName("slot"), generation: -1}
	r.name = r.slotName + " (" + string(mode) + ") of " + p.Name
	r.client = r.newClient(s, M{"consume": []string{p.ID}})
	r.createSlot("earliest")
	p.slots = append(p.slots, r)
	return r
}

func (r *slotReader) runRandomOperation() {
	switch choice := r.s.random.IntN(40); {
	case choice == 0:
		r.recreateSlot()
	case choice < 3:
		r.seekToRandomPosition()
	case choice < 6:
		r.verifyStatus()
	case choice < 11 && r.stream != nil:
		r.disconnect()
	case choice < 22 && r.mode != autoStream:
		r.acknowledge()
	default:
		r.read(pickRandom(r.s, 1, 3, 20, 1000))
	}
}

func (r *slotReader) readToEnd() bool {
	isDone := r.read(10_000)
	if r.mode != autoStream {
		r.acknowledge()
	}
	return isDone
}

// mustStopAt reports whether the slot may not pass a covered record without delivering it or reporting an error.
func (r *slotReader) mustStopAt(candidate record) bool {
	return r.shows(candidate) || r.isStrict && r.selects(candidate)
}

// getRequirement returns the test for records that had to be delivered under all of these periods.
func (r *slotReader) getRequirement(periods coverageHistory) func(record) bool {
	return func(candidate record) bool {
		return r.mustStopAt(candidate) && periods.alwaysCovers(candidate) && !r.publication.history.wasTrimmedBeforeAdded(candidate)
	}
}

// getRequestPeriods returns the periods since the last page was requested or the last stream opened.
func (r *slotReader) getRequestPeriods() coverageHistory {
	return r.publication.history[r.requestPeriod:]
}

func (r *slotReader) getLastRequiredCursor() int64 {
	return r.s.findLastCursor(r.getRequirement(coverageHistory{r.publication.getCoverage()}))
}

// read receives up to limit records, and reports whether none is left.
func (r *slotReader) read(limit int) bool {
	var code string
	isNewRequest := r.stream == nil
	if isNewRequest {
		r.requestPeriod = len(r.publication.history) - 1
	}
	switch {
	case r.mode == explicitPages:
		code = r.readPage(limit)
	case isNewRequest:
		code = r.connect()
	}
	if r.stream != nil {
		previousPosition := r.position
		code = r.receiveEvents(r.getLastRequiredCursor(), isNewRequest, limit, func(received record) bool {
			return r.getRequestPeriods().sinceCursor(received.cursor).everCovers(received)
		})
		// A stream that has delivered nothing new may still report the error.
		if r.position > previousPosition || isNewRequest && code == "" {
			r.verifyComplete(r.getRequirement(r.getRequestPeriods().sinceCursor(r.position)))
		}
	}
	r.highestPosition = max(r.highestPosition, r.position)
	if code != "" {
		r.recoverFrom(code)
	}
	return code == "" && r.position >= r.getLastRequiredCursor()
}

func (r *slotReader) readPage(limit int) (code string) {
	r.rewindTo(r.acked)
	response := r.client.Get(probe.AddQuery(r.addView(r.slot.RecordsPath), "limit", limit))
	if response.Status != http.StatusOK {
		return response.Str("code")
	}
	r.verifyStart(response.Doc)
	r.receivePage(response.Doc, r.getRequestPeriods().everCovers)
	r.verifyComplete(r.getRequirement(r.getRequestPeriods()))
	return ""
}

func (r *slotReader) connect() (code string) {
	client := r.client
	if r.mode == autoStream {
		client = client.WithHeader("Last-Event-ID", r.position)
	} else {
		r.rewindTo(r.acked)
	}
	stream, rejection, err := client.TryConnect(r.addView(r.slot.StreamPath))
	probe.RequireNoError(r.s.t, err)
	if stream == nil {
		return rejection.Str("code")
	}
	r.stream = stream
	ready := stream.ExpectEvent(probe.Ready)
	r.log("connect at %d, view=%s", ready.Cursor(), ready.Str("view"))
	r.verifyNewGeneration(ready.Doc)
	// An auto slot ignores Last-Event-ID until it has saved progress after a seek.
	if ready.Cursor() != r.position && (r.mode != autoStream || ready.Cursor() != r.start) {
		r.fail("the stream started at %d, expected %d", ready.Cursor(), r.position)
	}
	r.rewindTo(ready.Cursor())
	r.verifyStart(ready.Doc)
	if r.mode == explicitStream {
		r.mayHaveHiddenRecords = false
	}
	return ""
}

// verifyStart checks the view and the truncated flag of a page or a ready event.
func (r *slotReader) verifyStart(response probe.Doc) {
	if r.view != "" && response.Str("view") != r.view {
		r.fail("view %s got the response %v", r.view, response)
	}
	r.view = response.Str("view")
	isTruncated := response.Get("truncated").Bool()
	if isTruncated && !r.mayBeTruncated {
		r.fail("NEEDLESS truncated on a slot that did not start at earliest")
	}
	if r.startsAtEarliest && r.position == r.start && r.startPeriod == r.requestPeriod {
		r.verifyTruncated(isTruncated, r.start, r.start, r.publication.getCoverage().covers)
	}
}

// disconnect waits until the server has detected the close, which bounds what the stream can have sent.
func (r *slotReader) disconnect() {
	if r.stream != nil {
		r.closeStream()
		r.s.root.WithoutValidation().WaitForFields(r.slot.Path, M{"connected": false})
		r.sentThrough = r.s.getLastCursor()
	}
}

// acknowledge sends the reader's position, also after its stream has ended.
func (r *slotReader) acknowledge() {
	slot := r.client.Post(r.slot.AckPath, M{"cursor": r.position, "generation": r.generation}).ExpectOK()
	r.acked = max(r.acked, r.position)
	r.log("ACK %d", r.position)
	slot.ExpectFields(M{"acked_hlc": r.acked})
}

// verifyCoverageChange checks the slot's flag after its publication's agents have changed.
func (r *slotReader) verifyCoverageChange(previous, next coverage, trimmedBefore int64) {
	isGained := func(candidate record) bool { return next.covers(candidate) && !previous.covers(candidate) }
	sentThrough := r.sentThrough
	// The server does not know how far a page has gone.
	if r.stream != nil || r.mode == explicitPages {
		sentThrough = endOfLog
	}
	passedThrough := max(r.acked, r.highestPosition, min(sentThrough, r.publication.lastCoveredCursor))
	slot := r.client.Get(r.slot.Path).ExpectOK()
	passedThrough = max(passedThrough, slot.Int("cursor_hlc"))
	for _, gained := range r.s.getRecords(trimmedBefore, endOfLog) {
		if !isGained(gained) {
			continue
		}
		// As docs/concepts.md says, the oldest stored record of a trimmed agent counts as directly after the trim point.
		_, isTrimmedAgent := r.s.findRecord(0, next.trimmed, func(candidate record) bool { return candidate.agent == gained.agent })
		if gained.cursor <= passedThrough || isTrimmedAgent && trimmedBefore < passedThrough {
			r.mayHaveHiddenRecords = true
			break
		}
	}
	isFlagged := slot.Get("view_changed").Bool()
	r.log("after the change: view_changed=%t view=%s cursor_hlc=%d", isFlagged, slot.Str("view"), slot.Int("cursor_hlc"))
	if hidden, found := r.s.findRecord(next.trimmed, r.acked, isGained); found && !isFlagged {
		r.fail("view_changed is false, although the publication gained %v and acked_hlc is %d", hidden, r.acked)
	}
	if !r.mayHaveHiddenRecords && (isFlagged || r.view != "" && slot.Str("view") != r.view) {
		r.fail("NEEDLESS view change: the publication gained no stored record through %d: %v", passedThrough, slot.Doc)
	}
}

// verifyStatus checks expired and lost_records.
func (r *slotReader) verifyStatus() {
	trimmedBefore := r.s.getTrimmed()
	slot := r.client.Get(r.slot.Path).ExpectOK()
	trimmedAfter, position, periods := r.s.getTrimmed(), slot.Int("cursor_hlc"), r.publication.history[r.startPeriod:]
	minCount := r.s.countRecords(position, trimmedBefore, func(candidate record) bool {
		return periods.alwaysCovers(candidate) && !r.publication.history.wasTrimmedBeforeAdded(candidate)
	})
	maxCount := r.s.countRecords(position, trimmedAfter, periods.everCovers)
	// A slot that moves while a trim is planned is counted from an earlier position.
	maxEstimate := r.s.countRecords(min(r.start, r.trimmedBeforeStart), trimmedAfter, periods.everCovers)
	isExpired, lostCount := slot.Get("expired").Bool(), slot.Int("lost_records")
	if isExpired != (lostCount > 0) || lostCount < minCount || lostCount > maxEstimate || isExpired && maxCount == 0 {
		r.fail("the slot has expired=%t lost_records=%d, but %d to %d covered records after %d were removed", isExpired, lostCount, minCount, maxCount, position)
	}
	if isExpired && !r.s.hasSizeCap {
		r.fail("retention by age has passed the slot: %v", slot.Doc)
	}
}

// releaseRecords lets most slots catch up, and returns the cursor through which the slot needs no record.
func (r *slotReader) releaseRecords() int64 {
	if r.s.random.IntN(20) > 0 {
		r.s.readUntilDone(r)
		// The reader need not wait for the checkpoint that follows records which it is not shown.
		if r.stream != nil {
			r.disconnect()
			r.s.readUntilDone(r)
			r.disconnect()
		}
	}
	position := r.client.Get(r.slot.Path).ExpectOK().Int("cursor_hlc")
	if r.stream != nil && r.mode == autoStream {
		position = r.start
	}
	if needed, found := r.s.findRecord(position, endOfLog, r.publication.getCoverage().covers); found {
		return needed.cursor - 1
	}
	return endOfLog
}
