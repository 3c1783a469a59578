package model

import (
	"fmt"
	"maps"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// filter is the part of a view that never changes for a reader.
type filter struct {
	party      string
	allParties bool
	// recordType is empty if the reader has no selection.
	recordType string
}

func (s *simulation) pickFilter() filter {
	f := pickRandom(s, filter{}, filter{party: "acme"}, filter{allParties: true})
	f.recordType = pickRandom(s, "", "", recordTypes[0])
	return f
}

func (f filter) selects(r record) bool { return f.recordType == "" || f.recordType == r.recordType }

func (f filter) shows(r record) bool {
	return f.selects(r) && (r.audience == "" || f.allParties || r.audience == f.party)
}

func (f filter) getSelection() M { return M{"types": []string{f.recordType}} }

// newClient returns a client whose key has the filter's party and these rights.
func (f filter) newClient(s *simulation, rights M) probe.Client {
	if rights["all_parties"] = f.allParties; f.party != "" {
		rights["party"] = f.party
	}
	return s.root.WithToken(s.root.CreateKey(rights).Token)
}

// progress is what a reader has received. It holds the checks that apply to every kind of reader.
type progress struct {
	filter
	s      *simulation
	name   string
	client probe.Client
	// view is the fingerprint that the reader sends, or empty.
	view string
	// The reader must have every record of its view with start < cursor <= position.
	start, position int64
	receivedCursors map[int64]bool
	stream          *probe.Stream
}

func (p *progress) String() string { return fmt.Sprintf("%s %+v", p.name, p.filter) }

func (p *progress) log(format string, arguments ...any) { p.s.logOperation(p, format, arguments...) }

func (p *progress) fail(format string, arguments ...any) {
	p.s.t.Helper()
	p.s.fail(p, format, arguments...)
}

// restartAt is a decision of the user to go without the records through start.
func (p *progress) restartAt(start int64) {
	p.start, p.position, p.receivedCursors = start, start, map[int64]bool{}
}

// rewindTo forgets the records after position, as a consumer does that crashes before its ACK.
func (p *progress) rewindTo(position int64) {
	p.position = position
	maps.DeleteFunc(p.receivedCursors, func(cursor int64, _ bool) bool { return cursor > position })
}

func (p *progress) closeStream() {
	if p.stream != nil {
		p.stream.Close()
		p.stream = nil
		p.log("disconnect")
	}
}

func (p *progress) addView(path string) string {
	if p.view == "" {
		return path
	}
	return probe.AddQuery(path, "view", p.view)
}

// receiveRecord requires a written record of the view that comes after the reader's position.
func (p *progress) receiveRecord(received probe.Doc, isCovered func(record) bool) {
	cursor := received.Cursor()
	r, found := p.s.findRecord(cursor-1, cursor, func(r record) bool { return r.id == received.Str("record_id") && r.seq == received.Int("seq") })
	switch {
	case !found:
		p.fail("received a record that was never written: %v", received)
	case cursor <= p.position:
		p.fail("received %v at position %d", r, p.position)
	case !p.shows(r) || !isCovered(r):
		p.fail("received %v, which is outside the view", r)
	}
	p.position, p.receivedCursors[cursor] = cursor, true
	p.s.outcomeCounts["record"]++
}

// receivePage returns the page's has_more.
func (p *progress) receivePage(page probe.Doc, isCovered func(record) bool) bool {
	for _, received := range page.List("records") {
		p.receiveRecord(received, isCovered)
	}
	if page.Cursor() < p.position {
		p.fail("the page's cursor is %d, before position %d", page.Cursor(), p.position)
	}
	p.position = page.Cursor()
	p.log("page through %d, view=%s", p.position, page.Str("view"))
	return page.Get("has_more").Bool()
}

// receiveEvents reads up to maxEventCount events, until the position is at least target. With needsCheckpoint it
// also waits for the end of backfill. It returns the reason of a closed event, or "".
func (p *progress) receiveEvents(target int64, needsCheckpoint bool, maxEventCount int, isCovered func(record) bool) (reason string) {
	for ; reason == "" && maxEventCount > 0 && (needsCheckpoint || p.position < target); maxEventCount-- {
		event, err := p.stream.TryReadEvent()
		if err != nil {
			p.fail("the stream failed at position %d, before reaching %d: %v", p.position, target, err)
		}
		switch event.Name {
		case probe.Written:
			p.receiveRecord(event.Doc, isCovered)
		case probe.Checkpoint:
			p.position, needsCheckpoint = event.Cursor(), needsCheckpoint && !event.Get("caught_up").Bool()
		case probe.Closed:
			reason = event.Str("reason")
		}
	}
	p.log("stream through %d, closed=%q", p.position, reason)
	return reason
}

// verifyComplete is the main property.
func (p *progress) verifyComplete(isRequired func(record) bool) {
	if r, found := p.s.findRecord(p.start, p.position, func(r record) bool { return !p.receivedCursors[r.cursor] && isRequired(r) }); found {
		p.fail("SKIPPED %v without an error: start=%d position=%d", r, p.start, p.position)
	}
}

// verifyExpired requires that retention has removed a covered record after position.
func (p *progress) verifyExpired(position int64, isCovered func(record) bool) {
	if _, found := p.s.findRecord(position, p.s.getTrimmed(), isCovered); !found {
		p.fail("NEEDLESS cursor_expired: no covered record after %d was removed", position)
	}
}

// verifyTruncated checks the flag of a read from earliest, for which retention had reached at least trimmedBefore.
func (p *progress) verifyTruncated(isTruncated bool, trimmedBefore, trimmedAfter int64, isCovered func(record) bool) {
	if r, found := p.s.findRecord(0, trimmedBefore, isCovered); found && !isTruncated {
		p.fail("SKIPPED %v without \"truncated\"", r)
	}
	if _, found := p.s.findRecord(0, trimmedAfter, isCovered); !found && isTruncated {
		p.fail("NEEDLESS truncated: no covered record through %d was removed", trimmedAfter)
	}
	if isTruncated {
		p.s.outcomeCounts["truncated"]++
	}
}
