package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

const idempotencyKey = "Idempotency-Key"

func TestARepeatGetsTheFirstReceiptByFieldOrHeaderOnAnyNode(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("invoice")
	first := a.WriteRecord(agent, M{"payload": M{"n": 1}, "idempotency_key": "k"})
	a.WriteRecord(agent)
	expectEqual(t, "by field", b.Post(recordsPath(agent), `{ "idempotency_key": "k", "payload": { "n": 1 } }`).ExpectOK().Raw, first.Raw)
	expectEqual(t, "by header", c.WithHeader(idempotencyKey, "k").Post(recordsPath(agent), M{"payload": M{"n": 1}}).ExpectOK().Raw, first.Raw)
	a.Get(agentPath(agent)).ExpectFields(M{"seq": 2})
}

func TestAnotherBodyUnderOneKeyIsAConflict(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("invoice")
	a.WithHeader(idempotencyKey, "k").WriteRecord(agent, M{"payload": 1})
	for _, body := range []M{{"payload": 2}, {"payload": 1, "key": "x"}, {"payload": 1, "type": "x"}, {"payload": 1, "audience": list("x")}} {
		b.WithHeader(idempotencyKey, "k").Post(recordsPath(agent), body).ExpectProblem(problem.IdempotencyConflict)
	}
	a.Get(agentPath(agent)).ExpectFields(M{"seq": 1})
}

func TestAnIdempotencyKeyIsScopedByPartyAndAgent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, body := newName("invoice"), M{"payload": 1, "idempotency_key": "k"}
	writer := func(party string) probe.Client {
		return b.WithToken(a.CreateKey(M{"write": list("invoice-*"), "party": party, "any_audience": true}).Token)
	}
	first := writer("oak").WriteRecord(agent, body)
	writer("elm").WriteRecord(agent, body).ExpectFields(M{"seq": 2})
	writer("oak").WriteRecord(newName("invoice"), body).ExpectFields(M{"seq": 1})
	expectEqual(t, "another key of the same party", writer("oak").Post(recordsPath(agent), body).ExpectOK().Raw, first.Raw)
}

func TestARepeatIsRecognisedBeforeExpectSeqIsChecked(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, body := newName("invoice"), M{"payload": 1, "idempotency_key": "k", "expect_seq": 0}
	first := a.WriteRecord(agent, body)
	expectEqual(t, "the repeat", b.Post(recordsPath(agent), body).ExpectOK().Raw, first.Raw)
}

func TestARejectedWriteDoesNotConsumeItsKey(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("invoice")
	a.Post(recordsPath(agent), M{"payload": 1, "idempotency_key": "k", "expect_seq": 5}).ExpectProblem(problem.SeqMismatch)
	b.WriteRecord(agent, M{"payload": 2, "idempotency_key": "k"}).ExpectFields(M{"seq": 1})
}

func TestRepeatsThatRaceMakeOneRecord(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, statuses, receipts := newName("invoice"), make([]int, 30), make([]string, 30)
	runConcurrently(t, 30, func(i int) error {
		r, err := []probe.Client{a, b, c}[i%3].TryRequest(http.MethodPost, recordsPath(agent), M{"payload": 1, "idempotency_key": "k"})
		statuses[i], receipts[i] = r.Status, r.Raw
		return err
	})
	slices.Sort(statuses)
	expectEqual(t, "statuses", statuses, append(slices.Repeat([]int{200}, 29), 201))
	expectEqual(t, "different receipts", len(slices.Compact(receipts)), 1)
	a.Get(agentPath(agent)).ExpectFields(M{"seq": 1})
}

func TestOneKeyCoversAWholeBatch(t *testing.T) {
	a, b, c := useSharedCluster(t)
	x, y, key := newName("from"), newName("to"), newName("transfer")
	batch := []M{{"agent_id": x, "payload": -5}, {"agent_id": y, "payload": 5}, {"agent_id": x, "payload": 0}}
	first := a.WithHeader(idempotencyKey, key).Post(batchPath, M{"records": batch}).ExpectStatus(201)
	a.WriteRecord(x)
	expectEqual(t, "the repeat", b.WithHeader(idempotencyKey, key).Post(batchPath, M{"records": batch}).ExpectOK().Raw, first.Raw)
	c.WithHeader(idempotencyKey, key).Post(batchPath, M{"records": batch[1:]}).ExpectProblem(problem.IdempotencyConflict)
	a.Get(agentPath(x)).ExpectFields(M{"seq": 3})

	outsider := a.CreateKey(M{"write": list(x, y), "party": "elm", "any_audience": true})
	c.WithToken(outsider.Token).WithHeader(idempotencyKey, key).Post(batchPath, M{"records": batch}).ExpectStatus(201)
}

func TestRecordsOfABatchMayEachCarryAKey(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("meter")
	reading := func(n int) M { return M{"agent_id": agent, "payload": n, "idempotency_key": fmt.Sprint("reading-", n)} }
	first := a.WriteBatch(reading(1), reading(2))
	expectSameRecords(t, b.Post(batchPath, M{"records": []M{reading(1), reading(2)}}).ExpectOK().List("records"), first...)

	// A producer may regroup what it resends.
	regrouped := b.WriteBatch(reading(2), reading(3))
	expectSameRecords(t, regrouped[:1], first[1])
	changed := reading(1)
	changed["payload"] = "other"
	a.Post(batchPath, M{"records": []M{reading(4), changed}}).ExpectProblem(problem.IdempotencyConflict).ExpectFields(M{"index": 1})
	expectEqual(t, "payloads", probe.CollectInts(a.ReadHistory(recordsPath(agent)), "payload"), []int64{1, 2, 3})
}
