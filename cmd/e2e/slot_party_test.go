package e2e

import (
	"net/http"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

var oakAudience = M{"audience": list("oak")}

// createPartylessSlot returns a new agent, and a slot over it with the party-less client that created the slot.
func createPartylessSlot(root probe.Client, slotFields ...M) (string, probe.Slot, probe.Client) {
	root.T.Helper()
	agent := newName("inbox")
	pub := root.CreatePublication(agent)
	consumer := root.WithToken(root.CreateKey(M{"consume": list(pub.ID)}).Token)
	return agent, consumer.CreateSlot(pub, slotFields...), consumer
}

func TestAPartylessSlotDoesNotSkipRecordsWithAnAudience(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, slot, consumer := createPartylessSlot(a)
	slot.ExpectFields(M{"party": nil, "all_parties": false, "public_only": false})
	b.WriteRecords(agent, 200, oakAudience)
	b.WriteRecord(agent)
	for _, reader := range []probe.Client{consumer, b} {
		for _, path := range list(slot.StreamPath, slot.RecordsPath, addQuery(slot.RecordsPath, "wait", "30s")) {
			reader.Get(path).ExpectProblem(problem.PartyRequired, "public_only")
		}
	}
	b.Get(slot.Path).ExpectFields(M{"lag_records": 201, "cursor_hlc": slot.Int("cursor_hlc")})
}

func TestAPartylessSlotDeliversUpToTheFirstAudienceAndStops(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, isLive := range []bool{false, true} {
		agent, slot, consumer := createPartylessSlot(a)
		var stream *probe.Stream
		if isLive {
			stream = consumer.OpenStream(slot.StreamPath)
			stream.ExpectCaughtUp()
		}
		b.WriteRecord(newName("uncovered"), oakAudience)
		public := b.WriteRecords(agent, 3)
		private := b.WriteRecord(agent, oakAudience)
		b.WriteRecord(agent)
		if !isLive {
			page := consumer.Get(slot.RecordsPath).ExpectOK()
			expectSameRecords(t, page.List("records"), public...)
			if page.Cursor() >= private.Cursor() {
				t.Fatalf("page cursor %d has passed the undelivered record at %d", page.Cursor(), private.Cursor())
			}
			stream = consumer.OpenStream(slot.StreamPath)
		}

		stream.ExpectRecords(public...).ExpectClosed("party_required").ExpectFields(M{"retry": false})
		if stream.LastID >= private.Cursor() {
			t.Fatalf("last event id %d has passed the undelivered record at %d", stream.LastID, private.Cursor())
		}
		b.WaitForFields(slot.Path, M{"connected": false})
		consumer.WithHeader(lastEventID, stream.LastID).Get(slot.StreamPath).ExpectProblem(problem.PartyRequired)
		consumer.AckSlot(slot, stream.LastID).ExpectFields(M{"lag_records": 2})
		consumer.Get(slot.RecordsPath).ExpectProblem(problem.PartyRequired)
	}
}

func TestALongPollOfAPartylessSlotEndsAtARecordWithAnAudience(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, slot, consumer := createPartylessSlot(a)
	var response probe.Response
	wait := startConcurrently(t, 1, func(int) (err error) {
		response, err = consumer.TryRequest(http.MethodGet, addQuery(slot.RecordsPath, "wait", "5m"), nil)
		return err
	})
	consumer.Get(addQuery(slot.RecordsPath, "wait", "200ms")).ExpectOK()
	b.WriteRecord(agent, oakAudience)
	wait()
	response.ExpectProblem(problem.PartyRequired)
}

func TestAPartylessSlotPassesAudiencesOfTypesThatItDoesNotSelect(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, slot, consumer := createPartylessSlot(a, M{"select": M{"types": list("news")}})
	b.WriteRecord(agent, oakAudience, M{"type": "mail"})
	stream := consumer.OpenStream(slot.StreamPath).ExpectRecords(b.WriteRecord(agent, M{"type": "news"}))
	b.WriteRecord(agent, oakAudience, M{"type": "news"})
	stream.ExpectClosed("party_required")
}

func TestPublicOnlyLetsAPartylessSlotPassRecordsWithAnAudience(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, patched, consumer := createPartylessSlot(a)
	pub := a.CreatePublication(agent)
	b.WriteRecord(agent, oakAudience)
	public := b.WriteRecord(agent)

	consumer.Get(patched.StreamPath).ExpectProblem(problem.PartyRequired)
	consumer.Patch(patched.Path, M{"public_only": true}).ExpectOK().ExpectFields(M{"public_only": true, "lag_records": 2})
	consumer.OpenStream(patched.StreamPath).ExpectRecords(public).ExpectCaughtUp()

	created := a.CreateSlot(pub, M{"public_only": true})
	created.ExpectFields(M{"public_only": true, "party": nil, "all_parties": false})
	b.OpenStream(created.StreamPath).ExpectRecords(public).ExpectCaughtUp()

	a.Post(pub.SlotsPath, M{"name": "both", "public_only": true, "party": "oak"}).ExpectProblem(problem.InvalidValue, "public_only")
}

func TestATenantCannotMoveASlotOutOfItsParty(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, pub, slot := createFeed(a, M{"party": "oak"})
	tenant := b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "oak"}).Token)
	for _, change := range []M{{"party": "elm"}, {"party": nil}, {"all_parties": true}} {
		tenant.Patch(slot.Path, change).ExpectProblem(problem.Forbidden)
	}
	tenant.Patch(slot.Path, M{"public_only": true}).ExpectProblem(problem.InvalidValue, "public_only")
	tenant.Post(pub.SlotsPath, M{"name": "public", "public_only": true}).ExpectProblem(problem.InvalidValue, "public_only")
	a.Get(pub.SlotsPath).ExpectOK().ExpectFields(M{"slots.#.party": list("oak"), "slots.0.all_parties": false, "slots.0.public_only": false})
}

func TestAnAdminGivesAStoppedSlotAPartyAndNoRecordIsLost(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, change := range []M{{"party": "oak"}, {"all_parties": true}} {
		agent, slot, consumer := createPartylessSlot(a)
		receipts := append(b.WriteRecords(agent, 3, oakAudience), b.WriteRecord(agent))
		consumer.Get(slot.StreamPath).ExpectProblem(problem.PartyRequired)
		consumer.Patch(slot.Path, change).ExpectProblem(problem.Forbidden)

		b.Patch(slot.Path, change).ExpectOK().ExpectFields(change).ExpectFields(M{"view_changed": false})
		consumer.Get(slot.StreamPath).ExpectProblem(problem.NotFound)
		b.OpenStream(slot.StreamPath).ExpectRecords(receipts...).ExpectCaughtUp()
	}
}

func TestAChangeOfPartyClosesTheStreamAndReportsPassedRecords(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"party": "elm", "ack": "explicit"})
	elm := b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "elm"}).Token)
	a.WriteRecord(agent, oakAudience)
	public := a.WriteRecord(agent)
	stream := elm.OpenStream(slot.StreamPath).ExpectRecords(public)
	elm.AckSlot(slot, public.Cursor())

	changed := c.Patch(slot.Path, M{"party": "oak"}).ExpectOK().ExpectFields(M{"party": "oak", "view_changed": true})
	// The former party's stream must not receive this record.
	a.WriteRecord(agent, oakAudience)
	stream.ExpectClosed("view_changed")
	expectSlotIsRejected(elm, pub, slot.ID, problem.NotFound)
	c.Get(addQuery(slot.StreamPath, "view", changed.Str("view"))).ExpectProblem(problem.ViewChanged)
}

func TestALongPollReturnsNoRecordOfTheSlotsNextParty(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"party": "elm"})
	elm := b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "elm"}).Token)
	var response probe.Response
	wait := startConcurrently(t, 1, func(int) (err error) {
		response, err = elm.TryRequest(http.MethodGet, addQuery(slot.RecordsPath, "wait", "30s"), nil)
		return err
	})
	elm.Get(addQuery(slot.RecordsPath, "wait", "200ms")).ExpectOK()
	a.Patch(slot.Path, M{"party": "oak"}).ExpectOK()
	a.WriteRecord(agent, oakAudience)
	a.WriteRecord(agent)
	wait()
	if response.Status != http.StatusNotFound {
		response.ExpectProblem(problem.ViewChanged)
	}
}

func TestAChangeOfPartyCannotDuplicateASlotName(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, pub, oakSlot := createFeed(a, M{"name": "inbox", "party": "oak"})
	elmSlot := a.CreateSlot(pub, M{"name": "inbox", "party": "elm"})
	b.Patch(elmSlot.Path, M{"party": "oak"}).ExpectProblem(problem.NameTaken).ExpectFields(M{"id": oakSlot.ID})

	b.Patch(elmSlot.Path, M{"party": nil}).ExpectOK().ExpectFields(M{"party": nil, "all_parties": false})
	b.WithToken(a.CreateKey(M{"consume": list(pub.ID)}).Token).Get(pub.SlotsPath + "/inbox").ExpectOK().ExpectFields(M{"id": elmSlot.ID})
	b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "elm"}).Token).Get(pub.SlotsPath + "/inbox").ExpectProblem(problem.NotFound)
}
