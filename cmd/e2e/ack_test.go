package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

func TestANewSlotIsAutoUnboundAndAtItsStart(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	all := a.WriteRecords(agent, 3)
	b.CreateSlot(pub, M{"name": "indexer", "cursor_hlc": all[0].Cursor()}).ExpectFields(M{
		"name": "indexer", "publication_id": pub.ID, "ack": "auto", "cursor_hlc": all[0].Cursor(), "acked_hlc": all[0].Cursor(),
		"select": nil, "party": nil, "all_parties": true, "connected": false, "node": nil, "last_ack_ms": nil, "seeks": 0, "lag_records": 2,
	})
}

func TestDeliveryMovesAnAutoSlot(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	backlog := a.WriteRecords(agent, 3)
	s := b.OpenStream(slot.StreamPath).ExpectRecords(backlog...)
	c.WaitForFields(slot.Path, M{"cursor_hlc": last(backlog).Cursor(), "acked_hlc": slot.Int("acked_hlc"), "connected": true, "lag_records": 0})

	live := a.WriteRecord(agent)
	disconnectSlot(c, slot, s.ExpectRecords(live)).ExpectFields(M{"cursor_hlc": live.Cursor()})
	c.OpenStream(slot.StreamPath).ExpectRecords(a.WriteRecord(agent))
}

func TestOnlyAnAckMovesAnExplicitSlot(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a, M{"ack": "explicit"})
	all := a.WriteRecords(agent, 5)
	disconnectSlot(c, slot, b.OpenStream(slot.StreamPath).ExpectRecords(all...)).ExpectFields(M{"cursor_hlc": slot.Int("cursor_hlc"), "lag_records": 5})

	acked := c.AckSlot(slot, all[1].Cursor()).ExpectFields(M{"cursor_hlc": all[1].Cursor(), "acked_hlc": all[1].Cursor(), "lag_records": 3})
	if acked.Int("last_ack_ms") < all[4].Int("timestamp_ms") {
		t.Fatalf("last_ack_ms is too early in %v", acked)
	}
	a.WithHeader(lastEventID, all[4].Cursor()).OpenStream(slot.StreamPath).ExpectRecords(all[2:]...).ExpectCaughtUp()
}

func TestAnAckNeverMovesASlotBack(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a, M{"ack": "explicit"})
	all := a.WriteRecords(agent, 3)
	for _, cursor := range []int64{all[2].Cursor(), all[2].Cursor(), all[0].Cursor(), 0} {
		b.AckSlot(slot, cursor).ExpectFields(M{"cursor_hlc": all[2].Cursor(), "acked_hlc": all[2].Cursor()})
	}
}

func TestTheFirstAckMakesASlotExplicitIfNoModeWasGiven(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	all := a.WriteRecords(agent, 5)
	disconnectSlot(c, slot, b.OpenStream(slot.StreamPath).ExpectRecords(all...))
	c.AckSlot(slot, slot.Int("acked_hlc")).ExpectFields(M{"ack": "auto"})
	c.AckSlot(slot, all[1].Cursor()).ExpectFields(M{"ack": "explicit", "acked_hlc": all[1].Cursor(), "cursor_hlc": all[4].Cursor(), "lag_records": 3})
	a.OpenStream(slot.StreamPath).ExpectRecords(all[2:]...).ExpectCaughtUp()
}

func TestAnAckLeavesASlotAutoIfAutoWasRequested(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a, M{"ack": "auto"})
	all := a.WriteRecords(agent, 5)
	c.AckSlot(slot, all[0].Cursor()).ExpectFields(M{"ack": "auto", "cursor_hlc": all[0].Cursor()})
	disconnectSlot(c, slot, b.OpenStream(slot.StreamPath).ExpectRecords(all[1:]...))
	c.AckSlot(slot, all[2].Cursor()).ExpectFields(M{"ack": "auto", "acked_hlc": all[2].Cursor(), "cursor_hlc": all[4].Cursor()})
	a.OpenStream(slot.StreamPath).ExpectRecords(a.WriteRecord(agent))
}

func TestAnAckInMillisecondsIsATimeAndKeepsTheMode(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	between := waitForNextMillisecond(a, a.WriteRecord(agent))
	second := a.WriteRecord(agent)
	b.AckSlot(slot, between).ExpectFields(M{"ack": "auto", "lag_records": 1})
	expectSameRecords(t, c.Get(slot.RecordsPath).ExpectOK().List("records"), second)

	b.AckSlot(slot, getFutureCursor(second)/1000).ExpectFields(M{"ack": "auto", "lag_records": 0})
	c.OpenStream(slot.StreamPath).ExpectRecords(a.WriteRecord(agent))
}

func TestChangingTheModeNeitherSkipsNorReplays(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	all := a.WriteRecords(agent, 4)
	disconnectSlot(c, slot, b.OpenStream(slot.StreamPath).ExpectRecords(all...))
	a.AckSlot(slot, all[1].Cursor())

	c.Patch(slot.Path, M{"ack": "auto"}).ExpectOK().ExpectFields(M{"ack": "auto", "cursor_hlc": all[1].Cursor(), "acked_hlc": all[1].Cursor()})
	disconnectSlot(c, slot, b.OpenStream(slot.StreamPath).ExpectRecords(all[2:]...))
	c.Patch(slot.Path, M{"ack": "explicit"}).ExpectOK().ExpectFields(M{"ack": "explicit", "cursor_hlc": all[3].Cursor(), "acked_hlc": all[3].Cursor()})
	b.OpenStream(slot.StreamPath).ExpectRecords(a.WriteRecord(agent))
}

func TestLastEventIDOverridesAnAutoCursorButNotTheSlotsStart(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	all := a.WriteRecords(agent, 6)
	slot := a.CreateSlot(pub, M{"cursor_hlc": all[1].Cursor()})
	resume := func(after Doc) *probe.Stream {
		return b.WithHeader(lastEventID, after.Cursor()).OpenStream(slot.StreamPath)
	}
	disconnectSlot(c, slot, resume(all[4]).ExpectRecords(all[5]))
	disconnectSlot(c, slot, resume(all[2]).ExpectRecords(all[3:]...))
	resume(all[0]).ExpectRecords(all[2:]...).ExpectCaughtUp()
}

func TestLagCountsOnlyTheCoveredAgentsRecords(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	x, y := newName("east"), newName("west")
	slot := a.CreateSlot(a.CreatePublication(x, y), M{"ack": "explicit"})
	slot.ExpectFields(M{"lag_records": 0, "lag_ms": 0})
	first := a.WriteRecords(x, 3)
	waitForNextMillisecond(a, last(first))
	newest := last(a.WriteRecords(y, 4))
	a.WriteRecords(newName("elsewhere"), 9)

	b.Get(slot.Path).ExpectFields(M{"lag_records": 7})
	if behind := b.AckSlot(slot, first[1].Cursor()).ExpectFields(M{"lag_records": 5}); behind.Int("lag_ms") <= 0 {
		t.Fatalf("expected some lag_ms in %v", behind)
	}
	b.AckSlot(slot, newest.Cursor()).ExpectFields(M{"lag_records": 0, "lag_ms": 0})
}
