package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAnAddedAgentWithOlderRecordsIsReportedUntilASeek(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, coversAllAgents := range []bool{false, true} {
		key := newName("entity")
		agent, pub, slot := createFeed(a, M{"ack": "explicit", "select": M{"keys": list(key)}})
		slot.ExpectFields(M{"view_changed": false})
		addedAgent, selected := newName("annex"), M{"key": key}
		older, consumed := a.WriteRecord(addedAgent, selected), a.WriteRecord(agent, selected)
		stream := b.OpenStream(addQuery(slot.StreamPath, "view", slot.Str("view"))).ExpectRecords(consumed)
		b.AckSlot(slot, consumed.Cursor())

		agents := list(agent, addedAgent)
		if coversAllAgents {
			agents = nil
		}
		a.Patch(pub.Path, M{"agents": agents}).ExpectOK()
		stream.ExpectClosed("view_changed").ExpectFields(M{"retry": false})
		changed := c.Get(slot.Path).ExpectOK().ExpectFields(M{"view_changed": true})
		c.Get(pub.SlotsPath).ExpectOK().ExpectFields(M{"slots.0.view_changed": true})

		// Neither a stream without view nor an ACK clears the flag.
		newer := a.WriteRecord(addedAgent, selected)
		c.OpenStream(slot.StreamPath).ExpectRecords(newer)
		c.AckSlot(slot, newer.Cursor()).ExpectFields(M{"view_changed": true})
		for _, view := range list(slot.Str("view"), changed.Str("view")) {
			for _, path := range list(slot.StreamPath, slot.RecordsPath) {
				b.Get(addQuery(path, "view", view)).ExpectProblem(problem.ViewChanged, "seek")
			}
		}

		sought := c.Post(slot.SeekPath, M{"cursor_hlc": older.Cursor() - 1}).ExpectOK().ExpectFields(M{"view_changed": false})
		b.OpenStream(addQuery(slot.StreamPath, "view", sought.Str("view"))).ExpectRecords(older, consumed, newer).Close()
		a.Delete(pub.Path).ExpectStatus(204)
	}
}

func TestAConsumerMaySeekOnlyToItsPresentPosition(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"party": "oak", "ack": "explicit"})
	consumer := b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "oak"}).Token)
	addedAgents := list(newName("annex"), newName("annex"))
	for _, addedAgent := range addedAgents {
		a.WriteRecord(addedAgent)
	}
	receipts := a.WriteRecords(agent, 3)
	position := receipts[1].Cursor()
	consumer.AckSlot(slot, position)

	for i, presentPosition := range []any{"current", position} {
		a.Patch(pub.Path, M{"agents": append(list(agent), addedAgents[:i+1]...)}).ExpectOK()
		for _, target := range []any{0, "earliest", "latest", receipts[0].Cursor(), receipts[2].Cursor()} {
			consumer.Post(slot.SeekPath, M{"cursor_hlc": target}).ExpectProblem(problem.Forbidden)
		}
		consumer.Get(slot.Path).ExpectFields(M{"view_changed": true})
		accepted := consumer.Post(slot.SeekPath, M{"cursor_hlc": presentPosition}).ExpectOK()
		accepted.ExpectFields(M{"view_changed": false, "acked_hlc": position, "cursor_hlc": position})
		consumer.OpenStream(addQuery(slot.StreamPath, "view", accepted.Str("view"))).ExpectRecords(receipts[2]).ExpectCaughtUp()
	}
	a.Post(pub.SlotsPath, M{"name": "new", "cursor_hlc": "current"}).ExpectProblem(problem.InvalidValue)
	a.Get(addQuery(pub.RecordsPath, "after_hlc", "current")).ExpectProblem(problem.InvalidValue)
}

func TestAChangeThatHidesNothingKeepsTheSlotsViewAndStream(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"ack": "explicit"})
	path := addQuery(slot.StreamPath, "view", slot.Str("view"))
	stream := b.OpenStream(path).ExpectRecords(a.WriteRecord(agent))
	b.AckSlot(slot, stream.LastID)

	addedAgent := newName("annex")
	a.Patch(pub.Path, M{"agents": list(agent, addedAgent)}).ExpectOK()
	first := a.WriteRecord(addedAgent)
	stream.ExpectRecords(first)
	a.Patch(pub.Path, M{"agents": list(addedAgent)}).ExpectOK()
	a.WriteRecord(agent)
	second := a.WriteRecord(addedAgent)
	stream.ExpectRecords(second)

	c.Get(slot.Path).ExpectFields(M{"view_changed": false, "view": slot.Str("view")})
	expectSameRecords(t, c.Get(addQuery(slot.RecordsPath, "view", slot.Str("view"))).ExpectOK().List("records"), first, second)
	c.OpenStream(path).ExpectRecords(first, second).Ready.ExpectFields(M{"view": slot.Str("view")})
}

func TestAnIdleSlotGetsTheUnreadRecordsOfAnAddedAgent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"ack": "explicit"})
	a.AckSlot(slot, a.WriteRecord(agent).Cursor())
	addedAgent := newName("annex")
	unread := []Doc{a.WriteRecord(addedAgent), a.WriteRecord(agent)}
	a.Patch(pub.Path, M{"agents": list(agent, addedAgent)}).ExpectOK()
	current := b.Get(slot.Path).ExpectFields(M{"view_changed": false, "lag_records": 2})
	b.OpenStream(addQuery(slot.StreamPath, "view", current.Str("view"))).ExpectRecords(unread...)
}

func TestAnAddedAgentsRecordsAmongUnacknowledgedOnesAreDeliveredOrReported(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, acknowledgesLate := range []bool{false, true} {
		agent, pub, slot := createFeed(a, M{"ack": "explicit"})
		addedAgent := newName("annex")
		unsent, sent := a.WriteRecord(addedAgent), a.WriteRecord(agent)
		stream := b.OpenStream(addQuery(slot.StreamPath, "view", slot.Str("view"))).ExpectRecords(sent)
		a.Patch(pub.Path, M{"agents": list(agent, addedAgent)}).ExpectOK()
		stream.ExpectClosed("view_changed")

		if acknowledgesLate {
			c.AckSlot(slot, sent.Cursor()).ExpectFields(M{"view_changed": true})
			continue
		}
		current := c.Get(slot.Path).ExpectFields(M{"view_changed": false})
		c.OpenStream(addQuery(slot.StreamPath, "view", current.Str("view"))).ExpectRecords(unsent, sent)
		c.AckSlot(slot, sent.Cursor()).ExpectFields(M{"view_changed": false})
	}
}

func TestAnAgentThatIsRemovedAndAddedAgainIsReported(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	kept, removed := newName("ledger"), newName("annex")
	pub := a.CreatePublication(kept, removed)
	slot := a.CreateSlot(pub, M{"ack": "explicit"})
	a.Patch(pub.Path, M{"agents": list(kept)}).ExpectOK()
	a.WriteRecord(removed)
	b.AckSlot(slot, a.WriteRecord(kept).Cursor())
	a.Patch(pub.Path, M{"agents": list(kept, removed)}).ExpectOK()
	b.Get(slot.Path).ExpectFields(M{"view_changed": true})
	b.Get(addQuery(slot.StreamPath, "view", slot.Str("view"))).ExpectProblem(problem.ViewChanged)
}

func TestARecreatedSlotRejectsTheGenerationsOfItsPredecessors(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("ledger")
	pub := a.CreatePublication(agent)
	cursor := last(a.WriteRecords(agent, 10)).Cursor()
	ackByName := "/v1/publications/" + pub.Name + "/slots/billing/ack"
	var generations []int64
	expectOldGenerationsAreRejected := func(slot probe.Slot) {
		t.Helper()
		for _, generation := range generations {
			c.Post(ackByName, M{"cursor": cursor, "generation": generation}).ExpectProblem(problem.Superseded)
		}
		c.Get(slot.Path).ExpectFields(M{"lag_records": 10})
	}

	for round := range 3 {
		slot := a.CreateSlot(pub, M{"name": "billing", "ack": "explicit"})
		expectOldGenerationsAreRejected(slot)
		if round > 0 && slot.Int("generation") <= last(generations) {
			t.Fatalf("generation %d is not above the previous slot's %d", slot.Int("generation"), last(generations))
		}
		generation := b.OpenStream(slot.StreamPath).Ready.Int("generation")
		expectOldGenerationsAreRejected(slot)
		generations = append(generations, slot.Int("generation"), generation)

		if round == 0 {
			a.Delete(slot.Path).ExpectStatus(204)
			continue
		}
		// The name is also reused when its publication is recreated.
		a.Delete(pub.Path).ExpectStatus(204)
		name := pub.Name
		pub = a.CreatePublication(agent)
		pub.Name = a.Patch(pub.Path, M{"name": name}).ExpectOK().Str("name")
	}
}
