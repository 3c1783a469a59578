package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

func TestServeWithNoFlagsIsADurableNodeWhoseFirstCommandWorks(t *testing.T) {
	t.Parallel()
	const addr = "127.0.0.1:7475"
	l, err := listenOn(t, addr)
	if err != nil {
		t.Skipf("a node may be running on the default port: %v", err)
	}
	requireNoError(t, l.Close())
	dir := t.TempDir()
	node := startCommand(t, dir, "serve")
	curl := node.waitForOutput(`(?m)curl (.*\\\n)*.*\n`)
	node.waitForOutput(`root\.key`)

	key := strings.TrimSpace(readFile(t, dir, "plait-data", "root.key"))
	info, err := os.Stat(filepath.Join(dir, "plait-data", "root.key"))
	requireNoError(t, err)
	if !strings.HasPrefix(key, "spx_root_") || info.Mode().Perm() != 0o600 || strings.Contains(node.readOutput(), key) {
		t.Fatalf("the root key has mode %v, the wrong prefix, or was printed", info.Mode())
	}
	c := probe.New(t, "http://"+addr, key)
	shell, err := localcluster.StartProcess(localcluster.Command{Args: list("sh", "-c", `cd "$0" && `+curl, dir), LogPath: node.logPath})
	requireNoError(t, err)
	requireNoError(t, shell.Wait())
	c.Get("/v1/agents").ExpectOK().ExpectFields(M{"agents.#.seq": []int{1}})

	check := createSampleState(c)
	for _, end := range []func(*localcluster.Process) error{(*localcluster.Process).Kill, (*localcluster.Process).Stop} {
		requireNoError(t, end(node.Process))
		node = startCommand(t, dir, "serve")
		node.waitForOutput(addr)
		c.WaitForFields("/v1/me", M{"admin": true})
		check(c)
	}
}

func TestTwoStandaloneNodesNeedDifferOnlyInListenAndDataByFlagOrVariable(t *testing.T) {
	t.Parallel()
	const key = "sixteen-letters!"
	dir, one, two := t.TempDir(), reservePorts(t).Addr(0), reservePorts(t).Addr(0)
	startCommand(t, dir, "PLAIT_ROOT_KEY="+key, "serve", "--listen", one, "--data", "one").waitForOutput(one)
	startCommand(t, dir, "PLAIT_ROOT_KEY="+key, "PLAIT_LISTEN="+two, "PLAIT_DATA=two", "PLAIT_HEARTBEAT=7s", "serve").waitForOutput(two)
	for addr, heartbeat := range map[string]int{one: 30_000, two: 7000} {
		c := probe.New(t, "http://"+addr, key)
		c.WriteRecord("solo").ExpectFields(M{"seq": 1})
		c.OpenStream(addQuery(agentStreamPath("solo"), "after_seq", 0)).Ready.ExpectFields(M{"heartbeat_ms": heartbeat})
	}
}

func TestDevRunsThreeNodesUntilInterrupted(t *testing.T) {
	t.Parallel()
	dir, ports := t.TempDir(), reservePorts(t)
	var check func(probe.Client)
	for run := range 2 {
		dev := startCommand(t, dir, "dev", "--port", strconv.Itoa(ports.First))
		dev.waitForOutput(`curl `)
		key := strings.TrimSpace(readFile(t, dir, "plait-dev", "root.key"))
		node := func(i int) probe.Client { return probe.New(t, "http://"+ports.Addr(i), key) }
		if run == 0 {
			check = createSampleState(node(0))
		}
		check(node(1))
		node(2).WaitForFields("/v1/cluster", M{"members.#.status": list("alive", "alive", "alive")})

		process, err := os.FindProcess(dev.PID())
		requireNoError(t, err)
		requireNoError(t, process.Signal(syscall.SIGINT))
		requireNoError(t, dev.Wait())
		for i := range 3 {
			if r, err := node(i).TryRequest("GET", "/healthz", nil); err == nil {
				t.Fatalf("a node outlived plait dev: %v", r)
			}
		}
	}
}

func TestSIGTERMClosesStreamsSavesCursorsTransfersLeadershipAndExitsZero(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, follower, _ := waitForThreeRoles(cluster)
	leaving, staying := cluster.NewClient(leader), cluster.NewClient(follower)
	agent, pub, slot := createFeed(leaving)
	streams := append(openEveryStreamKind([]probe.Client{leaving}, cluster.RootKey, agent, pub), leaving.OpenStream(slot.StreamPath))
	elsewhere := staying.OpenStream(staying.CreateSlot(pub).StreamPath)
	polling := startConcurrently(t, 1, func(int) error {
		_, _ = leaving.TryRequest("GET", addQuery(recordsPath("silent"), "wait", "30s"), nil)
		return nil
	})
	written := leaving.WriteRecord(agent)
	for _, s := range streams {
		s.ExpectRecords(written)
	}

	expectWithinLatencyLimit(t, "the shutdown", func() { requireNoError(t, leader.Stop()) })
	polling()
	for _, s := range streams {
		s.ExpectClosed("shutdown").ExpectFields(M{"retry": true})
	}
	// Without a leadership transfer, the follower would still report the old leader.
	if status := staying.Get("/v1/cluster").ExpectOK(); status.Str("leader") == leader.Name {
		t.Fatalf("leadership was not transferred: %v", status)
	}
	staying.Get(slot.Path).ExpectOK().ExpectFields(M{"cursor_hlc": written.Cursor(), "connected": false})
	elsewhere.ExpectRecords(written, staying.WriteRecord(agent))
	staying.WaitForFields("/v1/cluster", M{fixture.BuildMemberPath(leader) + ".status": "left"})
}
