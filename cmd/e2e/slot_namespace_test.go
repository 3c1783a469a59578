package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestASessionUsesOnlySlotsThatSessionsCreated(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, rights := range []M{{"party": "oak"}, {}, {"all_parties": true}} {
		agent := newName("ledger")
		pub := a.CreatePublication(agent)
		rights["consume"] = list(pub.ID)
		backend := b.WithToken(a.CreateKey(rights).Token)
		browser := b.WithToken(backend.CreateSession(rights).Token)
		backendSlot := backend.CreateSlot(pub, M{"name": "inbox"})
		backendSlot.ExpectFields(M{"session": false})
		record := a.WriteRecord(agent)

		expectSlotIsRejected(browser, pub, "inbox", problem.NotFound)
		expectSlotIsRejected(browser, pub, backendSlot.ID, problem.NotFound)
		browser.Post("/v1/sessions", M{"consume": list(pub.ID), "slots": list("*")}).ExpectProblem(problem.Forbidden)
		expectSlotIsRejected(b.WithToken(browser.CreateSession(rights).Token), pub, backendSlot.ID, problem.NotFound)

		browserSlot := browser.CreateSlot(pub, M{"name": "inbox"})
		browserSlot.ExpectFields(M{"session": true})
		for _, path := range list(pub.SlotsPath, "/v1/slots") {
			browser.Get(path).ExpectOK().ExpectFields(M{"slots.#.id": list(browserSlot.ID)})
		}
		// The next session, as after a page reload, finds the same slot.
		reloaded := b.WithToken(backend.CreateSession(rights).Token)
		reloaded.OpenStream(addQuery(pub.StreamPath, "slot", "inbox")).ExpectEvent(probe.Written).ExpectFields(M{"slot_id": browserSlot.ID})
		reloaded.Post(pub.SlotsPath+"/inbox/ack", M{"cursor": record.Cursor()}).ExpectOK().ExpectFields(M{"id": browserSlot.ID})
		backend.Get(pub.SlotsPath + "/inbox").ExpectOK().ExpectFields(M{"id": backendSlot.ID, "lag_records": 1, "generation": backendSlot.Int("generation")})
	}
}

func TestNoOtherNameLookupReachesASessionsSlot(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, pub, _ := createFeed(a)
	rights := M{"consume": list(pub.ID), "party": "oak"}
	sessionSlot := a.WithToken(a.CreateSession(rights).Token).CreateSlot(pub, M{"name": "inbox"})
	backend := b.WithToken(a.CreateKey(rights).Token)
	otherTenant := b.WithToken(a.CreateSession(M{"consume": list(pub.ID), "party": "elm"}).Token)

	for _, caller := range []probe.Client{backend, b, b.WithToken(a.CreateSession(M{"admin": true}).Token), otherTenant} {
		expectSlotIsRejected(caller, pub, "inbox", problem.NotFound)
	}
	expectSlotIsRejected(otherTenant, pub, sessionSlot.ID, problem.NotFound)
	backend.CreateSlot(pub, M{"name": "inbox"}).ExpectFields(M{"session": false})
	b.Delete(sessionSlot.Path).ExpectStatus(204)
}

func TestASessionWithSlotsOrAdminUsesTheOrdinaryNamespace(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, pub, slot := createFeed(a, M{"name": "web-1", "party": "oak"})
	parent := a.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "oak"}).Token)
	for _, session := range []probe.Key{parent.CreateSession(M{"consume": list(pub.ID), "slots": list("web-*")}), a.CreateSession(M{"admin": true})} {
		b.WithToken(session.Token).Get(pub.SlotsPath + "/web-1").ExpectOK().ExpectFields(M{"id": slot.ID})
		b.WithToken(session.Token).CreateSlot(pub, M{"name": newName("web")}).ExpectFields(M{"session": false})
	}
}

func TestASessionWithoutSlotsIsLimitedToItsParentsGlobs(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, pub, parentSlot := createFeed(a, M{"name": "web-1", "party": "oak"})
	rights := M{"consume": list(pub.ID)}
	token := a.CreateKey(M{"consume": list(pub.ID), "party": "oak", "slots": list("web-*")}).Token
	for range 2 {
		token = a.WithToken(token).CreateSession(rights).Token
		session := b.WithToken(token)
		session.CreateSlot(pub, M{"name": newName("web")}).ExpectFields(M{"session": true})
		session.Post(pub.SlotsPath, M{"name": "billing"}).ExpectProblem(problem.Forbidden)
		expectSlotIsRejected(session, pub, parentSlot.ID, problem.NotFound)
	}
}

func TestAnAdminNeedsTheIDToConsumeAnotherPartysSlot(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, oakSlot := createFeed(a, M{"name": "inbox", "party": "oak", "ack": "explicit"})
	tenantStream := a.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "oak"}).Token).OpenStream(oakSlot.StreamPath)
	record := a.WriteRecord(agent)
	streamByName, ackByName := addQuery(pub.StreamPath, "slot", "inbox"), pub.SlotsPath+"/inbox/ack"
	expectNameIsRejected := func() {
		t.Helper()
		for _, token := range list(a.Token, a.CreateKey(M{"admin": true, "party": "ash"}).Token, a.CreateSession(M{"admin": true}).Token) {
			b.WithToken(token).Get(streamByName).ExpectProblem(problem.SlotIDRequired, "id")
			b.WithToken(token).Post(ackByName, M{"cursor": record.Cursor()}).ExpectProblem(problem.SlotIDRequired, "id")
		}
	}

	expectNameIsRejected()
	b.Get(pub.SlotsPath + "/inbox").ExpectOK().ExpectFields(M{"id": oakSlot.ID})
	a.CreateSlot(pub, M{"name": "inbox", "party": "elm"})
	expectNameIsRejected()

	ownSlot := a.CreateSlot(pub, M{"name": "inbox"})
	b.OpenStream(streamByName).ExpectEvent(probe.Written).ExpectFields(M{"slot_id": ownSlot.ID})
	b.Post(ackByName, M{"cursor": record.Cursor()}).ExpectOK().ExpectFields(M{"id": ownSlot.ID})
	tenantStream.ExpectRecords(record, a.WriteRecord(agent))
	b.Get(oakSlot.Path).ExpectFields(M{"lag_records": 2})

	b.AckSlot(oakSlot, record.Cursor()).ExpectFields(M{"lag_records": 1})
	b.OpenStream(oakSlot.StreamPath)
	tenantStream.ExpectClosed("superseded")
}
