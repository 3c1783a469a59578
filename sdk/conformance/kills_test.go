package conformance

import (
	"fmt"

	"github.com/plaitlog/plait/sdk/plait"
)

func testSlotSurvivesKills(f *fixture) {
	f.writeRecords(500)
	// With slow ACKs, each new stream redelivers many records that were already handled.
	d := f.startDriver().subscribe(f.slotSource(), object{"ack_interval_ms": 1000})
	d.runCommand("caught_up")
	f.repeatDuringKills(func() { f.writeRecords(5) })
	d.requireSeqs(makeSeqRange(1, f.lastSeq())...)
	end := d.close()
	d.requireSeqs(makeSeqRange(1, f.lastSeq())...)
	slot := f.getSlot()
	f.requireEqual("acked", slot.AckedHLC, end.Cursor)
	f.requireEqual("lag", slot.LagRecords, uint64(0))
	if slot.Generation < 2 {
		f.Fatal("no kill interrupted the stream")
	}
}

func testPublicationSurvivesKills(f *fixture) {
	f.writeRecords(3)
	d := f.startDriver().subscribe(f.publicationSource(), object{"from": "latest"})
	d.runCommand("caught_up")
	f.repeatDuringKills(func() { f.writeRecords(5) })
	d.requireSeqs(makeSeqRange(4, f.lastSeq())...)
}

func testStrandSurvivesKills(f *fixture) {
	f.writeCopies(3, plait.Entry{Type: "selected"})
	d := f.startDriver().subscribe(f.strandSource(), object{"after_seq": 2, "select": object{"types": []string{"selected"}}})
	d.runCommand("caught_up")
	expected := makeSeqRange(3, 3)
	f.repeatDuringKills(func() {
		f.writeRecords(3)
		f.writeCopies(1, plait.Entry{Type: "selected"})
		expected = append(expected, uint64(f.lastSeq()))
	})
	d.requireSeqs(expected...)
}

func testRestartsSurviveKills(f *fixture) {
	d := f.startDriver()
	f.repeatDuringKills(func() {
		first := f.lastSeq() + 1
		f.writeRecords(20)
		d.subscribe(f.slotSource()).requireSeqs(makeSeqRange(first, f.lastSeq())...)
		d.close()
	})
}

func testWritesSurviveKills(f *fixture) {
	d := f.startDriver()
	n := 0
	f.repeatDuringKills(func() {
		receipt := d.runCommand("append", f.strandSource(), object{"record": object{"payload": n + 1}})
		f.requireEqual("seq", receipt.Seq, uint64(n+1))
		batch := []object{{"agent_id": f.name, "payload": n + 2}, {"agent_id": f.name, "payload": n + 3}}
		f.requireEqual("receipts", d.runCommand("batch", object{"records": batch}).Count, 2)
		n += 3
	})
	f.requireLog(n, func(i int) string { return fmt.Sprint(i + 1) })
}

func testProducerSurvivesKills(f *fixture) {
	const count = 200
	d := f.startDriver()
	n := 0
	f.repeatDuringKills(func() {
		d.runCommand("produce", f.strandSource(), object{"count": count, "max_batch_records": 20})
		n += count
	})
	f.requireLog(n, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i%count+1) })
}

func testHistorySurvivesKills(f *fixture) {
	f.writeRecords(100)
	d := f.startDriver()
	f.repeatDuringKills(func() {
		f.requireEqual("history", extractSeqs(d.runCommand("history", f.publicationSource(), object{"limit": 7}).Records), makeSeqRange(1, 100))
	})
}

// requireLog checks that the strand has n records, with these payloads.
func (f *fixture) requireLog(n int, payload func(i int) string) {
	f.Helper()
	records := f.readLog()
	f.requireEqual("records in the log", len(records), n)
	for i, record := range records {
		f.requireEqual(fmt.Sprint("payload ", i), string(record.Payload), payload(i))
	}
}

func testConcurrentAppendsSurviveKills(f *fixture) {
	d, payloadsBySeq := f.startDriver(), map[uint64]string{}
	f.repeatDuringKills(func() {
		records := []object{{"agent_id": "invalid name", "payload": 0}, {"agent_id": f.name, "payload": 0, "expect_seq": 1 << 40}}
		for i := range 30 {
			records = append(records, object{"agent_id": f.name, "payload": len(payloadsBySeq) + i})
		}
		records = append(records, records[0], records[1])
		for i, outcome := range d.runCommand("append_each", object{"records": records}).Outcomes {
			switch {
			case records[i]["agent_id"] != f.name:
				f.requireEqual("the error of an invalid name", outcome.Error.Code, plait.ErrInvalidValue)
			case records[i]["expect_seq"] != nil:
				f.requireEqual("the error of a wrong seq", outcome.Error.Code, plait.ErrSeqMismatch)
			default:
				f.requireEqual("the error", outcome.Error, (*driverError)(nil))
				payloadsBySeq[outcome.Seq] = fmt.Sprint(records[i]["payload"])
			}
		}
	})
	stored := map[uint64]string{}
	for _, record := range f.readLog() {
		stored[record.Seq] = string(record.Payload)
	}
	f.requireEqual("the log", stored, payloadsBySeq)
}
