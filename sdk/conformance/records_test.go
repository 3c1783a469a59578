package conformance

import (
	"strings"

	"github.com/plaitlog/plait/sdk/plait"
)

func testRejectedWrites(f *fixture) {
	d := f.startDriver()
	once := object{"record": object{"payload": 1, "idempotency_key": "once"}}
	f.requireEqual("a repeat's receipt", d.runCommand("append", f.strandSource(), once), d.runCommand("append", f.strandSource(), once))
	d.requireRejection(plait.ErrIdempotencyConflict, "append", f.strandSource(), object{"record": object{"payload": 2, "idempotency_key": "once"}})
	d.requireRejection(plait.ErrSeqMismatch, "append", f.strandSource(), object{"record": object{"payload": 2, "expect_seq": 0}})
	d.requireRejection(plait.ErrTooLarge, "append", f.strandSource(), object{"record": object{"payload": strings.Repeat("x", 1<<20)}})
	d.requireRejection(plait.ErrInvalidValue, "append", f.strandSource(), object{"record": object{"payload": 2, "audience": []string{}}})
	d.requireRejection(plait.ErrInvalidValue, "batch", object{"records": []object{{"agent_id": f.name, "payload": 2}, {"agent_id": "invalid name", "payload": 3}}})
	d.requireRejection(plait.ErrInvalidValue, "produce", object{"agent": "invalid name", "count": 100, "max_batch_records": 10})
	f.requireEqual("the log", extractSeqs(f.readLog()), makeSeqRange(1, 1))
}

func testTombstone(f *fixture) {
	const key = "a \"key\",\"payload\":\\ \u2028\n\ndata: 🧵"
	d := f.startDriver()
	target := d.runCommand("append", f.strandSource(), object{"record": object{"payload": key, "key": key, "type": "t", "audience": []string{"ann"}}})
	d.runCommand("delete", f.strandSource(), object{"record_id": target.RecordID})
	for _, records := range [][]plait.Record{d.subscribe(f.publicationSource()).requireSeqs(1, 2), d.runCommand("history", f.strandSource()).Records} {
		first, second := records[0], records[1]
		f.requireEqual("the target", []any{first.Key, first.Type, first.Audience, first.IsTombstone()}, []any{key, "t", []string{"ann"}, false})
		f.requireEqual("the tombstone",
			[]any{second.Key, second.Deletes, second.ContentHash, string(second.Payload), second.IsTombstone()},
			[]any{key, target.RecordID, first.ContentHash, "null", true})
	}
}

func testHistoryPages(f *fixture) {
	const limit = 5
	selection := object{"select": object{"types": []string{"selected"}}, "limit": limit}
	d := f.startDriver()
	var expected []uint64
	for range limit + 1 {
		f.writeRecords(2000)
		f.writeCopies(1, plait.Entry{Type: "selected"})
		expected = append(expected, uint64(f.lastSeq()))
		f.requireEqual("a strand", extractSeqs(d.runCommand("history", f.strandSource(), selection).Records), expected)
		f.requireEqual("a publication", extractSeqs(d.runCommand("history", f.publicationSource(), selection).Records), expected)
	}
	f.requireEqual("after a seq", extractSeqs(d.runCommand("history", f.strandSource(), selection, object{"after_seq": expected[1]}).Records), expected[2:])
	f.requireEqual("after a cursor", extractSeqs(d.runCommand("history", f.strandSource(), selection, object{"from": f.cursors[expected[2]]}).Records), expected[3:])
}

func testCurrentState(f *fixture) {
	d, headers := f.startDriver(), map[string]string{"a": "\"é\n", "payload": "x"}
	write := func(key string) string {
		return d.runCommand("append", f.strandSource(), object{"record": object{"payload": 1, "key": key, "headers": headers}}).RecordID
	}
	oldKept, _, _, deleted := write("kept"), write("kept"), write("deleted"), write("deleted")
	d.runCommand("delete", f.strandSource(), object{"record_id": oldKept})
	d.runCommand("delete", f.strandSource(), object{"record_id": deleted})
	f.requireEqual("the kept key", d.runCommand("get_by_key", f.strandSource(), object{"key": "kept"}).Seq, uint64(2))
	d.requireRejection(plait.ErrNotFound, "get_by_key", f.strandSource(), object{"key": "deleted"})
	d.requireRejection(plait.ErrNotFound, "get_by_key", f.strandSource(), object{"key": "absent"})
	f.requireEqual("the matching agents", d.runCommand("match", object{"agent": "*" + f.name}).Count, 1)
	f.requireEqual("newest first", extractSeqs(d.runCommand("history", f.publicationSource(), object{"newest_first": true, "limit": 4}).Records), []uint64{6, 5, 4, 3, 2, 1})

	compact := object{"compact": true}
	f.requireEqual("the headers in history", d.runCommand("history", f.strandSource(), compact).Records[0].Headers, headers)
	d.subscribe(f.slotSource(), compact).runCommand("caught_up")
	write("kept")
	write("kept")
	records := d.requireSeqs(2, 6, 7, 8)
	f.requireEqual("the headers in a stream", records[0].Headers, headers)
	f.requireEqual("the target's cursor", records[1].DeletesCursor, f.readLog()[3].Cursor)
}
