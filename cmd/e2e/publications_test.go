package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestANameWorksWhereverAnIDDoes(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"name": "night shift"})
	r := a.WriteRecord(agent)
	byName := "/v1/publications/" + pub.Name
	slotByName := byName + "/slots/night%20shift"

	b.Get(byName).ExpectOK().ExpectFields(M{"id": pub.ID})
	c.Get(slotByName).ExpectOK().ExpectFields(M{"id": slot.ID, "publication_id": pub.ID})
	expectSameRecords(t, b.Get(addQuery(byName+"/records", "slot", "night shift")).ExpectOK().List("records"), r)
	c.OpenStream(addQuery(byName+"/stream", "slot", "night shift")).ExpectEvent(probe.Written).ExpectFields(M{"publication_id": pub.ID, "slot_id": slot.ID})
	b.Post(slotByName+"/ack", M{"cursor": r.Cursor()}).ExpectOK()
	c.Post(slotByName+"/seek", M{"cursor_hlc": 0}).ExpectOK()
	b.Patch(slotByName, M{"ack": "auto"}).ExpectOK()
	c.Delete(slotByName).ExpectStatus(204)
	b.Patch(byName, M{"enabled": false}).ExpectOK()
	c.Delete(byName).ExpectStatus(204)
	a.Get(pub.Path).ExpectProblem(problem.NotFound)
}

func TestADuplicateNameIsRejectedWithItsHoldersID(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"name": "mailer"})
	other := a.CreatePublication(agent)
	b.Post("/v1/publications", M{"name": pub.Name}).ExpectProblem(problem.NameTaken).ExpectFields(M{"id": pub.ID})
	b.Patch(other.Path, M{"name": pub.Name}).ExpectProblem(problem.NameTaken).ExpectFields(M{"id": pub.ID})
	b.Post(pub.SlotsPath, M{"name": "mailer"}).ExpectProblem(problem.NameTaken).ExpectFields(M{"id": slot.ID})

	b.CreateSlot(other, M{"name": "mailer"})
	b.CreateSlot(pub, M{"name": "mailer", "party": "oak"})
	b.Patch(pub.Path, M{"name": pub.Name}).ExpectOK()
	b.Patch(pub.Path, M{"name": newName("renamed")}).ExpectOK()
	a.Post("/v1/publications", M{"name": pub.Name, "agents": list(agent)}).ExpectStatus(201)
}

func TestANameCannotLookLikeAnID(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	_, pub, _ := createFeed(a)
	for _, name := range list("pub_0123456789abcdef", "slot_0123456789abcdef", "key_0123456789abcdef") {
		a.Post("/v1/publications", M{"name": name}).ExpectProblem(problem.InvalidValue, "name")
		a.Patch(pub.Path, M{"name": name}).ExpectProblem(problem.InvalidValue, "name")
		a.Post(pub.SlotsPath, M{"name": name}).ExpectProblem(problem.InvalidValue, "name")
	}
	a.CreateSlot(pub, M{"name": "slot_machine"})
}

func TestAPatchChangesOnlyTheFieldsThatItNames(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	b.Patch(pub.Path, M{}).ExpectOK().ExpectFields(M{"name": pub.Name, "agents": list(agent), "enabled": true})
	b.Patch(pub.Path, M{"enabled": false}).ExpectOK().ExpectFields(M{"agents": list(agent), "enabled": false})
	b.Patch(pub.Path, M{"agents": []string{}}).ExpectProblem(problem.InvalidValue, "agents")
	b.Patch(pub.Path, M{"agents": nil}).ExpectOK().ExpectFields(M{"name": pub.Name, "agents": nil, "enabled": false})
	a.Delete(pub.Path).ExpectStatus(204)
}

func TestAPublicationWithoutAgentsCoversThoseCreatedLater(t *testing.T) {
	c := startSingleNode(t)
	old := c.WriteRecord("old")
	pub := c.Post("/v1/publications", M{"name": "everything"}).ExpectStatus(201).ExpectFields(M{"agents": nil})
	s := c.OpenStream("/v1/publications/everything/stream?after_hlc=0")
	s.ExpectRecords(old, c.WriteRecord("new"))
	c.Get("/v1/publications/" + pub.Str("id")).ExpectFields(M{"event_count": 1})
}

func TestEventCountIsOfRecordsWrittenWhileCoveredAndEnabled(t *testing.T) {
	a, b, c := useSharedCluster(t)
	x, y := newName("gate"), newName("gate")
	a.WriteRecord(x)
	pub := a.CreatePublication(x)
	readers := []*probe.Stream{b.OpenStream(b.CreateSlot(pub).StreamPath), c.OpenStream(c.CreateSlot(pub).StreamPath)}
	counted := last(a.WriteRecords(x, 3))
	a.WriteRecord(y)
	for _, s := range readers {
		s.ReadRecords(4)
	}
	b.Get(pub.Path).ExpectFields(M{"event_count": 3, "last_event_ms": counted.Int("timestamp_ms")})

	waitForNextMillisecond(a, counted)
	b.Patch(pub.Path, M{"enabled": false}).ExpectOK()
	a.WriteRecord(x)
	c.Patch(pub.Path, M{"enabled": true, "agents": list(y)}).ExpectOK().ExpectFields(M{"event_count": 3, "last_event_ms": counted.Int("timestamp_ms")})
	counted = a.WriteRecord(y)
	waitForNextMillisecond(a, counted)
	a.WriteRecord(x)
	b.Get(pub.Path).ExpectFields(M{"event_count": 4, "last_event_ms": counted.Int("timestamp_ms")})
}

func TestRecordsWrittenWhileDisabledArriveOnceEnabled(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	slotless := addQuery(pub.StreamPath, "after_hlc", 0)
	seen := a.WriteRecord(agent)
	open := []*probe.Stream{b.OpenStream(slot.StreamPath).ExpectRecords(seen), c.OpenStream(slotless).ExpectRecords(seen)}

	a.Patch(pub.Path, M{"enabled": false}).ExpectOK()
	held := a.WriteRecords(agent, 3)
	for _, s := range open {
		s.ExpectClosed("disabled")
	}
	b.Get(slot.StreamPath).ExpectProblem(problem.PublicationDisabled)
	c.Get(slotless).ExpectProblem(problem.PublicationDisabled)
	c.Get(pub.RecordsPath).ExpectProblem(problem.PublicationDisabled)
	a.WaitForFields(slot.Path, M{"connected": false, "cursor_hlc": seen.Cursor()})

	b.Patch(pub.Path, M{"enabled": true}).ExpectOK()
	c.OpenStream(slot.StreamPath).ExpectRecords(held...).ExpectCaughtUp()
}

func TestDeletingAPublicationEndsItsStreamsAndSlotsButKeepsTheRecords(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"name": "mirror"})
	open := []*probe.Stream{b.OpenStream(slot.StreamPath), c.OpenStream(addQuery(pub.StreamPath, "after_hlc", 0))}
	a.Delete(pub.Path).ExpectStatus(204)
	r := a.WriteRecord(agent)
	for _, s := range open {
		s.ExpectClosed("deleted").ExpectFields(M{"retry": false})
	}
	for _, path := range list(pub.Path, pub.SlotsPath, pub.RecordsPath, slot.Path, slot.StreamPath) {
		b.Get(path).ExpectProblem(problem.NotFound)
	}
	c.Delete(pub.Path).ExpectProblem(problem.NotFound)
	c.Post(slot.AckPath, M{"cursor": r.Cursor()}).ExpectProblem(problem.NotFound)

	b.Post("/v1/publications", M{"name": pub.Name, "agents": list(agent)}).ExpectStatus(201)
	c.Get("/v1/publications/" + pub.Name + "/slots").ExpectOK().ExpectFields(M{"slots": []M{}})
	expectSameRecords(t, c.ReadHistory("/v1/publications/"+pub.Name+"/records"), r)
}

func TestDeletingASlotEndsItsStreamAndNoOther(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, deletedSlot := createFeed(a)
	closingStream, survivingStream := b.OpenStream(deletedSlot.StreamPath), b.OpenStream(a.CreateSlot(pub).StreamPath)
	c.Delete(deletedSlot.Path).ExpectStatus(204)
	survivingStream.ExpectRecords(a.WriteRecord(agent))
	closingStream.ExpectClosed("deleted")
	a.Get(deletedSlot.StreamPath).ExpectProblem(problem.NotFound)
}

func TestASlotIsReachedOnlyThroughItsOwnPublication(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	other := a.CreatePublication(agent)
	a.Get(other.SlotsPath + "/" + slot.ID).ExpectProblem(problem.NotFound)
	a.Get(addQuery(other.StreamPath, "slot", slot.ID)).ExpectProblem(problem.NotFound)
	a.Post(other.SlotsPath+"/"+slot.ID+"/ack", M{"cursor": 0}).ExpectProblem(problem.NotFound)
	a.Delete(other.SlotsPath + "/" + slot.ID).ExpectProblem(problem.NotFound)
}

func TestAnAddedAgentReachesReadersFromTheirPositions(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, open := createFeed(a)
	added, closed := newName("annex"), a.CreateSlot(pub, M{"ack": "explicit"})
	before, boundary := a.WriteRecord(added), a.WriteRecord(agent)
	a.AckSlot(closed, boundary.Cursor())
	s := b.OpenStream(open.StreamPath).ExpectRecords(boundary)

	c.Patch(pub.Path, M{"agents": list(agent, added)}).ExpectOK()
	after := a.WriteRecord(added)
	s.ExpectRecords(after)
	c.OpenStream(closed.StreamPath).ExpectRecords(after).Close()
	c.Post(closed.SeekPath, M{"cursor_hlc": "earliest"}).ExpectOK()
	c.OpenStream(closed.StreamPath).ExpectRecords(before, boundary, after)

	c.Patch(pub.Path, M{"agents": list(added)}).ExpectOK()
	a.WriteRecord(agent)
	s.ExpectRecords(a.WriteRecord(added))
}
