package conformance

import "github.com/plaitlog/plait/sdk/plait"

func testAckAfterHandler(f *fixture) {
	f.writeRecords(10)
	d := f.startDriver().subscribe(f.slotSource(), object{"hold_at_seq": 4})
	d.requireSeqs(1, 2, 3, 4)
	f.waitForAck(3)
	d.kill()
	slot := f.getSlot()
	f.requireEqual("mode", slot.Ack, plait.AckExplicit)
	f.requireEqual("acked", slot.AckedHLC, f.cursors[3])
	f.startDriver().subscribe(f.slotSource()).requireSeqs(makeSeqRange(4, 10)...)
}

func testCloseFlushesAck(f *fixture) {
	f.writeRecords(2)
	d := f.startDriver().subscribe(f.slotSource(), object{"from": f.cursors[1], "ack_interval_ms": 600_000})
	d.runCommand("caught_up")
	for range 3 {
		f.writeRecords(1)
		d.requireSeqs(makeSeqRange(2, f.lastSeq())...)
	}
	if f.getSlot().AckedHLC >= f.cursors[5] {
		f.Fatal("ACKs do not wait for their interval")
	}
	f.requireEqual("cursor", d.close().Cursor, f.cursors[5])
	f.requireEqual("acked", f.getSlot().AckedHLC, f.cursors[5])
}

func testAutoSlot(f *fixture) {
	f.writeRecords(5)
	f.requireSuccess(f.admin.CreateSlot(f.Context(), f.name, plait.SlotSpec{Name: "main", Ack: plait.AckAuto, From: plait.After(f.cursors[2])}))
	d := f.startDriver().subscribe(f.slotSource(), object{"hold_at_seq": 3})
	d.requireSeqs(3)
	f.requireEqual("mode", f.getSlot().Ack, plait.AckExplicit)
	d.kill()
	f.startDriver().subscribe(f.slotSource()).requireSeqs(3, 4, 5)
}

func testSuperseded(f *fixture) {
	f.writeRecords(2)
	first := f.startDriver().subscribe(f.slotSource())
	first.requireSeqs(1, 2)
	f.waitForAck(2)
	second := f.startDriver(object{"urls": f.cluster.URLs()[1:]}).subscribe(f.slotSource())
	first.requireEnd(plait.ErrSuperseded)
	f.writeRecords(1)
	second.requireSeqs(3)
	first.requireSeqs(1, 2)
}

func testSupersededDuringDisconnect(f *fixture) {
	p := f.startProxy()
	first, second := f.startDriver(p.clientOptions()), f.startDriver()
	first.subscribe(f.slotSource()).runCommand("caught_up")
	p.startOutage()
	second.subscribe(f.slotSource()).runCommand("caught_up")
	p.down.Store(false)
	first.requireEnd(plait.ErrSuperseded)
	f.writeRecords(1)
	second.requireSeqs(1)
}

func testSeek(f *fixture) {
	f.writeRecords(5)
	d := f.startDriver().subscribe(f.slotSource(), object{"ack_interval_ms": 600_000})
	d.requireSeqs(1, 2, 3, 4, 5)
	f.requireSuccess(f.admin.Seek(f.Context(), f.name, "main", plait.After(f.cursors[3])))
	d.requireSeqs(1, 2, 3, 4, 5, 4, 5)
	d.close()

	// Progress from before a seek is not acknowledged after it.
	f.writeRecords(2)
	d.subscribe(f.slotSource(), object{"ack_interval_ms": 600_000, "fail_at_seq": 2}).requireSeqs(6, 7)
	f.requireSuccess(f.admin.Seek(f.Context(), f.name, "main", plait.Earliest))
	f.requireEqual("cursor", d.requireEnd(plait.ErrHandlerFailed).Cursor, f.cursors[1])
	d.requireSeqs(6, 7, 1)
	f.requireEqual("acked", f.getSlot().AckedHLC, f.cursors[1])
}
