package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAKeyShowsEveryRightAndHasNoneByDefault(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, pub, _ := createFeed(a)
	b.Get(a.CreateKey(M{}).Path).ExpectOK().ExpectFields(M{"watch": []string{}, "slots": nil, "monitor": false, "any_audience": false, "erase": []string{}})

	key := a.CreateKey(M{"party": "oak", "watch": list(pub.Name), "slots": list("web-*"), "monitor": true, "any_audience": true, "erase": list("users.*")})
	b.WithToken(key.Token).Get("/v1/me").ExpectOK().ExpectFields(M{
		"watch": list(pub.ID), "consume": []string{}, "slots": list("web-*"), "monitor": true, "any_audience": true, "erase": list("users.*"),
	})
	a.CreateKey(M{"slots": []string{}}).ExpectFields(M{"slots": []string{}})
	a.CreateKey(M{"admin": true}).ExpectFields(M{"any_audience": true})
	a.CreateKey(M{"all_parties": true}).ExpectFields(M{"any_audience": true})

	a.Post("/v1/keys", M{"watch": list("no-such-feed")}).ExpectProblem(problem.NotFound, "no-such-feed")
	a.Post("/v1/keys", M{"erase": list("two words")}).ExpectProblem(problem.InvalidValue)
	a.Post("/v1/keys", M{"made_by": key.Str("id")}).ExpectProblem(problem.UnknownField, "made_by")
	a.Delete(pub.Path).ExpectStatus(204)
	b.Get(key.Path).ExpectFields(M{"watch": []string{}})
}

func TestWatchReadsAPublicationWithinItsPartyAndUsesNoSlot(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"party": "oak"})
	_, otherPub, _ := createFeed(a)
	a.WriteRecord(agent, M{"audience": list("elm")})
	visible := []Doc{a.WriteRecord(agent), a.WriteRecord(agent, M{"audience": list("oak")})}

	rights := M{"watch": list(pub.ID), "party": "oak"}
	for _, key := range []probe.Key{a.CreateKey(rights), a.CreateSession(rights)} {
		watcher := b.WithToken(key.Token)
		watcher.Get("/v1/publications").ExpectOK().ExpectFields(M{"publications.#.id": list(pub.ID)})
		watcher.Get("/v1/publications/" + pub.Name).ExpectOK().ExpectFields(M{"id": pub.ID})
		expectSameRecords(t, watcher.ReadHistory(pub.RecordsPath), visible...)
		stream := watcher.OpenStream(addQuery(pub.StreamPath, "after_hlc", "earliest")).ExpectRecords(visible...)

		watcher.Get("/v1/slots").ExpectOK().ExpectFields(M{"slots": []M{}})
		watcher.Post(pub.SlotsPath, M{"name": "tab"}).ExpectProblem(problem.Forbidden)
		for _, path := range list(slot.Path, slot.StreamPath, slot.RecordsPath, pub.SlotsPath, otherPub.Path, otherPub.RecordsPath, recordsPath(agent)) {
			watcher.Get(path).ExpectProblem(problem.Forbidden)
		}
		a.Delete(key.Path).ExpectStatus(204)
		stream.ExpectClosed("revoked")
	}
}

func TestSlotsLimitsAKeyToMatchingSlotNames(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, billing := createFeed(a, M{"name": "billing", "party": "oak"})
	otherParty := a.CreateSlot(pub, M{"name": "mail-1", "party": "elm"})
	record := a.WriteRecord(agent)
	newConsumer := func(slots any) probe.Client {
		return b.WithToken(a.CreateKey(M{"consume": list(pub.ID), "party": "oak", "slots": slots}).Token)
	}

	mailer := newConsumer(list("mail-*"))
	allowed := mailer.CreateSlot(pub, M{"name": "mail-1"})
	mailer.OpenStream(addQuery(pub.StreamPath, "slot", "mail-1")).ExpectRecords(record)
	mailer.AckSlot(allowed, record.Cursor())
	for _, path := range list(pub.SlotsPath, "/v1/slots") {
		mailer.Get(path).ExpectOK().ExpectFields(M{"slots.#.id": list(allowed.ID)})
	}

	for _, limited := range []probe.Client{mailer, newConsumer([]string{})} {
		// The response to a name is the same whether or not the slot exists.
		for _, name := range list("billing", "mail") {
			limited.Post(pub.SlotsPath, M{"name": name}).ExpectProblem(problem.Forbidden).ExpectFields(M{"id": probe.Absent})
			expectSlotIsRejected(limited, pub, name, problem.Forbidden)
		}
		expectSlotIsRejected(limited, pub, billing.ID, problem.NotFound)
		expectSlotIsRejected(limited, pub, otherParty.ID, problem.NotFound)
		expectSameRecords(t, limited.ReadHistory(pub.RecordsPath), record)
	}
	newConsumer(nil).Get(billing.Path).ExpectOK().ExpectFields(M{"lag_records": 1, "generation": billing.Int("generation"), "ack": "auto"})
}

// expectSlotIsRejected tries every route that takes a slot's id or name.
func expectSlotIsRejected(c probe.Client, pub probe.Publication, idOrName string, expected problem.Code) {
	c.T.Helper()
	path := pub.SlotsPath + "/" + idOrName
	c.Get(path).ExpectProblem(expected)
	c.Get(addQuery(pub.StreamPath, "slot", idOrName)).ExpectProblem(expected)
	c.Get(addQuery(pub.RecordsPath, "slot", idOrName)).ExpectProblem(expected)
	c.Patch(path, M{"ack": "explicit"}).ExpectProblem(expected)
	c.Post(path+"/ack", M{"cursor": 0}).ExpectProblem(expected)
	c.Post(path+"/seek", M{"cursor_hlc": "current"}).ExpectProblem(expected)
	c.Delete(path).ExpectProblem(expected)
}

func TestMonitorSeesEveryPublicationAndSlot(t *testing.T) {
	root := startSingleNode(t)
	agent, pub, slot := createFeed(root, M{"party": "oak"})
	root.WriteRecord(agent, M{"payload": "confidential"})

	for _, key := range []probe.Key{root.CreateKey(M{"monitor": true}), root.CreateKey(M{"monitor": true, "party": "elm"}), root.CreateSession(M{"monitor": true})} {
		monitor := root.WithToken(key.Token)
		monitor.Get("/v1/publications").ExpectOK().ExpectFields(M{"publications.#.id": list(pub.ID)})
		monitor.Get(pub.Path).ExpectOK()
		for _, path := range list("/v1/slots", pub.SlotsPath) {
			monitor.Get(path).ExpectOK().ExpectFields(M{"slots.#.id": list(slot.ID)})
		}
		for _, path := range list(slot.Path, pub.SlotsPath+"/"+slot.Str("name")) {
			monitor.Get(path).ExpectOK().ExpectFields(M{"id": slot.ID, "lag_records": 1})
		}
		monitor.Get("/v1/cluster").ExpectOK().ExpectFields(M{"holds.#.slot_id": list(slot.ID)})
		if text := monitor.Get("/metrics").ExpectOK().Raw; !strings.Contains(text, slot.ID) {
			t.Errorf("expected a series for slot %s in:\n%s", slot.ID, text)
		}
		monitor.Get("/v1/agents").ExpectOK().ExpectFields(M{"agents": []M{}})
	}
}

func TestMetricsAndClusterStatusAreForbiddenToTenantsAndSessions(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	monitor := a.WithToken(a.CreateKey(M{"monitor": true}).Token)
	for description, c := range map[string]struct {
		key            probe.Key
		expectedStatus int
	}{
		"key without a party":        {a.CreateKey(M{}), http.StatusOK},
		"key with all parties":       {a.CreateKey(M{"all_parties": true}), http.StatusOK},
		"admin key with a party":     {a.CreateKey(M{"admin": true, "party": "oak"}), http.StatusOK},
		"admin session":              {a.CreateSession(M{"admin": true}), http.StatusOK},
		"monitor session":            {monitor.CreateSession(M{"monitor": true}), http.StatusOK},
		"key with a party":           {a.CreateKey(M{"party": "oak", "any_audience": true}), http.StatusForbidden},
		"session of root":            {a.CreateSession(M{"all_parties": true}), http.StatusForbidden},
		"plain session of a monitor": {monitor.CreateSession(M{}), http.StatusForbidden},
	} {
		for _, path := range list("/metrics", "/v1/cluster") {
			if response := b.WithToken(c.key.Token).Get(path); response.Status != c.expectedStatus {
				t.Errorf("%s: expected status %d from %v", description, c.expectedStatus, response)
			}
		}
	}
}

func TestASessionGetsNoRightThatItsParentLacks(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, consumed, _ := createFeed(a)
	_, watched, _ := createFeed(a)
	_, ungranted, _ := createFeed(a)
	rights := M{"party": "oak", "consume": list(consumed.ID), "watch": list(watched.ID), "slots": list("web-*"), "erase": list("users.*"), "write": list("*")}
	parent := b.WithToken(a.CreateKey(rights).Token)

	for _, allowed := range []M{
		{"watch": list(watched.ID)}, {"watch": list(consumed.ID)}, {"slots": list("web-*")}, {"slots": list("web-eu-*", "web-1")},
		{"slots": []string{}}, {"erase": list("users.42")},
	} {
		parent.CreateSession(allowed).ExpectFields(allowed)
	}
	for _, forbidden := range []M{
		{"watch": list(ungranted.ID)}, {"watch": list("no-such-feed")}, {"consume": list(watched.ID)}, {"slots": list("*")},
		{"slots": list("web-1", "billing")}, {"erase": list("*")}, {"erase": list("orders")}, {"monitor": true}, {"any_audience": true},
	} {
		parent.Post("/v1/sessions", forbidden).ExpectProblem(problem.Forbidden)
		b.WithToken(parent.CreateSession(rights).Token).Post("/v1/sessions", forbidden).ExpectProblem(problem.Forbidden)
	}

	privileged := b.WithToken(a.CreateKey(M{"party": "oak", "monitor": true, "any_audience": true, "erase": list("*"), "watch": list(watched.ID)}).Token)
	privileged.CreateSession(M{"monitor": true, "any_audience": true}).ExpectFields(M{"monitor": true, "any_audience": true})
	privileged.CreateSession(M{}).ExpectFields(M{"monitor": false, "any_audience": false, "erase": []string{}, "watch": []string{}})
	privileged.Post("/v1/sessions", M{"watch": list(consumed.ID)}).ExpectProblem(problem.Forbidden)
}

func TestMadeByNamesTheCreatingKeyThroughAnySessions(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	rootID := a.Get("/v1/me").ExpectOK().ExpectFields(M{"made_by": nil}).Str("id")
	creator := a.CreateKey(M{"admin": true})
	creator.ExpectFields(M{"made_by": rootID})
	token := creator.Token
	for range 3 {
		b.Get(a.WithToken(token).CreateKey(M{}).Path).ExpectOK().ExpectFields(M{"made_by": creator.Str("id")})
		token = a.WithToken(token).CreateSession(M{"admin": true}).Token
	}
}

func TestCascadeRevokesEveryDescendantAndNoOtherKey(t *testing.T) {
	a, b, c := useSharedCluster(t)
	admin := M{"admin": true}
	parent := a.CreateKey(admin)
	target, sibling := a.WithToken(parent.Token).CreateKey(admin), a.WithToken(parent.Token).CreateKey(admin)
	child := a.WithToken(target.Token).CreateKey(admin)
	session := a.WithToken(target.Token).CreateSession(admin)
	keyOfSession := a.WithToken(session.Token).CreateKey(M{})
	revokedChild := a.WithToken(target.Token).CreateKey(admin)
	orphan := a.WithToken(revokedChild.Token).CreateKey(admin)
	descendants := []probe.Key{child, keyOfSession, orphan, a.WithToken(child.Token).CreateKey(M{}), a.WithToken(orphan.Token).CreateSession(M{})}

	a.Delete(session.Path).ExpectStatus(204)
	a.Delete(addQuery(revokedChild.Path, "cascade", false)).ExpectStatus(204)
	a.Delete(addQuery(target.Path, "cascade", "maybe")).ExpectProblem(problem.InvalidValue, "cascade")
	for _, key := range descendants {
		b.WithToken(key.Token).Get("/v1/me").ExpectOK()
	}
	stream := c.WithToken(orphan.Token).OpenStream(changesPathFor(newName("vault")))

	b.Delete(addQuery(target.Path, "cascade", true)).ExpectStatus(204)
	stream.ExpectClosed("revoked")
	for _, key := range append(descendants, target) {
		c.WithToken(key.Token).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	}
	for _, key := range []probe.Key{parent, sibling} {
		c.WithToken(key.Token).Get("/v1/me").ExpectOK()
	}
}
