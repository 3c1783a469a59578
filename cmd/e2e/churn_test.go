package e2e

import (
	"crypto/rand"
	"sync/atomic"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// startBackgroundWriter writes small batches to an agent until stop is called, which returns the last seq.
func startBackgroundWriter(c probe.Client, agent string) (stop func() int64) {
	var stopped atomic.Bool
	wait := startConcurrently(c.T, 1, func(int) (err error) {
		for err == nil && !stopped.Load() {
			err = writeBatches(c.WithoutValidation(), agent, 1, 5, 500)
		}
		return err
	})
	c.T.Cleanup(func() {
		stopped.Store(true)
		wait()
	})
	return func() int64 {
		c.T.Helper()
		stopped.Store(true)
		wait()
		return c.WriteRecord(agent).Int("seq")
	}
}

func TestAnAutoSlotTakenOverDuringWritesNeverSkips(t *testing.T) {
	a, b, c := useSharedCluster(t)
	d := newSeededRandom(t)
	agent, _, slot := createFeed(a)
	stop, seen := startBackgroundWriter(a, agent), int64(0)
	next := func(s *probe.Stream) bool {
		e, err := s.TryReadRecord()
		if err == nil && e.Int("seq") > seen+1 {
			t.Fatalf("after seq %d came %v", seen, e)
		}
		seen = max(seen, e.Int("seq"))
		return err == nil
	}
	s := b.OpenStream(slot.StreamPath)
	for range 60 {
		for range d.IntN(20) {
			next(s)
		}
		successor := pickRandom(d, []probe.Client{a, b, c}).OpenStream(slot.StreamPath)
		for next(s) {
		}
		s = successor
	}
	for end := stop(); seen < end; {
		expectEqual(t, "whether the stream continues", next(s), true)
	}
}

func TestAnAgentAddedDuringWritesIsDeliveredFromItsNextRecord(t *testing.T) {
	a, b, c := useSharedCluster(t)
	busy, pub, slot := createFeed(a)
	s, stop, seen := b.OpenStream(slot.StreamPath), startBackgroundWriter(a, busy), int64(0)
	for range 30 {
		added := newName("guest")
		c.Patch(pub.Path, M{"agents": list(busy, added)}).ExpectOK()
		a.WriteRecord(added)
		for e := s.ExpectEvent(probe.Written); e.Str("agent_id") != added; e = s.ExpectEvent(probe.Written) {
			seen++
			e.ExpectFields(M{"agent_id": busy, "seq": seen})
		}
	}
	requireNoError(t, readSequentialRecords(s, int(stop()-seen), map[string]int64{busy: seen}))
}

func TestAStalledReaderDoesNotKeepAStreamThatShouldEnd(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"ack": "explicit"})
	a.WriteRecords(agent, 120, M{"payload": buildJSONString(100_000)})
	key := a.CreateKey(M{"consume": list(pub.ID), "all_parties": true})
	for _, end := range []func(){
		func() { a.Delete(key.Path).ExpectStatus(204) },
		func() { a.Patch(pub.Path, M{"enabled": false}).ExpectOK() },
	} {
		s := b.WithToken(key.Token).OpenStream(slot.StreamPath)
		end()
		expectWithinLatencyLimit(t, "freeing the slot", func() { a.WaitForFields(slot.Path, M{"connected": false}) })
		if _, err := s.TryReadUntil(func(e probe.Event) bool { return e.Int("seq") == 120 }); err == nil {
			t.Fatal("the stream delivered the whole backlog, expected it to be closed")
		}
		key.Token = a.Token
	}
}

func TestStreamsOnAFollowerThatFallsFarBehindHaveNoGap(t *testing.T) {
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "65536")
	leader, laggingNode, _ := waitForThreeRoles(cluster)
	c, late := cluster.NewClient(leader), cluster.NewClient(laggingNode)
	agent, pub, slot := createFeed(c)
	paths := list(slot.StreamPath, addQuery(pub.StreamPath, "after_hlc", 0), addQuery(agentStreamPath(agent), "after_seq", 0))
	var streams []*probe.Stream
	first := c.WriteRecord(agent)
	for _, path := range paths {
		streams = append(streams, late.OpenStream(path).ExpectRecords(first))
	}

	requireNoError(t, laggingNode.Pause())
	all := writePastRaftLog(c, agent, 30)
	requireNoError(t, laggingNode.Resume())
	requireNoError(t, laggingNode.WaitReady(newContext(t)))
	all = append(all, c.WriteRecord(agent))
	for i, s := range streams {
		for _, expected := range all {
			e, err := s.TryReadRecord()
			// The paused node may legitimately have detected a loss of quorum.
			if e.Matches(M{"reason": "unavailable"}) || err != nil && e.Name == "" {
				s = late.WithHeader(lastEventID, s.LastID).OpenStream(paths[i])
				e = s.ExpectEvent(probe.Written)
			}
			expectSameRecords(t, []Doc{e.Doc}, expected)
		}
	}
}

// writePastRaftLog writes megabytes of incompressible records. 30 MB exceeds the raft
// log that a leader with a small --snapshot-bytes retains, on disk or in memory.
func writePastRaftLog(c probe.Client, agent string, megabytes int) (receipts []Doc) {
	c.T.Helper()
	randomBytes := make([]byte, 750_000)
	for range megabytes {
		_, _ = rand.Read(randomBytes)
		receipt, err := postWithRetries(c.T.Context(), []probe.Client{c}, recordsPath(agent), M{"payload": randomBytes, "idempotency_key": newName("noise")})
		requireNoError(c.T, err)
		receipts = append(receipts, receipt)
	}
	return receipts
}
