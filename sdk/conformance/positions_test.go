package conformance

import (
	"errors"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

func testEmptyStrandPositionExpires(f *fixture) {
	d := f.startDriver()
	d.subscribe(f.strandSource()).runCommand("caught_up")
	saved := d.close()
	f.writeRecords(5)
	clustertest.WaitUntil(f, "the trim", func() bool { return must(f.admin.Cluster(f.Context())).Earliest >= f.cursors[5] })

	for _, start := range []object{{"from": saved.Cursor, "view": saved.View}, {"after_seq": 0, "view": saved.View}} {
		d.subscribe(f.strandSource(), start).requireEnd(plait.ErrCursorExpired)
		d.requireRejection(plait.ErrCursorExpired, "history", f.strandSource(), start)
	}
	// A read without a saved position starts at the oldest retained record.
	f.requireEqual("cursor of a new subscription", d.subscribe(f.strandSource()).runCommand("caught_up").Cursor, f.cursors[5])
}

// appendToOtherAgent writes one record to an agent that the publication does not cover yet.
func (f *fixture) appendToOtherAgent() {
	f.Helper()
	f.requireSuccess(f.admin.Append(f.Context(), plait.Entry{Agent: f.name + "-other", Payload: 1}))
}

func (f *fixture) addOtherAgent() {
	f.Helper()
	f.updatePublication(plait.PublicationChange{Agents: &[]string{f.name, f.name + "-other"}})
}

func testViewChangedUntilAccepted(f *fixture) {
	f.appendToOtherAgent()
	f.writeRecords(2)
	consumerKey := f.createKey(plait.Rights{Consume: []string{f.name}})
	d := f.startDriver(object{"token": consumerKey.Token}).subscribe(f.slotSource())
	d.requireSeqs(1, 2)
	f.waitForAck(2)
	f.addOtherAgent()
	d.requireEnd(plait.ErrViewChanged)
	f.writeRecords(1)
	for range 3 {
		d.subscribe(f.slotSource()).requireEnd(plait.ErrViewChanged)
		d.requireSeqs()
	}
	f.requireEqual("view_changed", f.getSlot().ViewChanged, true)

	consumer := must(plait.New(plait.Config{URLs: f.cluster.URLs(), Token: consumerKey.Token}))
	defer consumer.Close()
	_, err := consumer.Seek(f.Context(), f.name, "main", plait.Earliest)
	f.requireEqual("a seek to earliest is forbidden", errors.Is(err, plait.ErrForbidden), true)
	f.requireSuccess(consumer.AcceptView(f.Context(), f.name, "main"))
	d.subscribe(f.slotSource()).requireSeqs(3)
}

func testAddedAgentWithoutEarlierRecords(f *fixture) {
	p := f.startProxy()
	f.writeRecords(2)
	// This record follows every covered one, so no checkpoint may pass it.
	f.appendToOtherAgent()
	d := f.startDriver(p.clientOptions()).subscribe(f.slotSource())
	d.runCommand("caught_up")
	d.requireSeqs(1, 2)
	f.addOtherAgent()
	d.requireSeqs(1, 2, 1)
	f.requireEqual("stream count", p.streamCount.Load(), int64(1))

	p.startOutage()
	f.appendToOtherAgent()
	f.writeRecords(1)
	p.down.Store(false)
	d.requireSeqs(1, 2, 1, 2, 3)
	d.close()
	f.requireEqual("view_changed", f.getSlot().ViewChanged, false)
}

// The added agent's record lies between the slot's ACK and the subscription's
// cursor, so a reconnect that deduplicates by cursor would drop it.
func testAddedAgentDuringDisconnect(f *fixture) {
	p := f.startProxy()
	d := f.startDriver(p.clientOptions()).subscribe(f.slotSource(), object{"hold_at_seq": 1})
	d.runCommand("caught_up")
	f.writeRecords(1)
	f.appendToOtherAgent()
	f.writeRecords(1)
	d.requireSeqs(1)
	clustertest.WaitUntil(f, "the delivery of seq 2", func() bool { return p.lastCursor.Load() >= f.cursors[2] })
	p.startOutage()
	f.addOtherAgent()
	p.down.Store(false)
	d.runCommand("release")
	f.writeRecords(1)

	var recordCount int
	var end *message
	d.waitForState("the last record or the end", func() bool {
		recordCount, end = len(d.records), d.end
		return end != nil || d.records[recordCount-1].Seq == 3
	})
	if end == nil {
		d.requireSeqs(1, 1, 2, 3)
	} else {
		d.requireEnd(plait.ErrViewChanged)
	}
}

func testPartyRequired(f *fixture) {
	f.writeRecords(2)
	f.writeCopies(1, plait.Entry{Audience: []string{"ann"}})
	f.writeRecords(1)
	d := f.startDriver(object{"token": f.createKey(plait.Rights{Consume: []string{f.name}}).Token})
	d.subscribe(f.slotSource()).requireEnd(plait.ErrPartyRequired)
	d.requireSeqs(1, 2)
	d.subscribe(f.slotSource()).requireEnd(plait.ErrPartyRequired)
	d.requireSeqs()
	f.requireEqual("lag_records", f.getSlot().LagRecords, uint64(2))

	f.requireSuccess(f.admin.UpdateSlot(f.Context(), f.name, "main", plait.SlotChange{PublicOnly: new(true)}))
	d.subscribe(f.slotSource()).requireSeqs(4)
	d.close()
	d.subscribe(f.slotSource(), object{"slot": "public", "public_only": true}).requireSeqs(1, 2, 4)
}
