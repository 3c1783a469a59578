package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestPublicationsSlotsAndKeys(t *testing.T) {
	s := newClusterShell(t, 1)
	s.requireEqual(s.run("pub list --json"), "[]\n")
	s.requireContains(s.run("pub create feed --agents orders,payments"), "NAME", "feed", "orders,payments")
	s.requireFailure(6, "name_taken", "pub create feed")
	s.requireFailure(2, "--agents is empty", "pub create all --agents", "")
	s.requireEqual(s.getField("agents", "pub update feed --all-agents"), "null")
	s.requireEqual(s.getField("agents", "pub update feed --agents orders"), `["orders"]`)
	s.requireEqual(s.getField("enabled", "pub disable feed"), "false")
	s.requireFailure(6, "publication_disabled", "tail feed")
	s.requireEqual(s.getField("enabled", "pub enable feed"), "true")

	s.runWithInput(formatPayloads(1, 2), 0, "write orders")
	s.requireEqual(s.getField("ack", "slot create feed main"), "explicit")
	s.requireContains(s.run(`slot create feed exact --select {"where":{"id":9007199254740993}} --json`), "9007199254740993")
	s.requireEqual(s.getField("lag_records", "slot show feed main"), "2")
	s.requireContains(s.run("slot list"), "main", "exact", "feed")
	s.requireContains(s.run("cluster status"), "node1", "leader", "HOLDS", "main")
	s.requireEqual(s.getField("lag_records", "slot ack feed main "+s.getField("head", "cluster status")), "0")
	s.requireEqual(s.getField("ack", "slot update feed main --ack auto"), "auto")
	s.run("slot delete feed main")
	s.requireFailure(5, "not_found", "slot show feed main")

	reader := s.withEnv("PLAIT_KEY=" + s.run("key create reader --consume feed --party ann --ttl 1h"))
	reader.requireEqual(reader.run("tail feed --no-follow --payload"), formatPayloads(1, 2))
	reader.requireFailure(4, "forbidden", "pub delete feed")
	s.requireContains(s.run("key list"), "reader", "feed", "ann")
	s.run("key revoke", reader.getField("id", "key show"))
	reader.requireFailure(4, "unauthorized", "tail feed")

	s.requireEqual(s.getField("name", "pub update feed --name renamed"), "renamed")
	s.run("pub delete renamed")
	s.requireFailure(5, "not_found", "pub show renamed")

	s.requireContains(s.run("pub create", "a\u009b2J\u202eb"), `a\u009b2J\u202eb`)
}

func TestLocalRootKeyIsUsedByDefault(t *testing.T) {
	s := newClusterShell(t, 1).withEnv("PLAIT_KEY=")
	s.requireFailure(4, "set PLAIT_KEY", "pub list")
	saveKey := func(directory, key string) {
		s.requireNoError(os.MkdirAll(filepath.Join(s.dir, directory), 0o700))
		s.requireNoError(os.WriteFile(filepath.Join(s.dir, directory, "root.key"), []byte(key+"\n"), 0o600))
	}
	saveKey("plait-data", s.cluster.RootKey)
	s.run("pub list")
	saveKey("plait-data", "spx_root_of_another_node")
	saveKey("plait-dev", s.cluster.RootKey)
	s.run("pub list")
}

func TestBackupFileIsReplacedAtomically(t *testing.T) {
	s := newClusterShell(t, 1)
	s.runWithInput(formatPayloads(1, 1000), 0, "write orders")
	s.requireContains(s.run("backup saved"), "saved")
	original, err := os.ReadFile(filepath.Join(s.dir, "saved"))
	s.requireNoError(err)

	truncating := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/backup" {
			_, _ = w.Write(original[:len(original)/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	defer truncating.Close()
	s.withEnv("PLAIT_URL="+truncating.URL).requireFailure(1, "truncated", "backup saved")
	after, err := os.ReadFile(filepath.Join(s.dir, "saved"))
	if files, _ := os.ReadDir(s.dir); err != nil || len(files) != 1 || string(after) != string(original) {
		t.Fatalf("a truncated backup left %v: %v", files, err)
	}

	restored := clustertest.New(t, localcluster.Options{RootKey: s.cluster.RootKey})
	s.run("restore saved --data", restored.Nodes[0].Dir)
	s.requireNoError(restored.Start(t.Context()))
	s.requireEqual(s.withEnv("PLAIT_URL="+restored.URLs()[0]).readPayloads("orders"), formatPayloads(1, 1000))
}

func TestBackupWritesThroughASymlink(t *testing.T) {
	s := newClusterShell(t, 1)
	s.requireNoError(os.MkdirAll(filepath.Join(s.dir, "volume", "links"), 0o700))
	s.requireNoError(os.Symlink("../saved", filepath.Join(s.dir, "volume", "links", "latest")))
	s.requireNoError(os.Symlink("volume/links", filepath.Join(s.dir, "links")))
	// The first backup creates the target, and the second replaces it.
	for range 2 {
		s.runWithInput(formatPayloads(1, 100), 0, "write orders")
		size := s.getField("bytes", "backup links/latest")
		target, err := os.Lstat(filepath.Join(s.dir, "volume", "saved"))
		s.requireNoError(err)
		s.requireEqual(fmt.Sprint(target.Size()), size)
		_, err = os.Readlink(filepath.Join(s.dir, "links", "latest"))
		s.requireNoError(err)
	}
	s.requireNoError(os.Symlink("loop", filepath.Join(s.dir, "loop")))
	s.requireFailure(1, "symbolic links", "backup loop")
}

func TestKeyRightsAndCascadingRevocation(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	s.runWithInput("1", 0, "write orders")
	adminToken := s.run("key create deployer --admin")
	admin := s.withEnv("PLAIT_KEY=" + adminToken)
	createKey := func(flags string) shell { return s.withEnv("PLAIT_KEY=" + admin.run("key create child "+flags)) }

	watcher := createKey("--watch feed --erase cart-*")
	watcher.requireEqual(watcher.run("tail feed --no-follow --payload"), "1\n")
	watcher.requireFailure(4, "forbidden", "slot create feed main")
	adminID := admin.getField("id", "key show")
	watcher.requireContains(watcher.run("key show"), "feed", "cart-*", adminID)

	limited := createKey("--consume feed --slots billing-*")
	limited.run("slot create feed billing-1")
	limited.requireFailure(4, "forbidden", "slot create feed other")
	createKey("--consume feed --no-slots").requireFailure(4, "forbidden", "slot create feed other")

	confined := createKey("--party ann --write orders")
	_, message := confined.runWithInput("2", 4, "write orders")
	s.requireContains(message, "any_audience", "Nothing was written")
	confined.requireFailure(4, "forbidden", "cluster status")
	privileged := createKey("--party ann --write orders --any-audience --monitor")
	privileged.runWithInput("2", 0, "write orders")
	privileged.run("cluster status")

	s.run("key revoke --cascade", adminID)
	watcher.requireFailure(4, "unauthorized", "key show")
}

func TestStatusShowsExpiredSlotsAndMemberLimits(t *testing.T) {
	s := newClusterShell(t, 1, "--retain-bytes", "1MiB", "--retain-age", "90m")
	s.run("pub create feed")
	s.run("slot create feed stalled")
	for range 4 {
		s.runWithInput(`"`+strings.Repeat("x", 900_000)+`"`, 0, "write orders")
	}
	clustertest.WaitUntil(s, "the slot to expire", func() bool { return s.getField("expired", "slot show feed stalled") == "true" })
	if s.getField("lost_records", "slot show feed stalled") == "0" {
		t.Error("an expired slot has lost_records 0")
	}
	s.requireContains(s.run("slot list"), "expired", "LOST_RECORDS")
	s.requireContains(s.run("cluster status"), "Feature level: 2", "Expired slots: 1", "EXPIRED_SLOT", "stalled", "1h30m0s", "1.0 MiB", s.getField("version", "version"))
	if status := s.run("cluster status --json"); strings.Contains(status, `"disk_free_bytes":null`) {
		t.Error(status)
	}
}

func TestCommandsWithoutRunningNode(t *testing.T) {
	s := newShell(t).withEnv("PLAIT_URL=" + clustertest.ReservePorts(t).Addr(0))
	s.requireFailure(7, `start a node with "plait serve"`, "tail feed --retry-for 100ms")
	s.requireFailure(2, "--slto", "tail feed --slto main")
	s.requireFailure(2, "yesterday", "tail feed --from yesterday")
	s.requireFailure(2, `not its "seq"`, "slot seek feed main 42")
	s.requireContains(s.run(""), "Usage:", "write")
	s.requireContains(s.run("help write"), "plait write orders")
	s.requireContains(s.run("version"), "plait "+s.getField("version", "version"))
}
