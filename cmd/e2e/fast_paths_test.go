package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestTheBatchFormatHasEveryFieldOfTheDefaultFormat(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	writeMixedRecords := func() {
		a.WriteRecords(agent, 700)
		a.WriteRecord(agent, M{"key": "a\"]\u2028,", "payload": json.RawMessage(`{"n":1.50,"text":"é]\n"}`)})
		a.WriteRecord(agent, M{"type": "large", "payload": strings.Repeat("x", 300_000)})
		a.WriteRecord(agent, M{"audience": list("bob"), "payload": nil})
		a.Delete(probe.RecordPath(a.WriteRecord(agent, M{"audience": list("alice", "bob"), "key": "k", "type": "t"}))).ExpectOK()
	}
	alice := b.WithToken(a.CreateKey(M{"watch": list(pub.ID), "party": "alice"}).Token)
	path := addQuery(pub.StreamPath, "after_hlc", 0)
	writeMixedRecords()
	// Several streams of each view share the events of the live records.
	var checks []func()
	for _, view := range []struct {
		client      probe.Client
		path        string
		recordCount int
	}{{b, path, 705}, {alice, path, 704}, {b, addQuery(path, "select", M{"keys": list("k")}), 2}, {b, path, 705}, {alice, path, 704}} {
		plain, batched := view.client.OpenStream(view.path), view.client.OpenStream(addQuery(view.path, "format", "batch"))
		batched.Ready.ExpectFields(M{"publication_id": pub.ID})
		checks = append(checks, func() {
			actual := batched.ReadBatchedRecords(view.recordCount)
			for i, expected := range plain.ReadRecords(view.recordCount) {
				for _, name := range list("cursor", "seq", "agent_id", "record_id", "content_hash", "key", "type", "flags", "audience", "deletes", "payload") {
					if actual[i].Get(name).Raw != expected.Get(name).Raw {
						t.Fatalf("%s differs: %v, expected %v", name, actual[i], expected)
					}
				}
			}
		})
	}
	for range 2 {
		for _, check := range checks {
			check()
		}
		writeMixedRecords()
	}
	b.Get(addQuery(path, "format", "rows")).ExpectProblem(problem.InvalidValue, "format")
}

func TestEachRecordOfANonAtomicBatchHasItsOwnOutcome(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, _, _ := createFeed(a)
	writer := b.WithToken(a.CreateKey(M{"write": list(agent)}).Token)
	first := a.WriteRecord(agent, M{"payload": 1, "idempotency_key": "one"})
	response := writer.Post("/v1/records?atomic=false", M{"records": []M{
		{"agent_id": agent, "payload": 2},
		{"agent_id": agent, "payload": 1, "idempotency_key": "one"},
		{"agent_id": agent, "payload": 3, "idempotency_key": "one"},
		{"agent_id": agent, "payload": 4, "expect_seq": 0},
		{"agent_id": agent + "-other", "payload": 5},
		{"agent_id": agent, "payload": 6, "key": strings.Repeat("k", 300)},
		{"agent_id": agent},
		{"agent_id": agent, "payload": 7, "expect_seq": 2},
	}}).ExpectOK()
	response.ExpectFields(M{
		"records.#": 8, "records.0.seq": 2, "records.0.duplicate": probe.Absent, "records.1.record_id": first.Str("record_id"), "records.1.duplicate": true,
		"records.2.error.code": problem.IdempotencyConflict, "records.3.error.code": problem.SeqMismatch, "records.3.error.seq": 2,
		"records.4.error.code": problem.Forbidden, "records.5.error.code": problem.LimitExceeded, "records.6.error.code": problem.InvalidValue, "records.7.seq": 3,
	})
	a.Get(recordsPath(agent)).ExpectFields(M{"records.#.payload": []int{1, 2, 7}})
	writer.WithHeader("Idempotency-Key", "k").Post("/v1/records?atomic=false", M{"records": []M{{"agent_id": agent, "payload": 1}}}).ExpectStatus(http.StatusBadRequest)
}

func TestConsistentReadsWriteNothing(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	cluster.WaitForMembers(cluster.Nodes)
	c := cluster.NewFirstClient()
	const rounds = 50
	before := c.GetMetrics()["plait_raft_applied_index"]
	for i := range rounds {
		c.WriteRecord("orders")
		for _, n := range cluster.Nodes {
			cluster.NewClient(n).Get("/v1/agents/orders").ExpectFields(M{"seq": i + 1})
		}
	}
	// The cluster may still be committing its members' limits.
	if entries := c.GetMetrics()["plait_raft_applied_index"] - before; entries > rounds+10 {
		t.Errorf("%d writes and %d reads added %v entries", rounds, 3*rounds, entries)
	}
}
