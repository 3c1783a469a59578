package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestSeqsHaveNoGapsAndCursorsIncreaseAcrossAgentsAndNodes(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agents, before := list(newName("tide"), newName("wind")), int64(1e14)
	for i := range 30 {
		r := []probe.Client{a, b, c}[i%3].WriteRecord(agents[i%2])
		r.ExpectFields(M{"agent_id": agents[i%2], "seq": i/2 + 1, "flags": 0, "timestamp_ms": r.Cursor() / 1000})
		if r.Cursor() <= before {
			t.Fatalf("%v does not come after cursor %d", r, before)
		}
		before = r.Cursor()
	}
}

func TestAReadOnAnyNodeSeesEveryAcknowledgedWrite(t *testing.T) {
	a, b, c := useSharedCluster(t)
	nodes := []probe.Client{a, b, c}
	agent, pub, slot := createFeed(a, M{"ack": "explicit"})
	for i := range 60 {
		writer, reader := nodes[i%3], nodes[(i+1+i/3%2)%3]
		r := writer.WriteRecord(agent)
		switch i % 4 {
		case 0:
			reader.Get(probe.RecordPath(r)).ExpectOK()
		case 1:
			reader.Get(agentPath(agent)).ExpectOK().ExpectFields(M{"agent_id": agent, "seq": i + 1, "cursor": r.Cursor()})
		case 2:
			expectSameRecords(t, reader.Get(slot.RecordsPath).ExpectOK().List("records"), r)
		case 3:
			reader.Get(pub.Path).ExpectOK().ExpectFields(M{"event_count": i + 1})
		}
		writer.AckSlot(slot, r.Cursor())
		reader.Get(slot.Path).ExpectOK().ExpectFields(M{"acked_hlc": r.Cursor()})
	}
}

func TestARecordIsReturnedWithItsLabelsAndItsPayloadLast(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("kiln")
	labels := M{"key": "batch \"7\"\n", "type": "kiln.fired <é>", "audience": list("potters")}
	labelled, bare := a.WriteRecord(agent, labels), a.WriteRecord(agent)
	readResults := [][]Doc{
		{b.Get(probe.RecordPath(labelled)).ExpectOK().Doc, b.Get(probe.RecordPath(bare)).ExpectOK().Doc},
		c.ReadHistory(recordsPath(agent)),
		c.OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0)).ReadRecords(2),
	}
	for _, actual := range readResults {
		expectSameRecords(t, actual, labelled, bare)
		actual[0].ExpectFields(labels)
		actual[1].ExpectFields(M{"key": probe.Absent, "type": probe.Absent, "audience": probe.Absent, "deletes": probe.Absent})
		if !strings.HasSuffix(strings.TrimSpace(actual[0].Raw), `,"payload":{"ok":true}}`) {
			t.Fatalf("the payload is not last in %v", actual[0])
		}
	}
}

func TestTheContentHashCoversTheIDAndTheStoredPayload(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent := newName("twins")
	var hashes []string
	for range 2 {
		r := a.Post(recordsPath(agent), `{"payload": { "same" : [1, 2] }}`).ExpectStatus(201)
		r.ExpectFields(M{"content_hash": fmt.Sprintf("%x", sha256.Sum256([]byte(r.Str("record_id")+`{"same":[1,2]}`)))})
		hashes = append(hashes, r.Str("content_hash"))
	}
	if hashes[0] == hashes[1] {
		t.Fatal("two records with equal payloads have the same content_hash")
	}
}

func TestARecordIsFoundOnlyByItsOwnIDUnderItsOwnAgent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, other := newName("shelf"), newName("shelf")
	id := a.WriteRecord(agent).Str("record_id")
	a.WriteRecord(other)
	for _, path := range list(
		recordsPath(other)+"/"+id,
		recordsPath(agent)+"/"+id[:24]+"000000000000",
		recordsPath(agent)+"/ffffffff-ffff-7fff-bfff-ffffffffffff",
	) {
		b.Get(path).ExpectProblem(problem.NotFound)
		b.Delete(path).ExpectProblem(problem.NotFound)
	}
	b.Get(agentPath(newName("nobody"))).ExpectProblem(problem.NotFound)
}

func TestExpectSeqWritesOnlyAtThatPointOfTheStrand(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("account")
	a.Post(recordsPath(agent), M{"payload": 1, "expect_seq": 1}).ExpectProblem(problem.SeqMismatch).ExpectFields(M{"seq": 0})
	b.WriteRecord(agent, M{"expect_seq": 0}).ExpectFields(M{"seq": 1})
	c.Post(recordsPath(agent), M{"payload": 1, "expect_seq": 0}).ExpectProblem(problem.SeqMismatch).ExpectFields(M{"seq": 1})
	a.WriteRecord(agent, M{"expect_seq": 1}).ExpectFields(M{"seq": 2})
}

func TestOfManyWritersThatExpectOneSeqExactlyOneWins(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("auction")
	var winners atomic.Int64
	runConcurrently(t, 30, func(i int) error {
		r, err := []probe.Client{a, b, c}[i%3].TryRequest(http.MethodPost, recordsPath(agent), M{"payload": i, "expect_seq": 0})
		if r.Status == http.StatusCreated {
			winners.Add(1)
		} else if !r.Matches(M{"code": problem.SeqMismatch, "seq": 1}) {
			return fmt.Errorf("got %v, error %w", r, err)
		}
		return nil
	})
	expectEqual(t, "winners", winners.Load(), 1)
	a.Get(agentPath(agent)).ExpectFields(M{"seq": 1})
}

func TestABatchIsAdjacentInTheOrderWhateverElseIsWritten(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agents := list(newName("debit"), newName("credit"), newName("audit"))
	const writers, rounds = 6, 10
	runConcurrently(t, writers, func(w int) error {
		for round := range rounds {
			var batch []M
			for i := range agents {
				batch = append(batch, M{"agent_id": agents[(w+i)%3], "payload": []int{w*rounds + round, i}})
			}
			if _, err := tryWrite([]probe.Client{a, b, c}[w%3], batchPath, M{"records": batch}); err != nil {
				return err
			}
		}
		return nil
	})
	all := b.ReadHistory(a.CreatePublication(agents...).RecordsPath)
	expectEqual(t, "records", len(all), writers*rounds*3)
	for batch := range slices.Chunk(all, 3) {
		for i, r := range batch {
			r.ExpectFields(M{"payload": []int64{batch[0].Int("payload.0"), int64(i)}})
		}
	}
}

func TestARejectedBatchNamesTheRecordAndStoresNothing(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	first, second := newName("stock"), newName("stock")
	for _, bad := range []struct {
		record M
		code   problem.Code
	}{
		{M{"agent_id": second, "payload": 1, "expect_seq": 0}, problem.SeqMismatch},
		{M{"agent_id": second}, problem.InvalidValue},
		{M{"payload": 1}, problem.InvalidValue},
		{M{"agent_id": "no spaces", "payload": 1}, problem.InvalidValue},
		{M{"agent_id": second, "payload": 1, "audience": []string{}}, problem.InvalidValue},
		{M{"agent_id": second, "payload": 1, "kind": "x"}, problem.UnknownField},
		{M{"agent_id": second, "payload": strings.Repeat("x", 1<<20)}, problem.TooLarge},
	} {
		batch := []M{{"agent_id": first, "payload": 1}, {"agent_id": second, "payload": 1}, bad.record}
		a.Post(batchPath, M{"records": batch}).ExpectProblem(bad.code).ExpectFields(M{"index": 2})
	}
	a.Post(batchPath, `{"records":[]}`).ExpectProblem(problem.InvalidValue, "records")
	b.Get(agentPath(first)).ExpectProblem(problem.NotFound)
	b.Get(agentPath(second)).ExpectProblem(problem.NotFound)
}

func TestExpectSeqInABatchCountsItsEarlierRecords(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	x, y := newName("left"), newName("right")
	receipts := a.WriteBatch(
		M{"agent_id": x, "payload": 1, "expect_seq": 0},
		M{"agent_id": y, "payload": 2, "expect_seq": 0},
		M{"agent_id": x, "payload": 3, "expect_seq": 1},
	)
	expectEqual(t, "seqs", probe.CollectInts(receipts, "seq"), []int64{1, 1, 2})
}

func TestATombstoneCarriesItsTargetsLabelsAndLeavesItInTheLog(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	labels := M{"key": "tag-4", "type": "tag.printed", "audience": list("printers")}
	target := a.WriteRecord(agent, labels)
	tombstone := b.Delete(probe.RecordPath(target)).ExpectOK().ExpectFields(M{"flags": 2, "seq": 2, "content_hash": target.Str("content_hash")})
	expectEqual(t, "a repeat's receipt", c.Delete(probe.RecordPath(target)).ExpectOK().Raw, tombstone.Raw)

	for _, actual := range [][]Doc{c.ReadHistory(recordsPath(agent)), b.OpenStream(slot.StreamPath).ReadRecords(2)} {
		expectSameRecords(t, actual, target, tombstone)
		actual[1].ExpectFields(labels).ExpectFields(M{"flags": 2, "payload": nil, "deletes": target.Str("record_id"), "content_hash": target.Str("content_hash")})
	}
	a.Delete(probe.RecordPath(tombstone)).ExpectProblem(problem.InvalidValue, "tombstone")
	a.Get(probe.RecordPath(target)).ExpectOK().ExpectFields(M{"flags": 0, "payload": M{"ok": true}})
}
