package e2e

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestHistoryIsInLogOrderWithADefaultLimitOf1000(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("tape")
	all := a.WriteRecords(agent, 1500)

	first := b.Get(recordsPath(agent)).ExpectOK()
	expectSameRecords(t, first.List("records"), all[:1000]...)
	first.ExpectFields(M{"has_more": true, "seq": 1000, "cursor": all[999].Cursor()})
	for name, position := range (M{"after_seq": 1000, "after_hlc": first.Cursor()}) {
		rest := c.Get(addQuery(recordsPath(agent), name, position)).ExpectOK()
		expectSameRecords(t, rest.List("records"), all[1000:]...)
		rest.ExpectFields(M{"has_more": false, "seq": 1500, "view": first.Str("view")})
	}
	expectSameRecords(t, c.Get(addQuery(recordsPath(agent), "limit", 10_000)).ExpectOK().List("records"), all...)
	c.Get(addQuery(recordsPath(agent), "after_seq", 1500)).ExpectOK().ExpectFields(M{"records": []M{}, "has_more": false, "seq": 1500})
}

func TestHistoryOfAPublicationMergesItsAgentsInCommitOrder(t *testing.T) {
	a, b, c := useSharedCluster(t)
	x, y := newName("port"), newName("starboard")
	var expected []Doc
	for range 5 {
		expected = append(expected, a.WriteRecord(y), b.WriteRecord(x))
		c.WriteRecord(newName("uncovered"))
	}
	pub := c.CreatePublication(x, y)
	expectSameRecords(t, a.ReadHistory(addQuery(pub.RecordsPath, "limit", 3)), expected...)
	a.Get(pub.RecordsPath).ExpectOK().ExpectFields(M{"seq": probe.Absent})
}

func TestHistoryBySlotStartsAtItsResumePositionAndNeverMovesIt(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, mode := range list("auto", "explicit") {
		agent, _, slot := createFeed(a, M{"ack": mode})
		all := a.WriteRecords(agent, 4)
		a.AckSlot(slot, all[1].Cursor())
		for range 2 {
			expectSameRecords(t, b.Get(slot.RecordsPath).ExpectOK().List("records"), all[2:]...)
		}
		c.Get(slot.Path).ExpectFields(M{"cursor_hlc": all[1].Cursor(), "generation": slot.Int("generation"), "lag_records": 2})
	}
}

func TestALongPollEndsAtTheFirstRecordThatItWouldShow(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("doorbell")
	pub, rings := a.CreatePublication(agent), M{"types": list("ring")}
	paths := list(addQuery(recordsPath(agent), "select", rings), addQuery(pub.RecordsPath, "select", rings), a.CreateSlot(pub, M{"select": rings}).RecordsPath)
	pages := make([]probe.Response, len(paths))
	wait := startConcurrently(t, len(paths), func(i int) (err error) {
		pages[i], err = b.TryRequest(http.MethodGet, addQuery(paths[i], "wait", "30s"), nil)
		return err
	})
	for range 20 {
		a.WriteRecord(agent, M{"type": "knock"})
	}
	ring := a.WriteRecord(agent, M{"type": "ring"})
	expectWithinLatencyLimit(t, "the long polls", wait)
	for _, page := range pages {
		expectSameRecords(t, page.ExpectOK().List("records"), ring)
	}
}

func TestALongPollBlocksOnlyWhenThereAreNoRecords(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("doorbell")
	r := a.WriteRecord(agent)
	expectWithinLatencyLimit(t, "a poll with an available record", func() {
		expectSameRecords(t, b.Get(addQuery(recordsPath(agent), "wait", "30s")).ExpectOK().List("records"), r)
	})
	start := time.Now()
	b.Get(addQuery(recordsPath(agent), "after_seq", 1, "wait", "400ms")).ExpectOK().ExpectFields(M{"records": []M{}, "has_more": false, "seq": 1})
	if elapsed := time.Since(start); elapsed < 400*time.Millisecond {
		t.Fatalf("the poll returned after %s, expected at least 400ms", elapsed)
	}
}

func TestEveryFormOfStartPositionMeansTheSameOnEveryRoute(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, sought := createFeed(a)
	all := []Doc{a.WriteRecord(agent)}
	between := time.UnixMilli(waitForNextMillisecond(a, all[0]))
	all = append(all, a.WriteRecord(agent), a.WriteRecord(agent))

	type reader struct {
		stream  *probe.Stream
		skipped int
	}
	var readers []reader
	overAnHourAhead := []any{int64(1e14 - 1), "2999-01-01T00:00:00Z"}
	for position, skipped := range map[any]int{
		0:                                      0,
		"earliest":                             0,
		probe.OriginCursor / 1000:              0,
		probe.OriginCursor:                     0,
		between.UnixMilli():                    1,
		between.UTC().Format(time.RFC3339Nano): 1,
		between.In(time.FixedZone("", 5*3600)).Format(time.RFC3339Nano): 1,
		all[1].Cursor(): 2,
		"latest":        3,
		// A clock that runs fast must not skip what is written next.
		between.Add(time.Hour).UnixMilli(): 3,
		overAnHourAhead[0]:                 3,
		overAnHourAhead[1]:                 3,
	} {
		pagePaths := list(addQuery(recordsPath(agent), "after_hlc", position), addQuery(pub.RecordsPath, "after_hlc", position))
		if seek := c.Post(sought.SeekPath, M{"cursor_hlc": position}); slices.Contains(overAnHourAhead, position) {
			seek.ExpectProblem(problem.InvalidValue)
		} else {
			seek.ExpectOK()
			pagePaths = append(pagePaths, sought.RecordsPath)
		}
		for _, path := range pagePaths {
			expectSameRecords(t, b.Get(path).ExpectOK().List("records"), all[skipped:]...)
		}
		slot := c.CreateSlot(pub, M{"cursor_hlc": position})
		for _, path := range list(addQuery(agentStreamPath(agent), "after_hlc", position), addQuery(pub.StreamPath, "after_hlc", position), slot.StreamPath) {
			readers = append(readers, reader{b.OpenStream(path), skipped})
		}
	}
	all = append(all, a.WriteRecord(agent))
	for _, r := range readers {
		r.stream.ExpectRecords(all[r.skipped:]...)
	}
}

func TestAPositionPastTheEndIsRejected(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	ahead := getFutureCursor(a.WriteRecord(agent))
	for _, path := range list(recordsPath(agent), agentStreamPath(agent), pub.RecordsPath, pub.StreamPath) {
		b.Get(addQuery(path, "after_hlc", ahead)).ExpectProblem(problem.CursorAhead)
	}
	for _, path := range list(recordsPath(agent), agentStreamPath(agent)) {
		b.Get(addQuery(path, "after_seq", 2)).ExpectProblem(problem.CursorAhead)
	}
	b.WithHeader(lastEventID, ahead).Get(addQuery(pub.StreamPath, "after_hlc", 0)).ExpectProblem(problem.CursorAhead)
	b.WithHeader(lastEventID, ahead).Get(slot.StreamPath).ExpectProblem(problem.CursorAhead)
	b.Post(pub.SlotsPath, M{"name": "early", "cursor_hlc": ahead}).ExpectProblem(problem.CursorAhead)
	b.Post(slot.SeekPath, M{"cursor_hlc": ahead}).ExpectProblem(problem.CursorAhead)
	b.Post(slot.AckPath, M{"cursor": ahead}).ExpectProblem(problem.CursorAhead)
	b.Get(slot.Path).ExpectFields(M{"lag_records": 1, "seeks": 0, "ack": "auto"})
}
