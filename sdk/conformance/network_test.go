package conformance

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

func testSingleByteWrites(f *fixture) {
	// Characters of four bytes are split too.
	text := func(size int) string { return strings.Repeat("🧵", (size-2)/4) + strings.Repeat("x", (size-2)%4) }
	expected := []string{text(65_000), text(1 << 20), "last"}
	for _, payload := range expected {
		f.writeCopies(1, plait.Entry{Payload: payload})
	}
	p := f.startProxy()
	p.singleByteWrites.Store(true)
	for i, record := range f.startDriver(p.clientOptions()).subscribe(f.strandSource()).requireSeqs(1, 2, 3) {
		var actual string
		f.requireNoError(json.Unmarshal(record.Payload, &actual))
		f.requireEqual("payload", actual, expected[i])
	}
	f.requireEqual("streams", p.streamCount.Load(), int64(1))
}

func testBadGateway(f *fixture) {
	p := f.startProxy()
	f.writeRecords(1)
	d := f.startDriver(p.clientOptions()).subscribe(f.slotSource())
	d.requireSeqs(1)
	p.startOutage()
	for range 10 {
		f.writeRecords(1)
		time.Sleep(500 * time.Millisecond) // The outage lasts 5 s.
	}
	d.requireSeqs(1)
	p.down.Store(false)
	d.requireSeqs(makeSeqRange(1, 11)...)
	f.waitForAck(11)
	d.close()
	d.requireSeqs(makeSeqRange(1, 11)...)
}

func testBehindNginx(f *fixture) {
	d := f.startDriver(object{"urls": []string{f.startNginx()}})
	d.subscribe(f.slotSource()).runCommand("caught_up")
	start := time.Now()
	receipt := d.runCommand("append", f.strandSource(), object{"record": object{"payload": strings.Repeat("x", 48)}})
	d.requireSeqs(1)
	// Heartbeats would take most of a minute to fill nginx's buffer.
	if waited := time.Since(start); waited > 15*time.Second {
		f.Fatalf("the record took %s", waited)
	}
	d.close()
	f.requireEqual("acked", f.getSlot().AckedHLC, receipt.Cursor)
}

func testMissedHeartbeats(f *fixture) {
	p := f.startProxy()
	f.writeRecords(1)
	d := f.startDriver(object{"urls": []string{p.URL, f.cluster.Nodes[1].URL}}).subscribe(f.publicationSource())
	d.requireSeqs(1)
	p.blackhole.Store(true)
	f.writeRecords(2)
	d.requireSeqs(1, 2, 3)
}

func testUnresponsiveNode(f *fixture) {
	p := f.startProxy()
	p.blackhole.Store(true)
	options := object{"urls": []string{p.URL, f.cluster.Nodes[1].URL}, "timeout_ms": 1000}
	// The node behind the proxy receives the write too.
	f.startDriver(options).runCommand("append", f.strandSource(), object{"record": object{"payload": 1}})
	f.requireEqual("the log", extractSeqs(f.readLog()), makeSeqRange(1, 1))
	f.startDriver(options).subscribe(f.slotSource()).requireSeqs(1)
}

func testOwnReconnects(f *fixture) {
	p := f.startProxy()
	d := f.startDriver(p.clientOptions()).subscribe(f.slotSource(), object{"ack_interval_ms": 600_000})
	for range 8 {
		f.writeRecords(3)
		d.requireSeqs(makeSeqRange(1, f.lastSeq())...)
		p.CloseClientConnections()
	}
	f.writeRecords(1)
	d.requireSeqs(makeSeqRange(1, f.lastSeq())...)
	d.close()
	f.requireEqual("acked", f.getSlot().AckedHLC, f.cursors[f.lastSeq()])
}

func testLatestSurvivesReconnect(f *fixture) {
	p := f.startProxy()
	f.writeRecords(2)
	d := f.startDriver(p.clientOptions()).subscribe(f.strandSource(), object{"from": "latest"})
	d.runCommand("caught_up")
	p.startOutage()
	f.writeRecords(2)
	p.down.Store(false)
	d.requireSeqs(3, 4)
}

func testLostResponses(f *fixture) {
	p := f.startProxy()
	d := f.startDriver(p.clientOptions())
	p.responsesToDrop.Store(2)
	first := d.runCommand("append", f.strandSource(), object{"record": object{"payload": 1, "expect_seq": 0}})
	f.requireEqual("seq", first.Seq, uint64(1))
	p.responsesToDrop.Store(2)
	d.runCommand("batch", object{"records": []object{{"agent_id": f.name, "payload": 2}, {"agent_id": f.name, "payload": 3}}})
	p.responsesToDrop.Store(2)
	d.runCommand("produce", f.strandSource(), object{"count": 10, "max_batch_records": 4})
	p.responsesToDrop.Store(2)
	f.requireEqual("the tombstone's seq", d.runCommand("delete", f.strandSource(), object{"record_id": first.RecordID}).Seq, uint64(14))
	f.requireEqual("the log", extractSeqs(f.readLog()), makeSeqRange(1, 14))
}

func testRetriesExhausted(f *fixture) {
	p := f.startProxy()
	write := mergeObjects(f.strandSource(), object{"record": object{"payload": 1}})
	d := f.startDriver(p.clientOptions(), object{"retry_for_ms": 300})
	p.responsesToDrop.Store(1000)
	d.requireRejection(plait.ErrOutcomeUnknown, "append", write)
	d.requireRejection(plait.ErrUnavailable, "history", f.strandSource())
	f.requireEqual("the log", extractSeqs(f.readLog()), makeSeqRange(1, 1))

	f.startDriver(object{"urls": []string{f.reserveClosedURL()}, "retry_for_ms": 300}).requireRejection(plait.ErrUnavailable, "append", write)
}
