package e2e

import (
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

func TestAStreamBeginsWithReadyAndARetryDelay(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	start := a.WriteRecord(agent).Cursor()
	slot := a.CreateSlot(pub, M{"cursor_hlc": start})
	delays := map[int]bool{}
	for range 3 {
		for _, path := range list(slot.StreamPath, addQuery(pub.StreamPath, "after_hlc", start), addQuery(agentStreamPath(agent), "after_hlc", start)) {
			s := b.WithHeader("Accept-Encoding", "gzip").OpenStream(path)
			s.Ready.ExpectFields(M{"cursor": start, "heartbeat_ms": 30_000})
			expectEqual(t, "whether ready has a generation", s.Ready.Get("generation").Exists(), path == slot.StreamPath)
			expectEqual(t, "Content-Encoding", s.Response.Header.Get("Content-Encoding"), "")
			if s.Ready.Retry < 1000 || s.Ready.Retry > 2000 {
				t.Fatalf("retry is %d ms", s.Ready.Retry)
			}
			delays[s.Ready.Retry] = true
		}
	}
	if len(delays) == 1 {
		t.Fatalf("every stream has the retry delay %v", delays)
	}
}

func TestAReconnectFromLatestMissesNothing(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	for _, path := range list(pub.StreamPath, agentStreamPath(agent)) {
		a.WriteRecord(agent)
		path = addQuery(path, "after_hlc", "latest")
		first := b.OpenStream(path)
		first.Close()
		missed := a.WriteRecord(agent)
		c.WithHeader(lastEventID, first.Ready.ID).OpenStream(path).ExpectRecords(missed).ExpectCaughtUp()
	}
}

func TestLastEventIDOverridesThePositionInTheURL(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	all := a.WriteRecords(agent, 4)
	for _, path := range list(
		addQuery(pub.StreamPath, "after_hlc", 0), addQuery(pub.StreamPath, "after_hlc", all[3].Cursor()),
		addQuery(agentStreamPath(agent), "after_seq", 0), addQuery(agentStreamPath(agent), "after_seq", 4),
	) {
		b.WithHeader(lastEventID, all[1].Cursor()).OpenStream(path).ExpectRecords(all[2:]...).ExpectCaughtUp()
		b.WithHeader(lastEventID, "the other day").Get(path).ExpectStatus(400)
	}
}

func TestACheckpointMarksTheEndOfBackfill(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	empty := b.OpenStream(addQuery(pub.StreamPath, "after_hlc", "latest"))
	empty.ExpectCaughtUp().ExpectFields(M{"cursor": empty.Ready.Cursor()})

	all := a.WriteRecords(agent, 3000)
	a.WriteRecord(newName("uncovered"))
	b.OpenStream(slot.StreamPath).ExpectRecords(all...).ExpectCaughtUp().ExpectFields(M{"cursor": last(all).Cursor(), "seq": probe.Absent})
	b.OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0)).ExpectRecords(all...).ExpectCaughtUp().ExpectFields(M{"cursor": last(all).Cursor(), "seq": 3000})
}

func TestAStrandCanBeFollowedBeforeItsFirstRecord(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("newcomer")
	s := b.OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0))
	s.ExpectCaughtUp().ExpectFields(M{"seq": 0})
	a.WriteRecord(agent)
	s.ExpectEvent(probe.Written).ExpectFields(M{"seq": 1, "publication_id": probe.Absent, "slot_id": probe.Absent})
}

func TestEachStreamOfOneRecordNamesItsOwnPublicationAndSlot(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	other := a.CreatePublication(agent)
	otherSlot := a.CreateSlot(other)
	expected := map[*probe.Stream]M{
		b.OpenStream(slot.StreamPath):                          {"publication_id": pub.ID, "slot_id": slot.ID},
		b.OpenStream(otherSlot.StreamPath):                     {"publication_id": other.ID, "slot_id": otherSlot.ID},
		b.OpenStream(addQuery(pub.StreamPath, "after_hlc", 0)): {"publication_id": pub.ID, "slot_id": probe.Absent},
	}
	a.WriteRecords(agent, 2)
	for s, ids := range expected {
		for _, r := range s.ReadRecords(2) {
			r.ExpectFields(ids)
		}
	}
}

// expectFrameInterval reads five frames, and fails unless their timing matches interval.
func expectFrameInterval(t *testing.T, c probe.Client, path, frame string, interval time.Duration) probe.Event {
	t.Helper()
	start := time.Now()
	s := c.OpenStream(path)
	s.Ready.ExpectFields(M{"heartbeat_ms": interval.Milliseconds()})
	var e probe.Event
	for range 5 {
		e = s.ExpectEvent(frame)
		expectEqual(t, "its id", e.ID, -1)
	}
	if elapsed := time.Since(start); elapsed < 4*interval || elapsed > latencyLimit {
		t.Fatalf("five %q frames arrived in %s, at an interval of %s", frame, elapsed, interval)
	}
	return e
}

func TestAIdleStreamSendsHeartbeatsAtItsInterval(t *testing.T) {
	c := startSingleNode(t, "--heartbeat", "150ms")
	agent, pub, slot := createFeed(c)
	expectFrameInterval(t, c, slot.StreamPath, probe.Heartbeat, 150*time.Millisecond).ExpectFields(M{"event": "heartbeat", "publication_id": pub.ID, "slot": slot.ID})
	expectFrameInterval(t, c, addQuery(agentStreamPath(agent), "after_seq", 0), probe.Heartbeat, 150*time.Millisecond)
}
