package e2e

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

// getNodeName returns the member name of the shared node that c connects to.
func getNodeName(c probe.Client) string {
	return sharedNodes.Nodes[slices.Index(sharedNodes.URLs(), c.URL)].Name
}

func TestANewStreamTakesOverAndTheOldOnesProgressCountsFirst(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	old := c.OpenStream(slot.StreamPath)
	for _, node := range []probe.Client{a, b, b, c, a} {
		old.ExpectRecords(c.WriteRecord(agent))
		next := node.OpenStream(slot.StreamPath)
		next.Ready.ExpectFields(M{"generation": old.Ready.Int("generation") + 1, "cursor": old.LastID})
		end := old.ExpectClosed("superseded")
		end.ExpectFields(M{"retry": false})
		if wait := time.Duration(end.Retry) * time.Millisecond; wait < time.Hour {
			t.Fatalf("an EventSource would take the slot back after %s", wait)
		}
		a.Get(slot.Path).ExpectFields(M{"connected": true, "node": getNodeName(node), "generation": next.Ready.Int("generation")})
		old = next
	}
}

func TestAFrozenHolderCannotDisturbItsSuccessor(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a, M{"ack": "explicit"})
	frozen := a.OpenStream(slot.StreamPath)
	// The backlog exceeds the socket buffers, so the server blocks in a write.
	backlog := c.WriteRecords(agent, 120, M{"payload": buildJSONString(100_000)})

	var holder *probe.Stream
	expectWithinLatencyLimit(t, "the takeover", func() { holder = b.OpenStream(slot.StreamPath) })
	holder.ExpectRecords(backlog...)
	frozen.Close()
	for range 20 {
		holder.ExpectRecords(c.WriteRecord(agent))
		a.Get(slot.Path).ExpectFields(M{"connected": true, "node": getNodeName(b)})
	}

	c.Post(slot.AckPath, M{"cursor": holder.LastID, "generation": frozen.Ready.Int("generation")}).ExpectProblem(problem.Superseded)
	c.Get(slot.Path).ExpectFields(M{"acked_hlc": slot.Int("acked_hlc")})
	c.Post(slot.AckPath, M{"cursor": backlog[0].Cursor(), "generation": holder.Ready.Int("generation")}).ExpectOK()
	c.AckSlot(slot, holder.LastID).ExpectFields(M{"lag_records": 0})
}

func TestAnAutoSlotDoesNotPassWhatItsClientNeverReceived(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports which bytes the peer has acknowledged")
	}
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	all := c.WriteRecords(agent, 1200, M{"payload": buildJSONString(10_000)})

	// The client's buffers hold under 40 of these records, and the server's hundreds.
	const read, buffered = 300, 40
	client := dial(a)
	requireNoError(t, client.SetReadBuffer(128<<10))
	client.send(client.formatRequest("GET "+slot.StreamPath+" HTTP/1.1", "", ""))
	readUntilLineSuffix(t, client.expectResponse(200).Body, fmt.Sprint("id: ", all[read].Cursor()))
	clustertest.WaitUntil(t, "progress to be saved", func() bool { return c.Get(slot.Path).Int("lag_records") < 1200-read/2 })

	successor := b.OpenStream(slot.StreamPath)
	resumed := slices.IndexFunc(all, func(r Doc) bool { return r.Cursor() > successor.Ready.Cursor() })
	if resumed < 0 || resumed > read+buffered {
		t.Fatalf("the client read %d records, and the slot resumed at index %d", read, resumed)
	}
	successor.ExpectRecords(all[resumed:]...)
}

func TestOfStreamsThatRaceForASlotExactlyOneKeepsIt(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a, M{"ack": "explicit"})
	streams := make([]*probe.Stream, 9)
	runConcurrently(t, len(streams), func(i int) (err error) {
		streams[i], err = []probe.Client{a, b, c}[i%3].TryOpenStream(slot.StreamPath)
		return err
	})
	slices.SortFunc(streams, func(x, y *probe.Stream) int { return int(x.Ready.Int("generation") - y.Ready.Int("generation")) })
	last(streams).ExpectRecords(a.WriteRecord(agent))
	for _, s := range streams[:len(streams)-1] {
		s.ExpectClosed("superseded")
	}
	b.Get(slot.Path).ExpectFields(M{"connected": true, "generation": last(streams).Ready.Int("generation")})
}

func TestSeekMovesASlotEitherWayAndClosesItsStream(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, mode := range list("auto", "explicit") {
		agent, _, slot := createFeed(a, M{"ack": mode})
		all := a.WriteRecords(agent, 6)
		s := b.OpenStream(slot.StreamPath).ExpectRecords(all...)
		a.AckSlot(slot, all[5].Cursor())
		for i, to := range []int{1, 4} {
			generation, cursor := s.Ready.Int("generation"), all[to].Cursor()
			expected := M{"cursor_hlc": cursor, "acked_hlc": cursor, "seeks": i + 1, "generation": generation + 1, "lag_records": 5 - to, "ack": mode}
			c.Post(slot.SeekPath, M{"cursor_hlc": cursor}).ExpectOK().ExpectFields(expected)
			s.ExpectClosed("seeked").ExpectFields(M{"retry": true})
			a.Post(slot.AckPath, M{"cursor": all[5].Cursor(), "generation": generation}).ExpectProblem(problem.Superseded)
			a.WaitForFields(slot.Path, M{"connected": false}).ExpectFields(expected)

			// A browser reconnects with the id that it received before the seek.
			s = b.WithHeader(lastEventID, s.LastID).OpenStream(slot.StreamPath).ExpectRecords(all[to+1:]...)
			s.Ready.ExpectFields(M{"seeks": i + 1, "cursor": cursor})
		}
	}
}

func TestOnlyTheFirstStreamAfterASeekIgnoresLastEventID(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	all := a.WriteRecords(agent, 4)
	a.Post(slot.SeekPath, M{"cursor_hlc": all[0].Cursor()}).ExpectOK()
	b = b.WithHeader(lastEventID, all[2].Cursor())
	disconnectSlot(c, slot, b.OpenStream(slot.StreamPath).ExpectRecords(all[1:]...))
	b.OpenStream(slot.StreamPath).ExpectRecords(all[3])
}

func TestARequestThatGetsNoEventsDoesNotSupersedeTheHolder(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	holder := a.OpenStream(slot.StreamPath)
	written := a.WriteRecord(agent)
	b.Do("HEAD", slot.StreamPath, nil)
	b.Get(addQuery(slot.StreamPath, "view", "stale")).ExpectProblem(problem.ViewChanged)
	b.WithHeader(lastEventID, getFutureCursor(written)).Get(slot.StreamPath).ExpectProblem(problem.CursorAhead)
	b.WithToken(a.CreateKey(M{}).Token).Get(slot.StreamPath).ExpectProblem(problem.Forbidden)
	holder.ExpectRecords(written, a.WriteRecord(agent))
	b.Get(slot.Path).ExpectFields(M{"generation": holder.Ready.Int("generation")})
}
