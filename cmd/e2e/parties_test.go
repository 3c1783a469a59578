package e2e

import (
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAnAudienceIsEnforcedOnEveryReadPath(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, c := range []struct {
		rights     M
		visibility string // of the five records below
		all        bool
	}{
		{M{}, "----y", false},
		{M{"party": "oak"}, "yy-yy", false},
		{M{"party": "elm"}, "-y--y", false},
		{M{"party": "oa"}, "----y", false},
		{M{"all_parties": true}, "yyyyy", true},
		{M{"admin": true}, "yyyyy", true},
	} {
		agent, pub, _ := createFeed(a)
		c.rights["read"], c.rights["consume"] = list(agent), list(pub.ID)
		reader := b.WithToken(a.CreateKey(c.rights).Token)
		hasNoParty := c.rights["party"] == nil && !c.all
		slot := reader.CreateSlot(pub, M{"ack": "explicit", "public_only": hasNoParty})
		streams := []*probe.Stream{reader.OpenStream(changesPathFor(agent)), reader.OpenStream(slot.StreamPath)}
		// An unrestricted reader runs concurrently, in case encoded frames are shared.
		b.OpenStream(changesPathFor(agent))

		first := a.WriteRecord(agent, M{"audience": list("oak")})
		all := []Doc{
			first, a.WriteRecord(agent, M{"audience": list("elm", "oak")}), a.WriteRecord(agent, M{"audience": list("Oak")}),
			a.Delete(probe.RecordPath(first)).ExpectOK().Doc, a.WriteRecord(agent),
		}
		var expected []Doc
		var readResults [][]Doc
		for i, r := range all {
			if c.visibility[i] == 'y' {
				expected = append(expected, r)
			} else {
				reader.Get(probe.RecordPath(r)).ExpectProblem(problem.NotFound)
			}
		}
		for _, s := range append(streams, reader.OpenStream(addQuery(pub.StreamPath, "after_hlc", 0)), reader.OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0))) {
			readResults = append(readResults, s.ReadRecords(len(expected)))
		}
		var singles []Doc
		for _, r := range expected {
			singles = append(singles, reader.Get(probe.RecordPath(r)).ExpectOK().Doc)
		}
		for _, actual := range append(readResults, singles, reader.ReadHistory(recordsPath(agent)), reader.ReadHistory(pub.RecordsPath), reader.Get(slot.RecordsPath).List("records")) {
			expectSameRecords(t, actual, expected...)
			expectEqual(t, "whether the audience is shown", actual[0].Get("audience").Exists(), c.all)
		}
	}
}

func TestAPartyCanDeleteOnlyWhatItCanSee(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("inbox")
	path := probe.RecordPath(a.WriteRecord(agent, M{"audience": list("oak")}))
	writer := func(party string) probe.Client {
		return b.WithToken(a.CreateKey(M{"write": list(agent), "party": party}).Token)
	}
	writer("elm").Delete(path).ExpectProblem(problem.NotFound)
	writer("oak").Delete(path).ExpectOK().ExpectFields(M{"seq": 2})
	writer("elm").Delete(path).ExpectProblem(problem.NotFound)
}

func TestASlotBelongsToItsCreatorsParty(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, allPartiesSlot := createFeed(a)
	consumer := func(rights M) probe.Client {
		rights["consume"] = list(pub.ID)
		return b.WithToken(a.CreateKey(rights).Token)
	}
	oak, elm, partyless, auditor := consumer(M{"party": "oak"}), consumer(M{"party": "elm"}), consumer(M{}), consumer(M{"all_parties": true})
	oaks := oak.CreateSlot(pub, M{"name": "inbox"})
	oaks.ExpectFields(M{"party": "oak", "all_parties": false})
	elms := elm.CreateSlot(pub, M{"name": "inbox"})
	public := partyless.CreateSlot(pub)
	public.ExpectFields(M{"party": nil, "all_parties": false})
	auditor.CreateSlot(pub).ExpectFields(M{"party": nil, "all_parties": true})

	consumer(M{"party": "oak"}).Get(pub.SlotsPath + "/inbox").ExpectOK().ExpectFields(M{"id": oaks.ID})
	elm.Get(pub.SlotsPath + "/inbox").ExpectOK().ExpectFields(M{"id": elms.ID})
	auditor.Get(allPartiesSlot.Path).ExpectOK()
	auditor.Get(oaks.Path).ExpectProblem(problem.NotFound)
	for _, path := range list(pub.SlotsPath, "/v1/slots") {
		oak.Get(path).ExpectOK().ExpectFields(M{"slots.#.id": list(oaks.ID)})
		partyless.Get(path).ExpectOK().ExpectFields(M{"slots.#.id": list(public.ID)})
	}
	for _, caller := range []probe.Client{elm, partyless} {
		caller.Post(pub.SlotsPath, M{"name": "borrowed", "party": "oak"}).ExpectProblem(problem.Forbidden)
		caller.Get(allPartiesSlot.StreamPath).ExpectProblem(problem.NotFound)
	}

	// An admin also reads a slot with the slot's view.
	a.WriteRecord(agent, M{"audience": list("elm")})
	forOak := a.WriteRecord(agent, M{"audience": list("oak")})
	expectSameRecords(t, c.Get(oaks.RecordsPath).ExpectOK().List("records"), forOak)
	c.OpenStream(oaks.StreamPath).ExpectRecords(forOak)
	oak.OpenStream(c.CreateSlot(pub, M{"party": "oak"}).StreamPath).ExpectRecords(forOak)
}

func TestARejectionDoesNotRevealWhatExists(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"party": "oak"})
	secret := a.WriteRecord(agent, M{"audience": list("oak")}).Str("record_id")
	outsider := b.WithToken(a.CreateKey(M{"read": list("other"), "party": "elm"}).Token)
	otherTenant := b.WithToken(a.CreateKey(M{"read": list(agent), "consume": list(pub.ID), "party": "elm"}).Token)

	expectSameRejection := func(c probe.Client, method, path string, body any, existingID, missingID string) {
		t.Helper()
		exists, absent := c.Do(method, path, body), c.Do(method, strings.ReplaceAll(path, existingID, missingID), body)
		if exists.Status < 400 || strings.ReplaceAll(exists.Raw, existingID, missingID) != absent.Raw {
			t.Errorf("these differ:\n%v\n%v", exists, absent)
		}
	}
	for _, path := range list(agentPath(agent), recordsPath(agent), addQuery(recordsPath(agent), "after_seq", 1), addQuery(agentStreamPath(agent), "after_seq", 1), changesPathFor(agent)) {
		expectSameRejection(outsider, "GET", path, nil, agent, "no-such-agent")
	}
	for _, path := range list(pub.Path, pub.RecordsPath, pub.SlotsPath, slot.Path, slot.StreamPath) {
		expectSameRejection(outsider, "GET", path, nil, pub.ID, "pub_0000000000000000")
		expectSameRejection(outsider, "GET", strings.ReplaceAll(path, pub.ID, pub.Name), nil, pub.Name, "no-such-name")
	}
	for _, path := range list(slot.Path, slot.StreamPath, slot.RecordsPath) {
		expectSameRejection(otherTenant, "GET", path, nil, slot.ID, "slot_0000000000000000")
	}
	expectSameRejection(otherTenant, "POST", slot.AckPath, M{"cursor": 0}, slot.ID, "slot_0000000000000000")
	expectSameRejection(otherTenant, "DELETE", slot.Path, nil, slot.ID, "slot_0000000000000000")
	expectSameRejection(otherTenant, "GET", recordsPath(agent)+"/"+secret, nil, secret, secret[:24]+"000000000000")
	grant := func(name string) string {
		return strings.ReplaceAll(outsider.Post("/v1/sessions", M{"consume": list(name)}).ExpectProblem(problem.Forbidden).Raw, name, "")
	}
	expectEqual(t, "the rejection of a session", grant(pub.Name), grant("no-such-name"))
}

func TestListsContainOnlyWhatTheCallerMayUse(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	other, _, _ := createFeed(a)
	a.WriteRecord(agent)
	a.WriteRecord(other)
	caller := b.WithToken(a.CreateKey(M{"read": list(agent), "write": list(other), "consume": list(pub.ID)}).Token)
	caller.Get("/v1/agents?limit=1").ExpectOK().ExpectFields(M{"agents.#.agent_id": list(agent), "next": probe.Absent})
	caller.Get("/v1/publications?limit=1").ExpectOK().ExpectFields(M{"publications.#.id": list(pub.ID), "next": probe.Absent})
	caller.Get("/v1/slots?limit=1").ExpectOK().ExpectFields(M{"slots": []M{}, "next": probe.Absent})
	caller.Get("/v1/cluster").ExpectOK().ExpectFields(M{"holds": []M{}})
}

func TestMetricsNameNothingThatTheCallerMayNotUse(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	a.OpenStream(slot.StreamPath).ExpectRecords(a.WriteRecord(agent))
	metrics := a.WithToken(a.CreateKey(M{}).Token).Get("/metrics").ExpectOK().Raw
	for _, secret := range list(agent, pub.ID, pub.Name, slot.ID, slot.Str("name")) {
		if strings.Contains(metrics, secret) {
			t.Errorf("the metrics name %s", secret)
		}
	}
}
