package conformance

import (
	"strings"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

func testFullQueue(f *fixture) {
	p := f.startProxy()
	f.writeCopies(2000, plait.Entry{Payload: strings.Repeat("x", 1000)})
	d := f.startDriver(p.clientOptions()).subscribe(f.publicationSource(), object{"queue_size": 8, "hold_at_seq": 5})
	d.requireSeqs(makeSeqRange(1, 5)...)
	time.Sleep(3500 * time.Millisecond) // This long without a heartbeat would exceed the idle timeout.
	d.requireSeqs(makeSeqRange(1, 5)...)
	d.runCommand("release")
	d.requireSeqs(makeSeqRange(1, 2000)...)
	f.requireEqual("streams", p.streamCount.Load(), int64(1))
}

func testOverflow(f *fixture) {
	f.writeRecords(1)
	d := f.startDriver().subscribe(f.slotSource(), object{"queue_size": 8, "fail_on_overflow": true, "hold_at_seq": 1})
	d.requireSeqs(1)
	f.writeRecords(99)
	clustertest.WaitUntil(f, "the stream's end", func() bool { return !f.getSlot().Connected })
	d.runCommand("release")
	end := d.requireEnd(plait.ErrOverflow)
	handled := len(d.records)
	d.requireSeqs(makeSeqRange(1, handled)...)
	f.requireEqual("cursor", end.Cursor, f.cursors[handled])
	d.subscribe(f.slotSource()).requireSeqs(makeSeqRange(handled+1, 100)...)
}

func testHandlerFailure(f *fixture) {
	f.writeRecords(10)
	d := f.startDriver()
	for _, source := range []object{f.strandSource(), f.publicationSource(), f.slotSource()} {
		end := d.subscribe(source, object{"fail_at_seq": 6}).requireEnd(plait.ErrHandlerFailed)
		d.requireSeqs(makeSeqRange(1, 5)...)
		f.requireEqual("cursor", end.Cursor, f.cursors[5])
		d.subscribe(source, object{"from": end.Cursor, "view": end.View}).requireSeqs(makeSeqRange(6, 10)...)
		d.close()
	}
}

func testHiddenRecords(f *fixture) {
	f.writeCopies(1, plait.Entry{Audience: []string{"ann"}})
	f.writeCopies(2, plait.Entry{Audience: []string{"bob"}})
	d := f.startDriver(object{"token": f.createKey(plait.Rights{Consume: []string{f.name}, Party: "ann"}).Token})
	f.requireEqual("cursor once caught up", d.subscribe(f.slotSource()).runCommand("caught_up").Cursor, f.cursors[3])
	f.writeCopies(3, plait.Entry{Audience: []string{"bob"}})
	d.waitForState("a checkpoint", func() bool { return d.checkpoint == f.cursors[6] })
	d.requireSeqs(1)
	clustertest.WaitUntil(f, "no lag", func() bool {
		for slot, err := range f.admin.Slots(f.Context(), f.name) {
			f.requireNoError(err)
			return slot.LagRecords == 0
		}
		return false
	})
}

func testPermanentErrors(f *fixture) {
	f.writeRecords(1)
	d := f.startDriver()
	d.subscribe(object{"publication": "absent"}).requireEnd(plait.ErrNotFound)
	d.requireRejection(plait.ErrNotFound, "caught_up")
	d.subscribe(f.strandSource(), object{"after_seq": 2}).requireEnd(plait.ErrCursorAhead)

	d.subscribe(f.slotSource()).runCommand("caught_up")
	f.updatePublication(plait.PublicationChange{Enabled: new(false)})
	d.requireEnd(plait.ErrPublicationDisabled)
	d.subscribe(f.slotSource()).requireEnd(plait.ErrPublicationDisabled)
	f.updatePublication(plait.PublicationChange{Enabled: new(true)})

	d.subscribe(f.slotSource()).runCommand("caught_up")
	f.requireNoError(f.admin.DeleteSlot(f.Context(), f.name, "main"))
	d.requireEnd(plait.ErrNotFound)

	key := f.createKey(plait.Rights{Consume: []string{f.name}})
	d.runCommand("connect", object{"urls": f.cluster.URLs(), "token": key.Token})
	d.subscribe(f.strandSource()).requireEnd(plait.ErrForbidden)
	d.subscribe(f.publicationSource()).requireSeqs(1)
	f.requireNoError(f.admin.RevokeKey(f.Context(), key.ID))
	d.requireEnd(plait.ErrUnauthorized)
	d.subscribe(f.publicationSource()).requireEnd(plait.ErrUnauthorized)
}

func testChangedView(f *fixture) {
	f.writeRecords(2)
	d := f.startDriver()
	d.subscribe(f.publicationSource()).requireSeqs(1, 2)
	f.updatePublication(plait.PublicationChange{Agents: &[]string{f.name, f.name + "-more"}})
	end := d.requireEnd(plait.ErrViewChanged)
	saved := object{"from": end.Cursor, "view": end.View}
	d.subscribe(f.publicationSource(), saved).requireEnd(plait.ErrViewChanged)
	d.requireRejection(plait.ErrViewChanged, "history", f.publicationSource(), saved)

	d.subscribe(f.slotSource(), object{"select": object{"types": []string{"a", "b"}, "where": object{"n": 1}}}).runCommand("caught_up")
	d.close()
	d.subscribe(f.slotSource(), object{"select": object{"types": []string{"b", "a"}, "where": object{"n": []int{1}}}}).runCommand("caught_up")
	d.close()
	d.subscribe(f.slotSource(), object{"select": object{"types": []string{"a"}}}).requireEnd(plait.ErrViewChanged)
}

func testTokenRefresh(f *fixture) {
	rights := plait.Rights{Consume: []string{f.name}, Write: []string{f.name}}
	first, second := f.createKey(rights), f.createKey(rights)
	f.startDriver(object{"token": "spx_wrong", "refresh_token": second.Token}).runCommand("append", f.strandSource(), object{"record": object{"payload": 1}})

	d := f.startDriver(object{"token": first.Token, "refresh_token": second.Token}).subscribe(f.slotSource())
	d.requireSeqs(1)
	f.requireNoError(f.admin.RevokeKey(f.Context(), first.ID))
	clustertest.WaitUntil(f, "a second stream", func() bool { return f.getSlot().Generation > 1 })
	f.writeRecords(1)
	d.requireSeqs(1, 2)
	// The hook returns the same revoked token.
	f.requireNoError(f.admin.RevokeKey(f.Context(), second.ID))
	d.requireEnd(plait.ErrUnauthorized)
}
