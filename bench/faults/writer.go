//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxCursorSkew is how far a cursor may be ahead of real time. A server uses its own clock up to 1 s from the median.
	maxCursorSkew = 1500 * time.Millisecond
	// resentWriteCount is the number of trimmed writes that are resent to each member at the end of a run.
	resentWriteCount = 10
)

var (
	agents = []string{"orders", "payments", "stock", "mail"}
	// An empty party means that the record has no audience.
	parties = []string{"", "", "alice", "bob"}
)

// write is one append request and the outcome of all its attempts. Each of its payloads contains its id.
type write struct {
	id                int
	records           []recordInput
	hasIdempotencyKey bool
	// isNonAtomic sends atomic=false. No record has a reason to fail, so the same checks apply.
	isNonAtomic bool
	// isIndeterminate is set once an attempt has had an unknown outcome.
	isIndeterminate bool
	// receipts is nil until the write is acknowledged.
	receipts []receipt
}

type recordInput struct {
	Agent          string            `json:"agent_id,omitempty"`
	IdempotencyKey string            `json:"idempotency_key,omitempty"`
	Key            string            `json:"key,omitempty"`
	Headers        map[string]string `json:"headers,omitempty"`
	Audience       []string          `json:"audience,omitempty"`
	ExpectedSeq    *uint64           `json:"expect_seq,omitempty"`
	Payload        json.RawMessage   `json:"payload"`
}

// writer sends every write of a run, and records the outcomes for comparison with the log.
type writer struct {
	report *reporter
	client *client
	// maxAckedCursor is the highest cursor in any receipt.
	maxAckedCursor atomic.Uint64

	mu     sync.Mutex
	writes []*write
}

// newWrite returns a write whose records have random agents and audiences.
func (wr *writer) newWrite(recordCount, paddingBytes int) *write {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	w := &write{id: len(wr.writes)}
	for index := range recordCount {
		input, party := recordInput{Agent: pickRandom(agents)}, pickRandom(parties)
		// Most keys are rare, so that their last record lies in an old segment.
		if rand.IntN(4) != 0 {
			input.Key, input.Headers = fmt.Sprint("key-", rand.IntN(1+rand.IntN(200))), map[string]string{"write": fmt.Sprint(w.id)}
		}
		if party != "" {
			input.Audience = []string{party}
		}
		input.Payload = fmt.Appendf(nil, `{"write":%d,"part":%d,"for":%q,"pad":%q}`, w.id, index, party, strings.Repeat("x", paddingBytes))
		w.records = append(w.records, input)
	}
	wr.writes = append(wr.writes, w)
	return w
}

// newWriteTo returns a write with one record for each of agentNames.
func (wr *writer) newWriteTo(agentNames ...string) *write {
	w := wr.newWrite(len(agentNames), 0)
	for index, agent := range agentNames {
		w.records[index].Agent = agent
	}
	return w
}

// sendWrite makes one attempt, records its outcome, and checks its receipts.
func (wr *writer) sendWrite(n *node, w *write) response {
	path, body, headers := "/v1/records", any(object{"records": w.records}), []string{}
	if input := w.records[0]; w.isNonAtomic {
		path += "?atomic=false"
	} else if len(w.records) == 1 {
		path, input.Agent = "/v1/agents/"+input.Agent+"/records", ""
		body = input
	}
	if w.hasIdempotencyKey && !w.isNonAtomic {
		headers = []string{"Idempotency-Key", fmt.Sprint("write-", w.id)}
	}
	previousCursor := wr.maxAckedCursor.Load()
	resp := wr.client.send(n, http.MethodPost, path, body, headers...)
	wr.client.checkResponse("write", resp, "seq_mismatch")
	if !resp.isSuccess() {
		// net/http retries a request that has an idempotency key, so even a rejection may follow a committed attempt.
		w.isIndeterminate = w.isIndeterminate || !resp.isRejected() || w.hasIdempotencyKey
		return resp
	}
	var receipts []receipt
	for _, value := range resp.Get("records").Array() {
		receipts = append(receipts, parseReceipt(value))
	}
	if receipts == nil {
		receipts = []receipt{parseReceipt(resp.Result)}
	}
	switch cursor := receipts[0].cursor; {
	case w.receipts != nil && !slices.Equal(w.receipts, receipts):
		wr.report.fail(deduplication, "write %d received the receipts %v, then %v for the same idempotency key", w.id, w.receipts, receipts)
	case !w.hasIdempotencyKey && cursor <= previousCursor:
		wr.report.fail(cursorMonotonicity, "write %d received cursor %d after cursor %d was acknowledged", w.id, cursor, previousCursor)
	case getCursorAge(cursor) < -maxCursorSkew:
		wr.report.fail(skewTolerance, "write %d received a cursor %v ahead of real time", w.id, -getCursorAge(cursor))
	}
	w.receipts = receipts
	storeMax(&wr.maxAckedCursor, receipts[len(receipts)-1].cursor)
	return resp
}

func getCursorAge(cursor uint64) time.Duration { return time.Since(time.UnixMicro(int64(cursor))) }

func (wr *writer) sendRecord(n *node) response { return wr.sendWrite(n, wr.newWrite(1, 0)) }

// sendLargeBatch writes about enough bytes to trigger a snapshot.
func (wr *writer) sendLargeBatch(n *node) { wr.sendWrite(n, wr.newWrite(16, 4<<10)) }

// sendRandomWrite sends a record or a batch. With an idempotency key, it retries
// until the write is acknowledged or ctx is canceled, and sometimes sends a duplicate.
func (wr *writer) sendRandomWrite(ctx context.Context, n *node, retryDelay time.Duration) {
	w := wr.newWrite(pickRandom([]int{1, 1, 1, 2, 5}), rand.IntN(200))
	w.hasIdempotencyKey, w.isNonAtomic = rand.IntN(2) == 0, rand.IntN(4) == 0
	for i := 0; i < len(w.records) && w.hasIdempotencyKey && w.isNonAtomic; i++ {
		w.records[i].IdempotencyKey = fmt.Sprint("write-", w.id, "-", i)
	}
	for !wr.sendWrite(n, w).isSuccess() && w.hasIdempotencyKey && sleep(ctx, retryDelay) {
		n = anyMember
	}
	if w.hasIdempotencyKey && rand.IntN(8) == 0 {
		wr.sendWrite(anyMember, w)
	}
}

// sendUntilAcknowledged retries a write on any member, with an idempotency key.
func (wr *writer) sendUntilAcknowledged(w *write) {
	w.hasIdempotencyKey = true
	wr.report.waitUntil(availability, fmt.Sprint("the acknowledgement of write ", w.id), func() bool { return wr.sendWrite(anyMember, w).isSuccess() })
}

// resendTrimmedWrites requires the original receipts for idempotent writes whose records have been trimmed.
func (wr *writer) resendTrimmedWrites(members []*node) {
	for _, n := range members {
		trimmedCursor := wr.client.getWithRetry(n, clusterPath).Get("earliest").Uint()
		candidates := slices.DeleteFunc(slices.Clone(wr.writes), func(w *write) bool {
			return !w.hasIdempotencyKey || w.receipts == nil || w.receipts[0].cursor > trimmedCursor
		})
		for range min(resentWriteCount, len(candidates)) {
			wr.sendWrite(n, pickRandom(candidates))
		}
	}
}

// checkWrites compares the outcome of each write with the log. No write may be in progress.
func (wr *writer) checkWrites(log []record) {
	indexesByWrite := map[int][]int{}
	for index, rec := range log {
		indexesByWrite[rec.writeID] = append(indexesByWrite[rec.writeID], index)
	}
	for _, w := range wr.writes {
		wr.checkWrite(w, log, indexesByWrite[w.id])
		delete(indexesByWrite, w.id)
		wr.report.updateResult(func(total *result) {
			switch {
			case w.receipts != nil:
				total.AcknowledgedWrites++
			case w.isIndeterminate:
				total.IndeterminateWrites++
			default:
				total.RejectedWrites++
			}
		})
	}
	for _, indexes := range indexesByWrite {
		wr.report.fail(noPhantomWrites, "no client wrote %+v", log[indexes[0]])
	}
}

// checkWrite checks w against its records, which are at these indexes of log.
func (wr *writer) checkWrite(w *write, log []record, indexes []int) {
	switch storedCount := len(indexes); {
	case storedCount == 0 && w.receipts != nil:
		wr.report.fail(durability, "write %d, acknowledged with %v, is not in the log", w.id, w.receipts)
	case storedCount == 0:
	case w.receipts == nil && !w.isIndeterminate:
		wr.report.fail(noPhantomWrites, "write %d was rejected, but is stored at %v", w.id, log[indexes[0]].receipt)
	case storedCount > len(w.records):
		wr.report.fail(deduplication, "write %d has %d records, but %d are stored", w.id, len(w.records), storedCount)
	case storedCount < len(w.records) || indexes[storedCount-1]-indexes[0] != storedCount-1:
		wr.report.fail(batchAtomicity, "write %d has %d records, but is stored at log indexes %v", w.id, len(w.records), indexes)
	default:
		for i, input := range w.records {
			rec := log[indexes[i]]
			if rec.agent != input.Agent || rec.key != input.Key || rec.header != input.Headers["write"] || rec.payloadChecksum != crc32.ChecksumIEEE(input.Payload) || w.receipts != nil && rec.receipt != w.receipts[i] {
				wr.report.fail(durability, "record %d of write %d, acknowledged with %v, is stored as %+v", i, w.id, w.receipts, rec)
			}
		}
	}
}
