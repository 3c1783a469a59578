package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestABearerRequestIsJSONWhateverItsContentType(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent := newName("curl")
	for _, media := range list("application/x-www-form-urlencoded", "text/plain", "application/json; charset=utf-8", "") {
		c := a.WithHeader("Content-Type", media)
		a.Get(probe.RecordPath(c.WriteRecord(agent, M{"payload": "a=b&c%20+"}))).ExpectFields(M{"payload": "a=b&c%20+"})
		c.CreatePublication(agent)
	}
}

func TestAnUnknownFieldIsRejectedByName(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	name := newName("typo")
	for _, c := range []struct {
		method, path, field string
		body                M
	}{
		{"POST", "/v1/publications", "agent", M{"name": name, "agent": list(agent)}},
		{"POST", "/v1/publications", "Agents", M{"name": name, "Agents": list(agent)}},
		{"PATCH", pub.Path, "enable", M{"enable": false}},
		{"POST", recordsPath(agent), "audiences", M{"payload": 1, "audiences": list("x")}},
		{"POST", batchPath, "atomic", M{"records": []M{{"agent_id": agent, "payload": 1}}, "atomic": true}},
		{"POST", pub.SlotsPath, "cursor", M{"name": name, "cursor": 0}},
		{"POST", pub.SlotsPath, "tyeps", M{"name": name, "select": M{"tyeps": list("x")}}},
		{"PATCH", slot.Path, "cursor_hlc", M{"cursor_hlc": 0}},
		{"POST", slot.AckPath, "gen", M{"cursor": 0, "gen": 1}},
		{"POST", slot.SeekPath, "force", M{"cursor_hlc": 0, "force": true}},
		{"POST", "/v1/keys", "ttl", M{"name": name, "ttl": 5}},
		{"POST", "/v1/sessions", "parties", M{"parties": list("x")}},
	} {
		a.Do(c.method, c.path, c.body).ExpectProblem(problem.UnknownField, c.field)
	}
	a.Get("/v1/publications/" + name).ExpectProblem(problem.NotFound)
	a.Get(agentPath(agent)).ExpectProblem(problem.NotFound)
}

func TestAnUnknownQueryParameterIsRejectedByName(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	r := a.WriteRecord(agent)
	for _, path := range list(
		"/v1/agents", agentPath(agent), recordsPath(agent), probe.RecordPath(r), addQuery(agentStreamPath(agent), "after_seq", 0),
		"/v1/publications", pub.Path, pub.RecordsPath, pub.SlotsPath, slot.Path, slot.StreamPath, "/v1/slots",
		"/v1/keys", "/v1/me", "/v1/cluster", changesPath,
	) {
		a.Get(addQuery(path, "since", 1)).ExpectProblem(problem.UnknownField, "since")
	}
	a.Post(addQuery(recordsPath(agent), "expect_seq", 0), M{"payload": 1}).ExpectProblem(problem.UnknownField, "expect_seq")
	a.Delete(addQuery(pub.Path, "dry_run", true)).ExpectProblem(problem.UnknownField, "dry_run")
	a.Get(addQuery(pub.RecordsPath, "after_seq", 0)).ExpectProblem(problem.UnknownField, "after_seq")
}

func TestAnInvalidValueInABodyIsRejectedByName(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	for _, route := range []struct {
		path  string
		good  M
		wrong map[string][]any
	}{
		{recordsPath(agent), M{"payload": 1}, map[string][]any{
			"key": {7}, "type": {true}, "audience": {"oak", []string{}, []int{1}, list("")}, "expect_seq": {-1, 1.5, "1"},
		}},
		{"/v1/publications", M{"name": newName("pub")}, map[string][]any{
			"name": {"", 7, nil}, "agents": {[]string{}, agent}, "enabled": {"yes"},
		}},
		{pub.SlotsPath, M{"name": "n"}, map[string][]any{
			"name": {"", nil}, "ack": {"manual", true}, "cursor_hlc": {-1, 1.5, "yesterday", true}, "select": {"all"},
		}},
		{slot.AckPath, M{"cursor": 0}, map[string][]any{"cursor": {-1, nil, "latest"}, "generation": {-1}}},
		{slot.SeekPath, M{}, map[string][]any{"cursor_hlc": {nil, "soon"}}},
		{"/v1/keys", M{"name": "n"}, map[string][]any{"ttl_s": {-1, "1h", int64(1) << 62}, "read": {"*"}, "admin": {1}}},
	} {
		for field, values := range route.wrong {
			for _, value := range values {
				body := maps.Clone(route.good)
				body[field] = value
				a.Post(route.path, body).ExpectProblem(problem.InvalidValue, field)
			}
		}
	}
	a.Post(recordsPath(agent), M{"key": "k"}).ExpectProblem(problem.InvalidValue, "payload")
}

func TestAnInvalidValueInAQueryIsRejectedByName(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	a.WriteRecord(agent)
	for name, values := range map[string][]string{
		"limit":     {"0", "-1", "10001", "ten"},
		"after_hlc": {"-1", "1.5", "yesterday", "2027-01-04", "99999999999999999999"},
		"after_seq": {"-1", "latest!"},
		"wait":      {"-1s", "soon", "30", "301s"},
		"select":    {"{", "[]"},
		"view":      {""},
	} {
		for _, value := range values {
			r := a.Get(addQuery(recordsPath(agent), name, value)).ExpectStatus(400)
			if !strings.Contains(r.Str("detail"), name) {
				t.Errorf("expected a detail that names %s from %v", name, r)
			}
		}
	}
	a.Get(addQuery(recordsPath(agent), "after_seq", 0, "after_hlc", 0)).ExpectProblem(problem.InvalidValue, "after_seq", "after_hlc")
	a.Get(addQuery(slot.StreamPath, "after_hlc", 0)).ExpectProblem(problem.InvalidValue, "slot", "after_hlc")
	a.Get(addQuery(slot.RecordsPath, "select", M{"keys": list("k")})).ExpectProblem(problem.InvalidValue, "slot", "select")
	a.Get(addQuery(recordsPath(agent), "limit", 1, "limit", 2)).ExpectProblem(problem.InvalidValue, "limit")
	a.Get(agentStreamPath(agent)).ExpectProblem(problem.InvalidValue, "after_seq", "after_hlc")
	a.Get(pub.StreamPath).ExpectProblem(problem.InvalidValue, "slot", "after_hlc")
}

func TestAWrongPathOrMethodReturnsAProblem(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	a.Get("/v1/topics").ExpectProblem(problem.NotFound)
	a.Post("/v2/records", M{}).ExpectProblem(problem.NotFound)
	r := a.Do(http.MethodPut, "/v1/publications", M{}).ExpectProblem(problem.MethodNotAllowed)
	if allow := r.Header.Get("Allow"); !strings.Contains(allow, "POST") {
		t.Fatalf("Allow is %q", allow)
	}
}

func TestEveryListPagesThroughEachItemOnce(t *testing.T) {
	c := startSingleNode(t)
	pubs := []probe.Publication{c.CreatePublication()}
	expected := map[string][]string{"/v1/publications": {pubs[0].ID}}
	for i := range 6 {
		slot := c.CreateSlot(pubs[0]).ID
		pubs = append(pubs, c.CreatePublication())
		expected["/v1/publications"] = append(expected["/v1/publications"], last(pubs).ID)
		expected[pubs[0].SlotsPath] = append(expected[pubs[0].SlotsPath], slot)
		expected["/v1/slots"] = append(expected["/v1/slots"], slot, c.CreateSlot(last(pubs)).ID)
		expected["/v1/agents"] = append(expected["/v1/agents"], c.WriteRecord(fmt.Sprint("buoy", 9-i)).Str("agent_id"))
		c.CreateKey(M{})
	}
	expected["/v1/keys"] = collectStrings(c.Get("/v1/keys").ExpectOK().List("keys"), "id")
	if len(expected["/v1/keys"]) < 6 {
		t.Fatalf("the keys are %v", expected["/v1/keys"])
	}
	for path, ids := range expected {
		for _, limit := range []int{1, 3, 4} {
			var actual []string
			for next := addQuery(path, "limit", limit); ; {
				page := c.Get(next).ExpectOK()
				items := page.List(last(strings.Split(path, "/")))
				expectEqual(t, "the size of a page of "+path, len(items), min(limit, len(ids)-len(actual)))
				actual = append(actual, collectStrings(items, "[id,agent_id].0")...)
				expectEqual(t, "whether "+path+" has a next", page.Get("next").Exists(), len(actual) < len(ids))
				if len(actual) == len(ids) {
					break
				}
				next = addQuery(path, "limit", limit, "after", page.Str("next"))
			}
			expectEqual(t, path, sortStrings(actual...), sortStrings(ids...))
		}
		c.Get(addQuery(path, "limit", 10_001)).ExpectStatus(400)
	}
}
