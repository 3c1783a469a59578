package ops

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

var advicePattern = regexp.MustCompile(`run "plait ([^"]+)"`)

// followAdvice runs the first command that a stopped node's last message names.
func followAdvice(t *testing.T, n *localcluster.Node) {
	t.Helper()
	match := advicePattern.FindStringSubmatch(n.LogTail(1))
	if match == nil {
		t.Fatalf("%s names no command: %s", n.Name, n.LogTail(1))
	}
	runOffline(t, strings.Fields(match[1])...).expectOutput()
}

func expectOrders(cluster fixture.Cluster, receipts ...probe.Doc) {
	cluster.T.Helper()
	for _, n := range cluster.ListRunningNodes() {
		cluster.NewClient(n).OpenStream("/v1/agents/orders/stream?after_seq=0").ExpectRecords(receipts...).ExpectCaughtUp()
	}
}

func TestOfTwoNodesRestoredFromOneBackupAtMostOneServes(t *testing.T) {
	t.Parallel()
	source := fixture.Start(t, 1)
	receipts := source.NewFirstClient().WriteRecords("orders", 10)
	backup := createBackup(source, source.Nodes[0])
	for name, isStaggered := range map[string]bool{"at once": false, "one after the other": true} {
		t.Run(name, func(t *testing.T) {
			cluster, expected := fixture.New(t, localcluster.Options{Nodes: 3}), slices.Clone(receipts)
			winner, loser := cluster.Nodes[0], cluster.Nodes[1]
			for _, n := range []*localcluster.Node{winner, loser} {
				runOffline(t, "restore", backup, "--data", n.Dir).expectOutput()
			}
			if requireNoError(t, winner.Start()); isStaggered {
				requireNoError(t, winner.WaitReady(newContext(t)))
				expected = append(expected, cluster.NewClient(winner).WriteRecord("orders"))
			}
			requireNoError(t, loser.Start())
			clustertest.WaitUntil(t, "one node to exit", func() bool { return !winner.IsRunning() || !loser.IsRunning() })
			if !isStaggered && !winner.IsRunning() {
				winner, loser = loser, winner
			}
			cluster.ExpectFailedExit(loser, "another cluster", winner.ClusterAddr)
			if strings.Contains(loser.Log(), "msg=ready") {
				t.Fatal("the node that yielded had been ready")
			}
			followAdvice(t, loser)
			cluster.StartStoppedNodes()
			cluster.WaitForMembers(cluster.Nodes)
			expectOrders(cluster, expected...)
		})
	}
}

func TestAWipedFirstNodeThatBootstrapsYieldsToTheNodesWithTheData(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	first, second, third := cluster.Nodes[0], cluster.AddNode(), cluster.AddNode()
	third.Join = second.Join
	cluster.WaitForMembers(cluster.Nodes)
	receipts := cluster.NewFirstClient().WriteRecords("orders", 10)
	cluster.KillNodes(cluster.Nodes...)
	cluster.WipeNode(first)
	cluster.StartNodes(first)
	cluster.NewFirstClient().WriteRecord("stray")

	requireNoError(t, second.Start())
	cluster.ExpectFailedExit(first, "another cluster", second.ClusterAddr)
	// A supervisor's restart must not let it serve again, even while the others are down.
	cluster.KillNodes(second)
	requireNoError(t, first.Start())
	cluster.ExpectFailedExit(first, "another cluster")
	cluster.StartNodes(second, third)
	expectOrders(cluster, receipts...)

	followAdvice(t, first)
	cluster.StartNodes(first)
	cluster.WaitForMembers(cluster.Nodes)
	expectOrders(cluster, receipts...)
	if kept := findFiles(t, first.Dir, "damaged-*/segments/*.seg"); !bytes.Contains(readFile(t, kept[0]), []byte("stray")) {
		t.Error("the record that the wiped node accepted was not kept")
	}
}

func TestTwoClustersWithMajoritiesThatMeetBothReportIt(t *testing.T) {
	t.Parallel()
	options := localcluster.Options{Nodes: 2, Secret: clusterSecret}
	a, b := fixture.StartWithOptions(t, options), fixture.StartWithOptions(t, options)
	b.KillNodes(b.Nodes[0])
	b.Nodes[0].Join = append(b.Nodes[0].Join, a.Nodes[0].ClusterAddr)
	b.StartStoppedNodes()
	for cluster, other := range map[*fixture.Cluster]*localcluster.Node{&a: b.Nodes[0], &b: a.Nodes[0]} {
		c := cluster.NewFirstClient()
		c.WaitForFields("/v1/cluster", M{"foreign_nodes": []string{other.ClusterAddr}})
		runCLI(*cluster, cluster.Nodes[0], "cluster", "status").expectOutput("another cluster", other.ClusterAddr)
		if c.WriteRecord("orders"); c.GetMetrics()["plait_foreign_nodes"] != 1 {
			t.Error("plait_foreign_nodes is not 1")
		}
	}
}

func TestARemovalCountsOnlyMembersThatRespondNow(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	cluster.WaitForMembers(cluster.Nodes)
	leader, followers := cluster.WaitForRoles()
	requireNoError(t, followers[0].Pause())
	// The signal takes effect asynchronously.
	paused := cluster.NewClient(followers[0])
	paused.HTTP = &http.Client{Timeout: 200 * time.Millisecond}
	clustertest.WaitUntil(t, "the follower to stop responding", func() bool {
		_, err := paused.TryRequest(http.MethodGet, "/healthz", nil)
		return err != nil
	})
	c := cluster.NewClient(leader)
	c.Delete("/v1/cluster/members/"+followers[1].Name).ExpectProblem(problem.MembershipConflict, "no majority")
	c.WriteRecord("orders")
}

func TestOneNodesRetentionLimitTrimsNothing(t *testing.T) {
	t.Parallel()
	// The first node bootstraps, and so leads.
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret, Args: []string{"--retain-bytes", "1MiB"}})
	second, third := cluster.AddNode("--retain-bytes", "4MiB"), cluster.AddNode("--retain-bytes", "1MiB")
	cluster.WaitForMembers(cluster.Nodes)
	c := cluster.NewFirstClient()
	expectLimit := func() {
		c.WaitForFields("/v1/cluster", M{"retention": M{"age_ms": 0, "bytes": 4 << 20, "disagreement": true}})
		receipts := c.WithoutValidation().WriteRecords("orders", 60, newSizedRecord(100_000))
		waitForTrim(c, receipts[0])
		c.Get(probe.RecordPath(receipts[30])).ExpectOK()
	}
	expectLimit()
	runCLI(cluster, third, "cluster", "status").expectOutput("retention limits differ")
	if c.GetMetrics()["plait_retention_disagreement"] != 1 {
		t.Error("plait_retention_disagreement is not 1")
	}

	// A leader that has never heard from a voter that is down still honors its limit.
	cluster.KillNodes(cluster.Nodes...)
	cluster.StartNodes(cluster.Nodes[0], third)
	expectLimit()

	second.Args = third.Args
	cluster.StartNodes(second)
	c.WaitForFields("/v1/cluster", M{"retention": M{"age_ms": 0, "bytes": 1 << 20, "disagreement": false}})
	clustertest.WaitUntil(t, "the lower limit to apply", func() bool { return c.Get("/v1/cluster").Int("stored_bytes") <= 1<<20 })
}

func TestTheAdviceForALoneNodesCorruptFileWorks(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	n, receipts := cluster.Nodes[0], cluster.NewFirstClient().WriteRecords("orders", 10)
	corruptAndStart := func(pattern string) {
		path := findFiles(t, n.Dir, pattern)[0]
		data := readFile(t, path)
		writeFile(t, path, flipBit(data, len(data)/2))
		requireNoError(t, n.Start())
	}
	cluster.KillNodes(n)
	corruptAndStart("node.json")
	cluster.ExpectFailedExit(n, "node.json", "loses nothing")
	runOffline(t, "rebuild", "--data", n.Dir).expectFailure("no peers", "nothing was changed")
	followAdvice(t, n)
	cluster.StartNodes(n)
	expectOrders(cluster, receipts...)

	backup := createBackup(cluster, n)
	requireNoError(t, n.Stop())
	corruptAndStart("segments/*.seg")
	cluster.ExpectFailedExit(n, "no peers", `"plait restore"`)
	n.Dir = newDataDirectory(t)
	runOffline(t, "restore", backup, "--data", n.Dir).expectOutput()
	cluster.StartNodes(n)
	expectOrders(cluster, receipts...)
}

func TestRebuildAndRecoverCheckThePeersFirst(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	cluster.WaitForMembers(cluster.Nodes)
	receipts := cluster.NewFirstClient().WriteRecords("orders", 10)
	n, other := cluster.Nodes[0], cluster.Nodes[1]
	clustertest.WaitUntil(t, "the peers to be stored", func() bool { return gjson.GetBytes(readFile(t, n.Dir+"/node.json"), "node.peers.#").Int() == 2 })
	cluster.KillNodes(n, other)
	runOffline(t, "recover", "--accept-loss", "--data", n.Dir).expectFailure(cluster.Nodes[2].ClusterAddr, "are running", "nothing was changed")
	runOffline(t, "rebuild", "--data", n.Dir).expectFailure("no quorum", "start the nodes at "+other.ClusterAddr)
	cluster.StartNodes(other)
	runOffline(t, "rebuild", "--data", n.Dir).expectOutput()
	cluster.StartNodes(n)
	cluster.WaitForMembers(cluster.Nodes)
	expectOrders(cluster, receipts...)
}
