package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

func TestTailResumesFromItsSlot(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed --agents orders")
	const tail = "tail feed --slot main --no-follow --payload"
	s.requireEqual(s.run(tail), "")
	s.runWithInput(formatPayloads(1, 3), 0, "write orders")
	s.runWithInput(formatPayloads(1, 3), 0, "write uncovered")
	s.requireEqual(s.run(tail), formatPayloads(1, 3))
	s.runWithInput(formatPayloads(4, 5), 0, "write orders")
	out, warning := s.runWithInput("", 0, tail+" --from earliest")
	s.requireEqual(out, formatPayloads(4, 5))
	s.requireContains(warning, "--from does not apply")
	s.run("slot seek feed main 1h")
	s.requireEqual(s.run(tail), formatPayloads(1, 5))

	s.requireEqual(s.run("tail feed --no-follow --from latest"), "")
	s.requireEqual(s.run(`tail feed --no-follow --payload --select {"where":{"n":[2,3]}}`), formatPayloads(2, 3))
	s.requireFailure(5, "not_found", "tail absent")

	first := s.start("tail feed --slot main --payload")
	s.runWithInput("6", 0, "write orders")
	first.requireOutput("6\n")
	s.run(tail)
	s.requireContains(first.requireExit(6), "superseded")
}

func TestTailAcknowledgesOnlyWhatItHasWrittenOut(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	// Far more than a pipe holds.
	all := formatPayloads(1, 50_000)
	s.runWithInput(all, 0, "write orders")

	for slot, signal := range map[string]os.Signal{"terminated": syscall.SIGTERM, "killed": os.Kill} {
		blocked := s.start("tail feed --payload --slot " + slot)
		blocked.requireOutput(formatPayloads(1, 2000))
		s.requireNoError(blocked.Process.Signal(signal))
		_, err := blocked.Process.Wait()
		s.requireNoError(err)
		extra, err := io.ReadAll(blocked.out)
		s.requireNoError(err)
		printed, rest := formatPayloads(1, 2000)+string(extra), s.run("tail feed --payload --no-follow --slot", slot)
		if !strings.HasPrefix(all, printed) || !strings.HasSuffix(all, rest) || len(printed) == len(all) || len(printed)+len(rest) < len(all) {
			t.Fatalf("%s: %d bytes and then %d, of %d", slot, len(printed), len(rest), len(all))
		}
	}

	readOnly, err := os.Open(os.DevNull)
	s.requireNoError(err)
	defer readOnly.Close()
	failing := s.newCommand("tail feed --slot failing --no-follow")
	if failing.Stdout = readOnly; failing.Run() == nil {
		t.Fatal("tail succeeded although its output is not writable")
	}
	s.requireEqual(s.getField("lag_records", "slot show feed failing"), "50000")
}

func TestNoFollowStopsAtTheInitialHead(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	s.runWithInput(formatPayloads(1, 3), 0, "write orders")
	requested, written := make(chan struct{}), make(chan struct{})
	proxied := s.withProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/stream") {
			requested <- struct{}{}
			<-written
		}
		forward.ServeHTTP(w, r)
	})
	for index, source := range []string{"feed", "--agent orders", "feed --slot main"} {
		tail := proxied.start("tail --no-follow --payload " + source)
		<-requested
		s.runWithInput(formatPayloads(4+index, 4+index), 0, "write orders")
		written <- struct{}{}
		out, err := io.ReadAll(tail.out)
		s.requireNoError(err)
		s.requireEqual(string(out), formatPayloads(1, 3+index))
		tail.requireExit(0)
	}
	s.requireEqual(s.run("tail feed --slot main --no-follow --payload"), formatPayloads(6, 6))
}

func TestTailExitsWhenItsReaderCloses(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	s.runWithInput(formatPayloads(1, 1), 0, "write orders")
	for _, source := range []string{"feed", "feed --slot main"} {
		tail := s.start("tail --payload " + source)
		tail.requireOutput(formatPayloads(1, 1))
		s.requireNoError(tail.outPipe.Close())
		s.requireEqual(tail.requireExit(0), "")
	}
	s.requireEqual(s.getField("lag_records", "slot show feed main"), "0")
}

func TestTailAfterRetention(t *testing.T) {
	s := newClusterShell(t, 1, "--retain-age", "1s")
	emptyPosition := s.getField("head", "cluster status")
	s.requireNoError(os.WriteFile(filepath.Join(s.dir, "input"), []byte(formatPayloads(1, 5)), 0o600))
	lastCursor := s.getField("cursor", "write orders input")
	clustertest.WaitUntil(s, "the trim", func() bool { return s.getField("earliest", "cluster status") == lastCursor })

	s.requireFailure(6, "cursor_expired", "tail --agent orders --no-follow --from", emptyPosition)
	_, warning := s.runWithInput("", 0, "tail --agent orders --no-follow")
	s.requireContains(warning, "truncated")
	_, warning = s.runWithInput("", 0, "tail --agent unwritten --no-follow")
	s.requireEqual(warning, "")
}

func TestTailStopsAtAChangedViewUntilItIsAccepted(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed --agents orders")
	s.runWithInput("1", 0, "write refunds")
	s.runWithInput("2", 0, "write orders")
	const tail = "tail feed --slot main --no-follow --payload"
	s.requireEqual(s.run(tail), "2\n")
	s.run("pub update feed --agents orders,refunds")
	s.runWithInput("3", 0, "write refunds")
	s.requireFailure(6, "plait slot accept", tail)
	s.requireFailure(6, "view_changed", tail)
	s.requireContains(s.run("slot list"), "view_changed")
	s.requireEqual(s.getField("view_changed", "slot accept feed main"), "false")
	s.requireEqual(s.run(tail), "3\n")
}

func TestTailWithoutAPartyStopsAtAnAudience(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	s.runWithInput("1", 0, "write orders --audience ann")
	s.runWithInput("2", 0, "write orders")
	reader := s.withEnv("PLAIT_KEY=" + s.run("key create reader --consume feed"))
	const tail = "tail feed --no-follow --payload --slot "
	for _, slot := range []string{"public", "all", "ann"} {
		reader.requireFailure(6, "party_required", tail+slot)
	}
	reader.requireContains(reader.run("slot update feed public --public-only"), "(public)")
	reader.requireEqual(reader.run(tail+"public"), "2\n")
	reader.requireFailure(4, "forbidden", "slot update feed all --all-parties")
	s.run("slot update feed all --all-parties")
	s.requireEqual(s.run(tail+"all"), "1\n2\n")
	s.requireFailure(6, "not public_only", tail+"all --public-only")

	id := s.getField("id", "slot update feed ann --party ann")
	s.requireFailure(6, "slot_id_required", "slot ack feed ann", s.getField("head", "cluster status"))
	s.requireEqual(s.run(tail+id), "1\n2\n")
	s.requireEqual(s.getField("party", "slot update feed "+id+" --no-party"), "")

	s.requireEqual(s.run(tail+"created --public-only"), "2\n")
	s.requireEqual(s.getField("public_only", "slot create feed ahead --public-only"), "true")
	s.requireFailure(2, "--public-only needs --slot", "tail feed --public-only")
}

func TestTailPrintsTheLastRecordsOrTheStateAndWriteCopiesThem(t *testing.T) {
	from, to := newClusterShell(t, 1), newClusterShell(t, 1)
	from.run("pub create feed --agents orders.*")
	to.run("pub create feed")
	from.runWithInput(`{"agent_id":"orders.eu","key":"a","type":"t","audience":["oak"],"headers":{"h":"v"},"payload":{"n":1.50}}
{"agent_id":"orders.us","key":"b","payload":2}
{"agent_id":"orders.us","key":"b","payload":3}
{"agent_id":"orders.us","key":"c","payload":4}`, 0, "write --records")
	var newest plait.Record
	from.requireNoError(json.Unmarshal([]byte(from.run("tail feed --no-follow -n 1")), &newest))
	client, err := plait.New(plait.Config{URLs: from.cluster.URLs(), Token: from.cluster.RootKey})
	from.requireNoError(err)
	_, err = client.Delete(t.Context(), newest.AgentID, newest.RecordID)
	from.requireNoError(err)

	const payloads = "tail feed --no-follow --payload "
	from.requireEqual(from.run(payloads+"-n 3"), "3\n4\n")
	from.requireEqual(from.run(payloads+"-n 0"), "")
	from.requireEqual(from.run(payloads+"-n 99"), "{\"n\":1.50}\n2\n3\n4\n")
	from.requireFailure(2, "-n cannot", payloads+"-n 1 --compact")

	out, _ := to.runWithInput(from.run("tail feed --no-follow"), 0, "write --records")
	to.requireEqual(out, "wrote 5 records\n")
	for _, s := range []shell{from, to} {
		s.requireEqual(s.run(payloads+"--compact"), "{\"n\":1.50}\n3\n")
		s.requireContains(s.run("tail feed --no-follow"), `"audience":["oak"]`, `"headers":{"h":"v"}`, `"key":"a","type":"t"`, `"deletes_cursor"`)
	}
	_, notice := to.runWithInput(from.run("tail feed --no-follow --compact"), 0, "write --records")
	to.requireContains(notice, "skipped 1 tombstone")
	_, message := to.runWithInput("{\"agent_id\":\"a\",\"payload\":1}\n{\"n\":1}", 3, "write --records")
	to.requireContains(message, "line 2", "not a record", "--skip 1")
}
