package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAPublicationsLifecycleWorksWithEachRequestOnAnotherNode(t *testing.T) {
	t.Parallel()
	nodes, rotation := fixture.Start(t, 3, "--heartbeat", "200ms").NewClients(), 0
	next := func() probe.Client {
		rotation++
		return nodes[rotation%3]
	}

	pub := next().Post("/v1/publications", `{"name": "freight", "agents": ["parcels", "vans"]}`).ExpectStatus(201)
	pub.ExpectFields(M{"name": "freight", "agents": list("parcels", "vans"), "enabled": true, "event_count": 0, "last_event_ms": nil})
	path := "/v1/publications/" + pub.Str("id")
	early := next().Post(recordsPath("parcels"), `{"payload": {"parcel": "p-17", "grams": 820}}`).ExpectStatus(201).Doc

	archiveID := next().Post(path+"/slots", `{"name": "archive", "cursor_hlc": 0}`).ExpectStatus(201).Str("id")
	waitForNextMillisecond(next(), early)
	pagerID := next().Post(path+"/slots", M{"name": "pager", "cursor_hlc": time.Now().UnixMilli()}).ExpectStatus(201).Str("id")

	archive := next().OpenStream(path + "/stream?slot=" + archiveID)
	archive.ExpectEvent(probe.Written).ExpectFields(M{
		"publication_id": pub.Str("id"), "slot_id": archiveID, "agent_id": "parcels",
		"record_id": early.Str("record_id"), "content_hash": early.Str("content_hash"), "flags": 0,
		"cursor": early.Cursor(), "event_type": "record.written", "payload": M{"parcel": "p-17", "grams": 820},
	})
	archive.ExpectEvent(probe.Heartbeat).ExpectFields(M{"event": "heartbeat", "publication_id": pub.Str("id"), "slot": archiveID})

	pager := next().OpenStream(path + "/stream?slot=" + pagerID)
	tombstone := next().Delete(probe.RecordPath(early)).ExpectOK().Doc
	for _, s := range []*probe.Stream{archive, pager} {
		s.ExpectEvent(probe.Written).ExpectFields(M{"flags": 2, "agent_id": "parcels", "content_hash": early.Str("content_hash")})
	}
	expectSameRecords(t, next().Get(addQuery(recordsPath("parcels"), "after_hlc", early.Cursor())).ExpectOK().List("records"), tombstone)

	next().Patch(path, `{"enabled": false}`).ExpectOK().ExpectFields(M{"enabled": false})
	archive.ExpectClosed("disabled")
	next().Get(path + "/stream?slot=" + archiveID).ExpectProblem(problem.PublicationDisabled)
	next().Patch(path, `{"agents": ["parcels", "vans", "depots"]}`).ExpectOK().ExpectFields(M{"agents": list("parcels", "vans", "depots")})
	next().Patch(path, `{"agents": null}`).ExpectOK().ExpectFields(M{"agents": nil, "enabled": false})

	expectEqual(t, "the slots", sortStrings(collectStrings(next().Get(path+"/slots").ExpectOK().List("slots"), "id")...), sortStrings(archiveID, pagerID))
	next().WaitForFields(path+"/slots/"+archiveID, M{"name": "archive", "cursor_hlc": tombstone.Cursor()})
	next().Delete(path + "/slots/" + pagerID).ExpectStatus(204)
	next().Get(path + "/slots").ExpectOK().ExpectFields(M{"slots.#.id": list(archiveID)})

	ack := path + "/slots/" + archiveID + "/ack"
	next().Post(ack, M{"cursor": early.Int("timestamp_ms")}).ExpectOK().ExpectFields(M{"cursor_hlc": tombstone.Cursor()})
	next().Post(ack, M{"cursor": tombstone.Cursor()}).ExpectOK().ExpectFields(M{"acked_hlc": tombstone.Cursor()})

	next().Delete(path).ExpectStatus(204)
	next().Get(path + "/slots/" + archiveID).ExpectProblem(problem.NotFound)
	next().Get("/v1/slots").ExpectOK().ExpectFields(M{"slots": []M{}})
}

func TestTwoSlotsEachGetAllTenAndAReconnectGetsExactlyTheThreeMissed(t *testing.T) {
	a, b, c := useSharedCluster(t)
	north, south := newName("north"), newName("south")
	pub := a.CreatePublication(north, south)
	steady, flaky := b.CreateSlot(pub), c.CreateSlot(pub)
	openStream, closedStream := a.OpenStream(steady.StreamPath), b.OpenStream(flaky.StreamPath)

	var ten []Doc
	for range 5 {
		ten = append(ten, c.WriteRecord(north), a.WriteRecord(south))
	}
	openStream.ExpectRecords(ten...)
	closedStream.ExpectRecords(ten...).Close()

	// The close deliberately races with these writes, as it would for a user.
	missed := []Doc{b.WriteRecord(north), c.WriteRecord(south), a.WriteRecord(north)}
	resumedStream := c.OpenStream(flaky.StreamPath).ExpectRecords(missed...)
	resumedStream.ExpectCaughtUp()
	live := a.WriteRecord(south)
	resumedStream.ExpectRecords(live)
	openStream.ExpectRecords(slices.Concat(missed, []Doc{live})...)
}
