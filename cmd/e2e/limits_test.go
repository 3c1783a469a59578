package e2e

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

const mebibyte = 1 << 20

// buildJSONString returns a string whose JSON encoding has this many bytes.
func buildJSONString(bytes int) string { return strings.Repeat("x", bytes-2) }

func buildNumberedNames(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, "-", i)
	}
	return names
}

func TestAPayloadMayBeOneMebibyteAndNoMore(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	a.Post(recordsPath(agent), M{"payload": buildJSONString(mebibyte + 1)}).ExpectProblem(problem.TooLarge, "payload")
	a.WriteRecord(agent, M{"payload": buildJSONString(mebibyte)}).ExpectFields(M{"seq": 1})
	b.OpenStream(slot.StreamPath).ExpectEvent(probe.Written).ExpectFields(M{"payload": buildJSONString(mebibyte)})
	b.Get(recordsPath(agent)).ExpectOK().ExpectFields(M{"records.0.payload": buildJSONString(mebibyte)})
}

func TestARequestMayBeSixteenMebibytesAndNoMore(t *testing.T) {
	// Not parallel: an entry this large would delay other tests' writes.
	nodes, agent := fixture.Start(t, 3).NewClients(), "scans"
	record := `{"agent_id":"scans","payload":"` + buildJSONString(mebibyte-100) + `"}`
	body := `{"records":[` + strings.Join(slices.Repeat(list(record), 16), ",") + `]}`
	body += strings.Repeat(" ", 16*mebibyte-len(body))

	nodes[0].Post(batchPath, body+" ").ExpectProblem(problem.TooLarge, "16")
	unsized := io.MultiReader(strings.NewReader(body + " "))
	nodes[0].Post(batchPath, unsized).ExpectProblem(problem.TooLarge, "16")
	// The agent's actor and the leader are each remote from two of the nodes.
	for i, c := range nodes {
		c.Post(batchPath, body).ExpectStatus(201).ExpectFields(M{"records.0.seq": 16*i + 1})
	}
	expectEqual(t, "records", len(nodes[1].ReadHistory(recordsPath(agent))), 48)
}

func TestABatchMayHoldTenThousandRecordsAndNoMore(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	batch := slices.Repeat([]M{{"agent_id": newName("grains"), "payload": 0}}, 10_001)
	a.Post(batchPath, M{"records": batch}).ExpectProblem(problem.LimitExceeded, "10000")
	last(a.WriteBatch(batch[1:]...)).ExpectFields(M{"seq": 10_000})
}

func TestAPayloadMayBe128LevelsDeepAndNoMore(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent := newName("onion")
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, route := range []struct{ path, body string }{
		{recordsPath(agent), `{"payload":%s}`},
		{batchPath, `{"records":[{"agent_id":"` + agent + `","payload":%s}]}`},
	} {
		a.Post(route.path, fmt.Sprintf(route.body, nested(128))).ExpectStatus(201)
		a.Post(route.path, fmt.Sprintf(route.body, nested(129))).ExpectProblem(problem.LimitExceeded, "128")
		a.Post(route.path, fmt.Sprintf(route.body, nested(200_000))).ExpectStatus(400)
	}
	a.Get(agentPath(agent)).ExpectFields(M{"seq": 2})
}

func TestALabelMayBe256BytesAndNoMore(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	for _, c := range []struct {
		path, field string
		body        M
	}{
		{recordsPath(agent), "key", M{"payload": 1}},
		{recordsPath(agent), "type", M{"payload": 1}},
		{recordsPath(agent), "idempotency_key", M{"payload": 1}},
		{"/v1/publications", "name", M{"agents": list(agent)}},
		{pub.SlotsPath, "name", M{}},
		{pub.SlotsPath, "party", M{"name": "n"}},
		{"/v1/keys", "name", M{}},
		{"/v1/keys", "party", M{"name": "n"}},
		{"/v1/sessions", "party", M{}},
	} {
		// Each character has two bytes, so a limit on characters would accept both values.
		longest := newName("xy") + strings.Repeat("é", 124)
		c.body[c.field] = longest + "x"
		a.Post(c.path, c.body).ExpectProblem(problem.LimitExceeded, c.field, "256")
		c.body[c.field] = longest
		a.Post(c.path, c.body).ExpectStatus(201)
	}
	a.WithHeader(idempotencyKey, strings.Repeat("k", 257)).Post(recordsPath(agent), M{"payload": 1}).ExpectProblem(problem.LimitExceeded, "256")
	a.Post(recordsPath(agent), M{"payload": 1, "audience": list(strings.Repeat("p", 257))}).ExpectProblem(problem.LimitExceeded, "256")
	a.Get(agentPath(agent)).ExpectFields(M{"seq": 3})
}

func TestAnAudienceMayHold256PartiesAndNoMore(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, parties := newName("memo"), buildNumberedNames("guest", 257)
	a.Post(recordsPath(agent), M{"payload": 1, "audience": parties}).ExpectProblem(problem.LimitExceeded, "audience", "256")
	r := a.WriteRecord(agent, M{"audience": parties[:256]}).ExpectFields(M{"seq": 1})
	b.WithToken(a.CreateKey(M{"read": list(agent), "party": parties[255]}).Token).Get(probe.RecordPath(r)).ExpectOK()
}

func TestAPublicationMayCoverTenThousandAgentsAndNoMore(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agents := buildNumberedNames(newName("sensor"), 10_001)
	a.Post("/v1/publications", M{"name": newName("all"), "agents": agents}).ExpectProblem(problem.LimitExceeded, "agents", "10000")
	pub := a.CreatePublication(agents[:10_000]...)
	a.Patch(pub.Path, M{"agents": agents}).ExpectProblem(problem.LimitExceeded, "agents", "10000")
	a.WriteRecord(agents[10_000])
	covered := a.WriteRecord(agents[9_999])
	expectSameRecords(t, b.ReadHistory(pub.RecordsPath), covered)
	a.Delete(pub.Path).ExpectStatus(204)
}

func TestASelectionLimitsAreEnforced(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	_, pub, _ := createFeed(a)
	for limit, selection := range map[int]func(n int) M{
		1000:     func(n int) M { return M{"keys": buildNumberedNames("k", n)} },
		64 << 10: func(n int) M { return M{"where": M{"v": buildJSONString(n)}} },
		16: func(n int) M {
			where := M{}
			for _, path := range buildNumberedNames("p", n) {
				where[path] = 1
			}
			return M{"where": where}
		},
	} {
		a.CreateSlot(pub, M{"select": selection(limit)})
		a.Post(pub.SlotsPath, M{"name": "greedy", "select": selection(limit + 1)}).ExpectProblem(problem.LimitExceeded, fmt.Sprint(limit))
	}
}

func TestAnAgentsNameIsValidatedForAlphabetAndLength(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	longest := newName("9Zz._:") + strings.Repeat("a", 116)
	a.WriteRecord(longest).ExpectFields(M{"agent_id": longest})
	for _, agent := range list(longest+"a", "-dash", "_under", "a%20b", "a%2Fb", "caf%C3%A9", "a*", "a%0Ab") {
		a.Post(recordsPath(agent), M{"payload": 1}).ExpectProblem(problem.InvalidValue, "agent")
		a.Post("/v1/publications", M{"name": newName("pub"), "agents": list(strings.Replace(agent, "*", "?", 1))}).ExpectProblem(problem.InvalidValue, "agent")
	}
	a.Get(changesPathFor("a*")).ExpectProblem(problem.InvalidValue, "agent")
}

func TestANodeAtItsStreamLimitRejectsMoreAndStillAcceptsWrites(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Configure: func(_ int, n *localcluster.Node) {
		n.Wrap = list("sh", "-c", `ulimit -n 200 && exec "$@"`, "sh")
	}})
	c := cluster.NewFirstClient()
	agent, _, slot := createFeed(c)
	path := addQuery(agentStreamPath(agent), "after_seq", 0)
	open := []*probe.Stream{c.OpenStream(slot.StreamPath)}
	for s, err := c.TryOpenStream(path); err == nil; s, err = c.TryOpenStream(path) {
		open = append(open, s)
	}
	c.Get(path).ExpectProblem(problem.Overloaded, fmt.Sprint(len(open)))
	browser, err := c.WithHeader("Accept", "text/event-stream").TryOpenUnread(slot.StreamPath)
	requireNoError(t, err)
	browser.ExpectClosed("unavailable").ExpectFields(M{"retry": true})

	written := c.WriteRecord(agent)
	for _, s := range open {
		s.ExpectRecords(written)
	}
	last(open).Close()
	clustertest.WaitUntil(t, "capacity for a stream", func() bool {
		_, err := c.TryOpenStream(path)
		return err == nil
	})
}
