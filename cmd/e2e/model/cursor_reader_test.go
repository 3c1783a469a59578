package model

import (
	"math"
	"net/http"
	"slices"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// cursorReader reads a publication or a strand without a slot, and sends its position and view with each request.
type cursorReader struct {
	progress
	// publication is nil for a strand.
	publication         *publication
	basePath            string
	usesStream, usesSeq bool
	// coverage is that of the view. streamPeriod is the index in publication.history at which the stream opened.
	coverage     coverage
	streamPeriod int
}

func (s *simulation) newPublicationReader(p *publication, usesStream bool) *cursorReader {
	r := &cursorReader{s: s, name: probe.NewName("reader") + " of " + p.Name, filter: s.pickFilter(), publication: p, basePath: p.Path, usesStream: usesStream}
	r.client = r.newClient(s, M{"consume": []string{p.ID}})
	return r
}

func (s *simulation) newStrandReader(agent string, usesStream, usesSeq bool) *cursorReader {
	r := &cursorReader{s: s, name: "reader of strand " + agent, filter: s.pickFilter(), basePath: "/v1/agents/" + agent, usesStream: usesStream, usesSeq: usesSeq}
	r.client, r.coverage = r.newClient(s, M{"read": []string{agent}}), coverage{agents: []string{agent}}
	return r
}

func (r *cursorReader) runRandomOperation() {
	switch choice := r.s.random.IntN(20); {
	case choice == 0:
		r.closeStream()
		r.view = ""
	case choice < 5 && r.stream != nil:
		r.closeStream()
	default:
		r.read(pickRandom(r.s, 1, 3, 20, 1000))
	}
}

func (r *cursorReader) readToEnd() bool { return r.read(10_000) }

func (r *cursorReader) isRequired(candidate record) bool {
	return r.coverage.covers(candidate) && r.shows(candidate)
}

// read receives up to limit records, and reports whether none is left.
func (r *cursorReader) read(limit int) bool {
	var code string
	switch {
	case r.view == "":
		code = r.startFromEarliest(limit)
	case r.usesStream:
		code = r.readStream(limit)
	default:
		code = r.readPage(limit)
	}
	r.verifyComplete(r.isRequired)
	if code != "" {
		r.recoverFrom(code)
	}
	return code == "" && r.position >= r.s.findLastCursor(r.isRequired)
}

func (r *cursorReader) buildPath(route string) string {
	path := r.addView(r.basePath + route)
	if r.recordType != "" {
		path = probe.AddQuery(path, "select", r.getSelection())
	}
	switch {
	case r.view == "":
		return probe.AddQuery(path, "after_hlc", "earliest")
	case r.usesSeq:
		return probe.AddQuery(path, "after_seq", r.getSeq())
	}
	return probe.AddQuery(path, "after_hlc", r.position)
}

func (r *cursorReader) getSeq() int64 { return r.s.countRecords(0, r.position, r.coverage.covers) }

// startFromEarliest gets a position and a view. A stream that sent no view would not report a change, so it is closed.
func (r *cursorReader) startFromEarliest(limit int) (code string) {
	if r.publication != nil {
		r.coverage = r.publication.getCoverage()
	}
	trimmedBefore := r.s.getTrimmed()
	r.restartAt(0)
	var first probe.Doc
	if r.usesStream {
		r.stream = r.client.OpenStream(r.buildPath("/stream"))
		first = r.stream.Ready.Doc
		r.closeStream()
	} else {
		response := r.client.Get(probe.AddQuery(r.buildPath("/records"), "limit", limit))
		if response.Status != http.StatusOK {
			r.restartAt(trimmedBefore)
			return response.Str("code")
		}
		first = response.Doc
	}
	trimmedAfter, isTruncated := r.s.getTrimmed(), first.Get("truncated").Bool()
	r.view = first.Str("view")
	r.log("start from earliest: truncated=%t view=%s", isTruncated, r.view)
	r.verifyTruncated(isTruncated, trimmedBefore, trimmedAfter, r.coverage.covers)
	r.receivePage(first, r.coverage.covers)
	if isTruncated {
		r.start = min(trimmedAfter, r.position)
	}
	return ""
}

func (r *cursorReader) readPage(limit int) (code string) {
	response := r.client.Get(probe.AddQuery(r.buildPath("/records"), "limit", limit))
	if response.Status != http.StatusOK {
		return response.Str("code")
	}
	r.verifyViewAccepted(response.Doc)
	if r.usesSeq {
		// A seq stands for the cursor of its record, which may be before the last page's cursor.
		r.position = min(r.position, response.Cursor())
	}
	hasMore := r.receivePage(response.Doc, r.coverage.covers)
	if r.publication == nil && response.Int("seq") != r.getSeq() {
		r.fail("the page has seq %d at cursor %d, expected %d", response.Int("seq"), r.position, r.getSeq())
	}
	if last := r.s.findLastCursor(r.isRequired); !hasMore && last > r.position {
		r.fail("has_more is false at position %d, before the record at %d", r.position, last)
	}
	return ""
}

func (r *cursorReader) readStream(limit int) (code string) {
	isNewStream := r.stream == nil
	if isNewStream {
		stream, rejection, err := r.client.TryConnect(r.buildPath("/stream"))
		probe.RequireNoError(r.s.t, err)
		if stream == nil {
			return rejection.Str("code")
		}
		r.stream = stream
		if r.publication != nil {
			r.streamPeriod = len(r.publication.history) - 1
		}
		ready := stream.ExpectEvent(probe.Ready)
		r.log("connect at %d", ready.Cursor())
		r.verifyViewAccepted(ready.Doc)
		if !r.usesSeq && ready.Cursor() != r.position {
			r.fail("the stream started at %d, expected %d", ready.Cursor(), r.position)
		}
		r.position = ready.Cursor()
	}
	return r.receiveEvents(r.s.findLastCursor(r.isRequired), isNewStream, limit, r.coverage.covers)
}

// hasOtherAgents reports whether a period from this index on had other agents than the reader's view.
func (r *cursorReader) hasOtherAgents(firstPeriod int) bool {
	if r.publication == nil {
		return false
	}
	history := r.publication.history
	return slices.ContainsFunc(history[min(firstPeriod, len(history)-1):], func(c coverage) bool { return !slices.Equal(c.agents, r.coverage.agents) })
}

func (r *cursorReader) verifyViewAccepted(response probe.Doc) {
	if r.hasOtherAgents(math.MaxInt) || response.Str("view") != r.view || response.Get("truncated").Bool() {
		r.fail("view %s of the agents %q got the response %v", r.view, r.coverage.agents, response)
	}
}

func (r *cursorReader) recoverFrom(code string) {
	r.log("error %s", code)
	r.s.outcomeCounts[code]++
	firstPeriod := math.MaxInt
	if r.stream != nil {
		firstPeriod = r.streamPeriod
	}
	switch {
	case code == "cursor_expired":
		r.verifyExpired(r.position, r.coverage.covers)
	case code != "view_changed" || !r.hasOtherAgents(firstPeriod):
		r.fail("NEEDLESS %s at position %d", code, r.position)
	}
	r.closeStream()
	r.view = ""
}
