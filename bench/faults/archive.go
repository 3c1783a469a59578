//go:build linux

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// fullPublicationPath is the publication that covers every agent.
	fullPublicationPath = publicationsPath + "/everything"
	// auditsBeforeRelease is the number of audits that compare a record on every member before retention may trim it.
	auditsBeforeRelease = 3
)

// archive is the reference copy of the whole log, against which replicas and clients are checked.
// Its slot prevents retention from trimming records that have not been audited enough.
type archive struct {
	report *reporter
	client *client
	// startCursor precedes every record.
	startCursor uint64
	// forcedTrimCursor is the highest cursor through which a trim was forced, regardless of slots.
	forcedTrimCursor atomic.Uint64

	// mu serializes the faults of one round. No other goroutine changes the archive.
	mu      sync.Mutex
	records []record
	// lastSeqs is indexed by agent.
	lastSeqs map[string]uint64
	// releasedCursor is the upper bound of the slot's acknowledged cursor.
	releasedCursor uint64
	// auditCursors holds the last cursor of each audit.
	auditCursors []uint64
	// consumerPositions limit releasedCursor, because a consumer without a slot does not block retention itself.
	consumerPositions []*atomic.Uint64
}

func newArchive(report *reporter, client *client) *archive {
	client.createResource(publicationsPath, object{"name": "everything"})
	slot, _ := client.createSlot(fullPublicationPath, object{"name": "archive", "ack": "explicit"})
	start := slot.Get("cursor_hlc").Uint()
	return &archive{report: report, client: client, startCursor: start, releasedCursor: start, lastSeqs: map[string]uint64{}}
}

// retainAfter prevents the release of records after position, except by a forced trim.
func (a *archive) retainAfter(position *atomic.Uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.consumerPositions = append(a.consumerPositions, position)
}

// getRecords returns the archived records, which the caller must not modify.
func (a *archive) getRecords() []record {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.records
}

// fetchRecords is getRecords after archiving the rest of the log.
func (a *archive) fetchRecords() []record {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.extendLocked(anyMember)
	return a.records
}

// auditReplicas compares each member's log with the archive, and archives the new records.
func (a *archive) auditReplicas(members []*node) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, n := range members {
		a.extendLocked(n)
		// Reading one agent's history uses the segment indexes, which reading the whole log does not.
		agent := pickRandom(agents)
		expected := filterByAgent(a.getUnreleasedLocked(), agent)
		if diff := diffPrefix(expected, a.readHistory(n, "/v1/agents/"+agent, a.releasedCursor)); diff != "" {
			a.report.abort(replicaConsistency, "history of %s on %s: %s", agent, n.Name, diff)
		}
		a.auditCompactReadLocked(n)
	}
	if a.auditCursors = append(a.auditCursors, a.getLastCursorLocked()); len(a.auditCursors) > auditsBeforeRelease {
		a.releaseConsumedLocked(a.auditCursors[len(a.auditCursors)-1-auditsBeforeRelease])
	}
}

// releaseAllConsumed lets retention trim every archived record that all consumers have received.
func (a *archive) releaseAllConsumed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.releaseConsumedLocked(a.getLastCursorLocked())
}

// prepareForcedTrim archives and releases the whole log, and returns its last cursor.
func (a *archive) prepareForcedTrim() uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.extendLocked(anyMember)
	through := a.getLastCursorLocked()
	a.forcedTrimCursor.Store(through)
	a.releaseLocked(through)
	return through
}

// checkLostRecords checks a slot that covers every agent and has never advanced, after a trim through trimmedCursor.
func (a *archive) checkLostRecords(slot response, trimmedCursor uint64) {
	expectedCount := len(sliceRange(a.getRecords(), slot.Get("cursor_hlc").Uint(), trimmedCursor))
	if isExpired, lostCount := slot.Get("expired").Bool(), int(slot.Get("lost_records").Int()); isExpired != (expectedCount > 0) || lostCount != expectedCount {
		a.report.fail(lossReporting, "slot %s has expired=%t lost_records=%d, but %d of its records were trimmed", slot.Get("name").Str, isExpired, lostCount, expectedCount)
	}
}

// readHistory reads a feed to its end from n's replica.
func (a *archive) readHistory(n *node, feedPath string, after uint64, query ...string) (records []record) {
	for hasMore := true; hasMore; {
		page := a.client.getWithRetry(n, fmt.Sprintf("%s/records?after_hlc=%d&limit=10000%s", feedPath, after, strings.Join(query, "")))
		if page.getErrorCode() == "cursor_expired" {
			a.report.abort(retentionSafety, "%s has trimmed past cursor %d: %v", n.getName(), after, page)
		} else if !page.isSuccess() {
			a.report.abort(durability, "%s cannot read %s after cursor %d: %v", n.getName(), feedPath, after, page)
		}
		for _, value := range page.Get("records").Array() {
			records = append(records, parseRecord(value))
		}
		after, hasMore = page.Get("cursor").Uint(), page.Get("has_more").Bool()
	}
	return records
}

// auditCompactReadLocked compares a compact read, which uses the key indexes, with the log.
func (a *archive) auditCompactReadLocked(n *node) {
	actual := a.readHistory(n, fullPublicationPath, a.releasedCursor, "&compact=true")
	began := a.getLastCursorLocked()
	a.extendLocked(n)
	// The read began between the two audits, so a record that is replaced after the first may or may not be in it.
	isReturned, replacedAt := map[record]bool{}, map[[3]string]uint64{}
	for _, rec := range actual {
		isReturned[rec] = true
	}
	for _, rec := range slices.Backward(a.getUnreleasedLocked()) {
		group := [3]string{rec.agent, rec.key, rec.party}
		replacement := replacedAt[group]
		if rec.cursor <= began && (replacement == 0 && !isReturned[rec] || replacement != 0 && replacement <= began && isReturned[rec]) {
			a.report.abort(replicaConsistency, "a compact read on %s has returned=%t for %+v, whose replacement has cursor %d", n.Name, isReturned[rec], rec, replacement)
		}
		if rec.key != "" {
			replacedAt[group] = rec.cursor
		}
	}
}

// extendLocked requires n to have every unreleased record of the archive, and appends the records that follow.
func (a *archive) extendLocked(n *node) {
	expected, actual := a.getUnreleasedLocked(), a.readHistory(n, fullPublicationPath, a.releasedCursor)
	if diff := diffPrefix(expected, actual); diff != "" {
		a.report.abort(replicaConsistency, "log of %s: %s", n.getName(), diff)
	}
	for _, rec := range actual[len(expected):] {
		if lastSeq, lastCursor := a.lastSeqs[rec.agent], a.getLastCursorLocked(); rec.seq != lastSeq+1 || rec.cursor <= lastCursor {
			a.report.abort(durability, "%s has %+v after cursor=%d seq=%d", n.getName(), rec, lastCursor, lastSeq)
		}
		a.records, a.lastSeqs[rec.agent] = append(a.records, rec), rec.seq
	}
}

func (a *archive) getUnreleasedLocked() []record {
	return sliceRange(a.records, a.releasedCursor, a.getLastCursorLocked())
}

func (a *archive) getLastCursorLocked() uint64 {
	if len(a.records) == 0 {
		return a.startCursor
	}
	return a.records[len(a.records)-1].cursor
}

func (a *archive) releaseConsumedLocked(through uint64) {
	for _, position := range a.consumerPositions {
		through = min(through, position.Load())
	}
	a.releaseLocked(through)
}

func (a *archive) releaseLocked(through uint64) {
	if through > a.releasedCursor {
		a.releasedCursor = through
		a.client.applyChange(http.MethodPost, fullPublicationPath+"/slots/archive/ack", object{"cursor": through})
	}
}
