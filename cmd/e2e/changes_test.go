package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestEveryChangeReachesEveryOpenStreamAndNothingOlderDoes(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("ticker")
	old := a.WriteRecord(agent)
	session := a.CreateSession(M{"read": list(agent)})
	var streams []*probe.Stream
	for _, node := range []probe.Client{a, b, c, a, b, c} {
		streams = append(streams, node.WithToken(session.Token).WithHeader(lastEventID, old.Cursor()-1).OpenStream(changesPath))
	}
	changes := []Doc{a.WriteRecord(agent), b.WriteRecord(agent), c.Delete(probe.RecordPath(old)).ExpectOK().Doc}
	for _, s := range streams {
		for _, expected := range changes {
			e, err := s.TryReadEvent()
			requireNoError(t, err)
			e.ExpectFields(M{"record_id": expected.Str("record_id"), "publication_id": probe.Absent, "slot_id": probe.Absent})
		}
	}
}

func TestTheChangeStreamsStartIsFixedBeforeItsHeadersAreSent(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("ticker")
	for i := range 20 {
		s, err := []probe.Client{a, b, c}[i%3].TryOpenUnread(changesPathFor(agent))
		requireNoError(t, err)
		r := a.WriteRecord(agent)
		s.ExpectEvent(probe.Ready)
		s.ExpectRecords(r).Close()
	}
}

func TestTheChangeStreamShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	prefix := newName("desk")
	x, y, z := prefix+".x", prefix+".y", prefix+".z"
	reader := b.WithToken(a.CreateSession(M{"read": list(prefix + ".*"), "party": "oak"}).Token)
	wide, narrow := reader.OpenStream(changesPath), reader.OpenStream(addQuery(changesPath, "agents", x+","+z))

	a.WriteRecord(prefix)
	a.WriteRecord(x, M{"audience": list("elm")})
	shown := []Doc{a.WriteRecord(y), a.WriteRecord(x, M{"audience": list("oak")}), a.WriteRecord(z)}
	wide.ExpectRecords(shown...)
	narrow.ExpectRecords(shown[1:]...)
	reader.Get(addQuery(changesPath, "agents", prefix)).ExpectProblem(problem.Forbidden)
}

func TestTheChangeStreamNeedsASessionAndEndsWithIt(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	b.WithToken("").Get(changesPath).ExpectProblem(problem.Unauthorized)
	session := a.CreateSession(M{"read": list(newName("ticker"))})
	s := withCookie(b, session.Token).OpenStream(changesPath)
	a.Delete(session.Path).ExpectStatus(204)
	expectWithinLatencyLimit(t, "the end of the stream", func() { s.ExpectClosed("revoked") })
}

func TestAIdleChangeStreamWritesItsCommentAtItsInterval(t *testing.T) {
	c := startSingleNode(t, "--keep-alive", "150ms")
	expectEqual(t, "the comment", expectFrameInterval(t, c, changesPath, probe.Comment, 150*time.Millisecond).Raw, "keep-alive")
}

func TestAChangeStreamThatKeepsReadingLosesNothingInABurst(t *testing.T) {
	c := startSingleNode(t)
	s := c.OpenStream(changesPath)
	batch := M{"records": slices.Repeat([]M{{"agent_id": "burst", "payload": buildJSONString(300)}}, 10_000)}
	wait := startConcurrently(t, 4, func(int) error {
		_, err := tryWrite(c, batchPath, batch)
		return err
	})
	for seq := range int64(40_000) {
		// The reader is throttled for the first 4 s, and lags by tens of thousands of records.
		if seq < 8000 && seq%100 == 0 {
			time.Sleep(50 * time.Millisecond)
		}
		expectEqual(t, "seq", s.ExpectEvent(probe.Written).Int("seq"), seq+1)
	}
	wait()
}

func TestAChangeStreamThatIsNotReadLosesItsOldestFramesAndGetsAGapEvent(t *testing.T) {
	c := startSingleNode(t)
	const stall = 4 * time.Second // twice the server's stall timeout
	farBehind, nearBehind := c.OpenStream(addQuery(changesPath, "agents", "many")), c.OpenStream(addQuery(changesPath, "agents", "few"))
	few := c.WriteRecords("few", 1000, M{"payload": buildJSONString(12_000)})
	many := c.WriteRecords("many", 5000, M{"payload": strings.Repeat("x", 4000)})
	time.Sleep(stall)

	nearBehind.ExpectRecords(few...)
	var actual []Doc
	gaps, sinceGap := 0, 0
	for farBehind.LastID < last(many).Cursor() {
		e, err := farBehind.TryReadUntil(func(e probe.Event) bool { return e.Name != probe.Comment })
		requireNoError(t, err)
		if e.Name == probe.Written {
			actual, sinceGap = append(actual, e.Doc), sinceGap+1
			continue
		}
		expectEqual(t, "the event", e.Name, probe.Gap)
		gaps, sinceGap = gaps+1, 0
		for after := e.Int("after"); after < e.Int("through"); {
			page := c.Get(addQuery(recordsPath("many"), "after_hlc", after)).ExpectOK()
			actual = append(actual, slices.DeleteFunc(page.List("records"), func(r Doc) bool { return r.Cursor() > e.Int("through") })...)
			after = page.Cursor()
		}
	}
	expectSameRecords(t, actual, many...)
	if gaps == 0 || sinceGap < 1000 {
		t.Fatalf("%d gaps, then %d records; expected a gap that excludes the newest 1,024 records", gaps, sinceGap)
	}
}

// The selection makes the scan of the stalled stream's backlog slow.
func TestOtherStreamsReceiveRecordsWhileAStalledChangeStreamSkipsItsBacklog(t *testing.T) {
	c := startSingleNode(t).WithoutValidation()
	stalled := c.OpenStream(addQuery(changesPath, "agents", "many", "select", M{"where": M{"last": true}}))
	healthy := c.OpenStream(addQuery(agentStreamPath("healthy"), "after_seq", 0))
	healthy.ExpectCaughtUp()
	c.WriteRecords("many", 3000, M{"payload": M{"first": make([]int, 2000), "last": true}})
	time.Sleep(2500 * time.Millisecond) // the server's stall timeout is 2 s
	wait := startConcurrently(t, 1, func(int) error {
		_, err := stalled.TryReadUntil(func(e probe.Event) bool { return e.Name == probe.Gap })
		return err
	})
	for range 50 {
		expectWithinLatencyLimit(t, "a delivery", func() { healthy.ExpectRecords(c.WriteRecord("healthy")) })
	}
	wait()
}
