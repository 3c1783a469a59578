package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

type (
	M   = probe.M
	Doc = probe.Doc
)

var (
	newName     = probe.NewName
	addQuery    = probe.AddQuery
	recordsPath = probe.RecordsPath

	requireNoError = probe.RequireNoError
	newContext     = clustertest.NewContext
	reservePorts   = clustertest.ReservePorts
)

const (
	batchPath   = "/v1/records"
	changesPath = "/api/v1/changes"
	lastEventID = "Last-Event-ID"

	// latencyLimit is the bound for the contract's "at once" and "within 1 s". It allows
	// for a loaded machine, but is well below the heartbeat and keep-alive intervals.
	latencyLimit = 10 * time.Second
)

func agentPath(agent string) string       { return "/v1/agents/" + agent }
func agentStreamPath(agent string) string { return agentPath(agent) + "/stream" }
func changesPathFor(agent string) string  { return addQuery(changesPath, "agents", agent) }
func list(items ...string) []string       { return items }
func last[T any](items []T) T             { return items[len(items)-1] }

// scaleForShortMode returns n, or n/20 under -short.
func scaleForShortMode(n int) int {
	if testing.Short() {
		return n / 20
	}
	return n
}

func expectEqual[T any](t testing.TB, description string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Fatalf("%s: got %.600s, expected %.600s", description, fmt.Sprint(actual), fmt.Sprint(expected))
	}
}

// expectSameRecords compares two lists of records or receipts by record id.
func expectSameRecords(t testing.TB, actual []Doc, expected ...Doc) {
	t.Helper()
	for i := range min(len(actual), len(expected)) {
		if actual[i].Str("record_id") != expected[i].Str("record_id") {
			t.Fatalf("record %d of %d is %v\nexpected %v", i+1, len(expected), actual[i], expected[i])
		}
	}
	expectEqual(t, "the number of records", len(actual), len(expected))
}

func collectStrings(docs []Doc, path string) []string {
	var out []string
	for _, d := range docs {
		out = append(out, d.Str(path))
	}
	return out
}

func sortStrings(items ...string) []string { return slices.Sorted(slices.Values(items)) }

func expectWithinLatencyLimit(t testing.TB, description string, f func()) {
	t.Helper()
	start := time.Now()
	f()
	if elapsed := time.Since(start); elapsed > latencyLimit {
		t.Fatalf("%s took %s, expected at most %s", description, elapsed, latencyLimit)
	}
}

// startConcurrently calls f in n goroutines, and returns a function that waits for them.
func startConcurrently(t testing.TB, n int, f func(i int) error) (wait func()) {
	var group sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		group.Go(func() { errs[i] = f(i) })
	}
	return func() {
		t.Helper()
		group.Wait()
		requireNoError(t, errors.Join(errs...))
	}
}

func runConcurrently(t testing.TB, n int, f func(i int) error) {
	t.Helper()
	startConcurrently(t, n, f)()
}

// tryWrite is WriteRecord for a goroutine other than the test's.
func tryWrite(c probe.Client, path string, body any) (Doc, error) {
	r, err := c.TryRequest(http.MethodPost, path, body)
	if err == nil && r.Status != http.StatusCreated {
		err = fmt.Errorf("expected 201 from %v", r)
	}
	return r.Doc, err
}

// createFeed returns a new agent name, a publication over it and a slot on that.
func createFeed(c probe.Client, slotFields ...M) (string, probe.Publication, probe.Slot) {
	c.T.Helper()
	agent := newName("ledger")
	pub := c.CreatePublication(agent)
	return agent, pub, c.CreateSlot(pub, slotFields...)
}

// disconnectSlot closes a slot's stream and waits until the cluster reports it as disconnected.
func disconnectSlot(c probe.Client, slot probe.Slot, s *probe.Stream) Doc {
	c.T.Helper()
	s.Close()
	return c.WaitForFields(slot.Path, M{"connected": false, "node": nil})
}

// waitForNextMillisecond returns a Unix time in milliseconds that is after receipt and before every later record.
func waitForNextMillisecond(c probe.Client, receipt Doc) int64 {
	c.T.Helper()
	ms, ticker := receipt.Int("timestamp_ms")+1, newName("ticker")
	clustertest.WaitUntil(c.T, "the clock to advance", func() bool { return c.WriteRecord(ticker).Int("timestamp_ms") > ms })
	return ms
}

// getFutureCursor returns the cursor one hour after receipt.
func getFutureCursor(receipt Doc) int64 { return receipt.Cursor() + time.Hour.Microseconds() }

// createSampleState creates each kind of resource, and returns a function that verifies that they are unchanged.
func createSampleState(c probe.Client) (check func(probe.Client)) {
	c.T.Helper()
	agent, pub, slot := createFeed(c, M{"ack": "explicit", "party": "oak", "select": M{"types": list("kept")}})
	once := M{"payload": 1, "type": "kept", "idempotency_key": "once"}
	all := []Doc{c.WriteRecord(agent, once), c.WriteRecord(agent), c.WriteRecord(agent, M{"type": "kept", "audience": list("oak")})}
	c.AckSlot(slot, all[0].Cursor())
	key, revoked := c.CreateKey(M{"consume": list(pub.ID), "party": "oak"}), c.CreateKey(M{})
	c.Delete(revoked.Path).ExpectStatus(204)
	described, view := c.Get(pub.Path).Raw, c.Get(pub.RecordsPath).Str("view")
	return func(c probe.Client) {
		c.T.Helper()
		expectSameRecords(c.T, c.ReadHistory(addQuery(pub.RecordsPath, "view", view)), all...)
		expectEqual(c.T, "the publication", c.Get(pub.Path).Raw, described)
		expectEqual(c.T, "a repeat's receipt", c.Post(recordsPath(agent), once).ExpectOK().Raw, all[0].Raw)
		c.WithToken(key.Token).OpenStream(slot.StreamPath).ExpectRecords(all[2]).Close()
		c.WithToken(revoked.Token).Get("/v1/me").ExpectStatus(401)
	}
}
