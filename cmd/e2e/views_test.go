package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestACheckpointAdvancesAReaderPastRecordsThatItDoesNotGet(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, messageFields := newName("room"), M{"type": "said"}
	a.WriteRecords(agent, 40, messageFields)
	shown := []Doc{a.WriteRecord(agent, messageFields).ExpectFields(M{"seq": 41})}
	a.WriteRecord(agent, M{"type": "waved"})
	a.WriteRecord(agent, messageFields, M{"audience": list("elm")})
	shown = append(shown, a.WriteRecord(agent, messageFields, M{"audience": list("oak")}).ExpectFields(M{"seq": 44}))
	tail := a.WriteRecord(agent, messageFields, M{"audience": list("elm")})

	token := a.CreateKey(M{"read": list(agent), "party": "oak"}).Token
	path := addQuery(agentStreamPath(agent), "select", M{"types": list("said")})
	b.WithToken(token).OpenStream(addQuery(path, "after_seq", 40)).ExpectRecords(shown...).ExpectCaughtUp().ExpectFields(M{"seq": 45, "cursor": tail.Cursor()})

	resumed := c.WithToken(token).OpenStream(addQuery(path, "after_seq", 45))
	resumed.ExpectCaughtUp().ExpectFields(M{"seq": 45})
	resumed.ExpectRecords(a.WriteRecord(agent, messageFields))
}

func TestHiddenRecordsThenIdleTimeGetACheckpointWhoseAckClearsTheLag(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, hiddenFields := range []M{{"audience": list("elm"), "type": "said"}, {"type": "waved"}} {
		agent, pub, slot := createFeed(a, M{"party": "oak", "ack": "explicit", "select": M{"types": list("said")}})
		auto := a.CreateSlot(pub, M{"party": "oak", "select": M{"types": list("said")}})
		s := b.OpenStream(slot.StreamPath)
		s.ExpectCaughtUp()
		b.OpenStream(auto.StreamPath).ExpectCaughtUp()

		a.WriteRecord(agent, hiddenFields)
		a.WriteRecord(agent, hiddenFields)
		third := a.WriteRecord(agent, hiddenFields)
		expectWithinLatencyLimit(t, "the checkpoint", func() {
			for s.LastID < third.Cursor() {
				s.ExpectEvent(probe.Checkpoint)
			}
		})
		expectEqual(t, "the checkpoint's cursor", s.LastID, third.Cursor())
		c.Get(slot.Path).ExpectFields(M{"lag_records": 3})
		c.AckSlot(slot, s.LastID).ExpectFields(M{"lag_records": 0, "lag_ms": 0})
		c.WaitForFields(auto.Path, M{"lag_records": 0})
	}
}

func TestAPageReportsThePositionScannedAndNotTheLastShown(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("room")
	shown := a.WriteRecord(agent)
	hidden := last(a.WriteRecords(agent, 5, M{"audience": list("elm")}))
	page := b.WithToken(a.CreateKey(M{"read": list(agent)}).Token).Get(recordsPath(agent)).ExpectOK()
	expectSameRecords(t, page.List("records"), shown)
	if page.ExpectFields(M{"seq": 6, "has_more": false}).Cursor() < hidden.Cursor() {
		t.Fatalf("the cursor of page %v is before %v", page, hidden)
	}
}

func TestTheViewDependsOnAgentsPartyAndSelectionAndNothingElse(t *testing.T) {
	a, b, c := useSharedCluster(t)
	x, y := newName("room"), newName("room")
	pub := a.CreatePublication(x, y)
	newPartyClient := func(party string) probe.Client {
		return b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": party}).Token)
	}
	getView := func(c probe.Client, path string) string { return c.Get(path).ExpectOK().Str("view") }
	both := addQuery(pub.RecordsPath, "select", M{"types": list("said", "waved")})

	seen := map[string]bool{}
	for _, view := range list(
		getView(a, pub.RecordsPath), getView(a, a.CreatePublication(x).RecordsPath), getView(newPartyClient("oak"), pub.RecordsPath), getView(newPartyClient("elm"), pub.RecordsPath),
		getView(a, both), getView(a, addQuery(pub.RecordsPath, "select", M{"keys": list("said", "waved")})),
	) {
		seen[view] = true
	}
	expectEqual(t, "different views", len(seen), 6)

	expected := getView(newPartyClient("oak"), both)
	a.WriteRecord(x)
	a.Patch(pub.Path, M{"name": newName("renamed"), "agents": list(y, x)}).ExpectOK()
	reordered := M{"types": list("waved", "said")}
	expectEqual(t, "with another key", getView(newPartyClient("oak"), addQuery(pub.RecordsPath, "select", reordered)), expected)
	expectEqual(t, "on a slot", c.OpenStream(a.CreateSlot(pub, M{"party": "oak", "select": reordered}).StreamPath).Ready.Str("view"), expected)
}

func TestAPositionSavedUnderAnotherViewIsRejected(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	r := a.WriteRecord(agent)
	for _, paths := range [][]string{{recordsPath(agent), agentStreamPath(agent)}, {pub.RecordsPath, pub.StreamPath}} {
		view := a.Get(paths[0]).ExpectOK().Str("view")
		for _, path := range paths {
			path = addQuery(path, "after_hlc", r.Cursor(), "view", view)
			b.Get(path).ExpectOK()
			b.Get(addQuery(path, "select", M{"keys": list("k")})).ExpectProblem(problem.ViewChanged)
			b.WithToken(a.CreateKey(M{"read": list(agent), "consume": list(pub.ID), "party": "oak"}).Token).Get(path).ExpectProblem(problem.ViewChanged)
		}
	}
}

func TestAnotherLogNeverHasTheSameView(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent := newName("room")
	other := fixture.Start(t, 1).NewFirstClient()
	a.WriteRecord(agent)
	other.WriteRecord(agent)
	other.Get(addQuery(recordsPath(agent), "after_seq", 1, "view", a.Get(recordsPath(agent)).Str("view"))).ExpectProblem(problem.ViewChanged)
}

func TestNewCoverageClosesOnlyTheStreamsThatNamedTheirView(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	added := newName("annex")
	// A slot's view changes only if the slot has passed a record of the added agent.
	a.WriteRecord(added)
	passed := a.WriteRecord(agent)
	a.AckSlot(slot, passed.Cursor())
	path := addQuery(pub.StreamPath, "after_hlc", passed.Cursor())
	unpinned := b.OpenStream(path)
	view := unpinned.Ready.Str("view")
	pinned := []*probe.Stream{c.OpenStream(addQuery(path, "view", view)), c.OpenStream(addQuery(slot.StreamPath, "view", view))}

	a.Patch(pub.Path, M{"name": newName("renamed"), "agents": list(agent)}).ExpectOK()
	unchanged := a.WriteRecord(agent)
	for _, s := range pinned {
		s.ExpectRecords(unchanged)
	}
	a.Patch(pub.Path, M{"agents": list(agent, added)}).ExpectOK()
	unpinned.ExpectRecords(unchanged, a.WriteRecord(added))
	for _, s := range pinned {
		s.ExpectClosed("view_changed").ExpectFields(M{"retry": false})
	}
	b.Get(addQuery(path, "view", view)).ExpectProblem(problem.ViewChanged)
}
