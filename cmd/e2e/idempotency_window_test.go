package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestTwoKeysMayUseOneIdempotencyKeyForBatchesOfDifferentAgents(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	sharedKey := newName("import")
	for range 2 {
		agent := newName("invoice")
		writer := b.WithToken(a.CreateKey(M{"write": list(agent)}).Token).WithHeader(idempotencyKey, sharedKey)
		batch := M{"records": []M{{"agent_id": agent, "payload": 1}, {"agent_id": agent, "payload": 2}}}
		first := writer.Post(batchPath, batch).ExpectStatus(201)
		expectEqual(t, "the repeated batch's receipts", writer.Post(batchPath, batch).ExpectOK().Raw, first.Raw)
		writer.Post(batchPath, M{"records": []M{{"agent_id": agent, "payload": 3}}}).ExpectProblem(problem.IdempotencyConflict)

		// A retry after key rotation is still a repeat.
		rotated := writer.WithToken(a.CreateKey(M{"write": list(agent)}).Token)
		expectEqual(t, "the receipts after key rotation", rotated.Post(batchPath, batch).ExpectOK().Raw, first.Raw)
		a.Get(agentPath(agent)).ExpectFields(M{"seq": 2})
	}
}

// writeKeyedBatch writes recordCount records whose idempotency keys are prefix-0, prefix-1 and so on.
func writeKeyedBatch(c probe.Client, agent, prefix string, recordCount int) {
	c.T.Helper()
	batch := make([]string, recordCount)
	for i := range batch {
		batch[i] = fmt.Sprintf(`{"agent_id":%q,"payload":1,"idempotency_key":"%s-%d"}`, agent, prefix, i)
	}
	c.WithoutValidation().Post(batchPath, `{"records":[`+strings.Join(batch, ",")+`]}`).ExpectStatus(201)
}

func TestAMillionKeyedRecordsDoNotShortenAnotherWritersIdempotencyWindow(t *testing.T) {
	if testing.Short() || clustertest.IsRaceEnabled() {
		t.Skip("writes 1,000,000 records and waits for them to be 30 s old")
	}
	const (
		tableCapacity = 1_000_000
		batchSize     = 10_000
		minimumAge    = 30 * time.Second
		evictedAge    = "plait_idempotency_evicted_age_seconds"
	)
	root := startSingleNode(t)
	writeRights := M{"write": list("*")}
	outbox, bulk := root.WithToken(root.CreateKey(writeRights).Token), root.WithToken(root.CreateKey(writeRights).Token)
	newBody := func(key string) M { return M{"payload": 1, "idempotency_key": key} }

	outboxReceipt, smallAgentReceipt := outbox.WriteRecord("outbox", newBody("outbox-1")), bulk.WriteRecord("audit", newBody("audit-1"))
	outbox.WriteRecord("outbox", newBody("auto:retry-1"))
	// The outbox key holds more than any one session of the bulk key, whose sessions must be counted together.
	writeKeyedBatch(outbox, "outbox", "backlog", batchSize)
	metrics := root.GetMetrics()
	expectEqual(t, "plait_idempotency_keys", metrics["plait_idempotency_keys"], batchSize+3)
	if age, exists := metrics[evictedAge]; exists {
		t.Fatalf("%s is %v before any eviction", evictedAge, age)
	}
	for i := range tableCapacity / batchSize {
		writeKeyedBatch(bulk.WithToken(bulk.CreateSession(writeRights).Token), "telemetry", fmt.Sprint("batch", i), batchSize)
	}

	evictableAtMs := root.WriteRecord("clock").Int("timestamp_ms") + minimumAge.Milliseconds()
	clustertest.WaitUntil(t, "every idempotency key to be 30 s old", func() bool {
		return root.WithoutValidation().WriteRecord("clock").Int("timestamp_ms") > evictableAtMs
	})
	clustertest.WaitUntil(t, "eviction down to the table's capacity", func() bool {
		// Each write evicts in proportion to its size.
		root.WithoutValidation().WriteRecords("clock", 1000)
		return root.GetMetrics()["plait_idempotency_keys"] <= tableCapacity
	})
	if age := root.GetMetrics()[evictedAge]; age < minimumAge.Seconds() {
		t.Errorf("%s is %v, expected at least %v", evictedAge, age, minimumAge.Seconds())
	}

	expectEqual(t, "the other API key's receipt", outbox.Post(recordsPath("outbox"), newBody("outbox-1")).ExpectOK().Raw, outboxReceipt.Raw)
	expectEqual(t, "the smaller agent's receipt", bulk.Post(recordsPath("audit"), newBody("audit-1")).ExpectOK().Raw, smallAgentReceipt.Raw)
	bulk.Post(recordsPath("telemetry"), newBody("batch99-0")).ExpectOK()
	bulk.Post(recordsPath("telemetry"), newBody("batch0-0")).ExpectStatus(201)
	outbox.Post(recordsPath("outbox"), newBody("auto:retry-1")).ExpectStatus(201)
}
