package ops

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAWipedLeaderReplacesItsPreviousIdentityUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "64KiB")
	l := startLoad(cluster)
	leader, others := cluster.WaitForRoles()
	cluster.WipeNode(leader)
	cluster.StartNodes(leader)
	cluster.WaitForMembers(cluster.Nodes)

	// The quorum now depends on its vote.
	requireNoError(t, others[0].Kill())
	l.stopAndVerify()
}

// With its old vote, the wiped node and the one that missed a record would be a majority without that record.
func TestAWipedNodeNeverVotesAsItsPreviousIdentity(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	survivor, others := cluster.WaitForRoles()
	behind, wiped := others[0], others[1]
	requireNoError(t, behind.Kill())
	receipt := cluster.NewClient(survivor).WriteRecord("orders")
	requireNoError(t, survivor.Kill())
	cluster.WipeNode(wiped)

	requireNoError(t, behind.Start())
	requireNoError(t, wiped.Start())
	cluster.WaitForLog(wiped, "waiting to")
	for _, n := range others {
		cluster.NewClient(n).WaitForFields("/healthz", M{"status": "alive"})
		cluster.NewClient(n).Get("/readyz").ExpectStatus(http.StatusServiceUnavailable)
		cluster.NewClient(n).Get("/v1/cluster").ExpectFields(M{"leader": nil})
	}

	cluster.StartNodes(survivor)
	cluster.WaitForMembers(cluster.Nodes)
	for _, n := range cluster.Nodes {
		cluster.NewClient(n).Get(probe.RecordPath(receipt)).ExpectOK()
	}
}

func TestAWipedFirstNodeWithNoJoinBootstrapsNoSecondCluster(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	first := cluster.Nodes[0]
	cluster.AddNode()
	cluster.AddNode()
	cluster.WaitForMembers(cluster.Nodes)
	l := startLoad(cluster)

	cluster.WipeNode(first)
	cluster.NewClient(cluster.Nodes[1]).WaitForFields("/v1/cluster", fixture.BuildMemberFields(first, M{"status": "dead"}))
	l.waitForProgress()
	cluster.StartNodes(first)
	cluster.WaitForMembers(cluster.Nodes)
	l.stopAndVerify()
	if count := strings.Count(first.Log(), "bootstrapping a cluster"); count != 1 {
		t.Fatalf("the node bootstrapped %d clusters, expected 1", count)
	}
}

func TestACorruptNodeStopsAndIsRebuiltFromItsPeers(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "64KiB")
	n := cluster.Nodes[0]
	old := cluster.NewFirstClient().WriteRecords("old", 200, newSizedRecord(1000))
	l := startLoad(cluster)
	waitForSnapshot(cluster, n)
	runOffline(t, "rebuild", "--data", n.Dir).expectFailure("in use")

	requireNoError(t, n.Stop())
	path := findFiles(t, n.Dir, "segments/*.seg")[0]
	corrupt := flipBit(readFile(t, path), 5000)
	writeFile(t, path, corrupt)
	for range 2 {
		requireNoError(t, n.Start())
		cluster.ExpectFailedExit(n, filepath.Base(path), "plait rebuild")
	}
	runOffline(t, "recover", "--data", n.Dir, "--accept-loss").expectFailure("another node")

	runOffline(t, "rebuild", "--data", n.Dir).expectOutput("damaged-")
	if kept := readFile(t, findFiles(t, n.Dir, "damaged-*/segments/*.seg")[0]); kept[5000] != corrupt[5000] {
		t.Fatal("the corrupt segment was not preserved unchanged")
	}
	// The node has stored its peers' addresses, and must not bootstrap a cluster.
	n.Join, n.Expect = nil, 0
	cluster.StartNodes(n)
	cluster.WaitForMembers(cluster.Nodes)
	cluster.NewClient(n).Get(probe.RecordPath(old[4])).ExpectOK()
	l.stopAndVerify()
}

func TestAStandaloneNodeHasNothingToRebuildFrom(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	n, receipt := cluster.Nodes[0], cluster.NewFirstClient().WriteRecord("orders")
	requireNoError(t, n.Stop())
	runOffline(t, "rebuild", "--data", n.Dir).expectFailure("no peers", "plait verify")
	runOffline(t, "rebuild", "--data", t.TempDir()).expectFailure("not a Plait data directory")

	// The records are valid when only the identity file is lost, and a recovery creates a new identity.
	requireNoError(t, os.Truncate(filepath.Join(n.Dir, "node.json"), 20))
	requireNoError(t, n.Start())
	cluster.ExpectFailedExit(n, "node.json")
	runOffline(t, "recover", "--data", n.Dir, "--accept-loss").expectOutput()
	cluster.StartNodes(n)
	cluster.NewFirstClient().Get(probe.RecordPath(receipt)).ExpectOK()
}

func TestALostQuorumIsRecoveredFromOneSurvivor(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	l := startLoad(cluster)
	l.stopAndVerify()
	leader, others := cluster.WaitForRoles()
	survivor, lost := others[0], others[1]
	runOffline(t, "recover", "--data", survivor.Dir, "--accept-loss").expectFailure("in use")
	requireNoError(t, survivor.Kill())
	missed := cluster.NewClient(leader).WriteRecord("missed")
	cluster.WipeNode(leader)
	requireNoError(t, lost.Kill())

	requireNoError(t, survivor.Start())
	cluster.NewClient(survivor).WaitForFields("/readyz", M{"code": problem.Unavailable})
	runCLI(cluster, survivor, "cluster", "status").expectOutput("There is no leader", "dead")
	requireNoError(t, survivor.Stop())
	runOffline(t, "recover", "--data", survivor.Dir).expectFailure("--accept-loss")
	runOffline(t, "recover", "--data", survivor.Dir, "--accept-loss").expectOutput("cluster of one")
	cluster.StartNodes(survivor)
	cluster.WaitForMembers([]*localcluster.Node{survivor})
	l.verifyReplica(cluster, survivor)
	cluster.NewClient(survivor).WriteRecord("after")

	// A reader whose position is in the discarded range gets view_changed.
	cluster.NewClient(survivor).Get(probe.AddQuery(probe.RecordsPath("w0"), "after_hlc", missed.Cursor())).ExpectProblem(problem.ViewChanged)

	// A former member cannot rejoin with its old data directory.
	requireNoError(t, lost.Start())
	cluster.WaitForLog(survivor, "another cluster")
	cluster.NewClient(survivor).Get("/v1/cluster").ExpectFields(M{"members.#": 1})
	cluster.NewClient(survivor).WriteRecord("after")

	cluster.WipeNode(lost)
	cluster.StartNodes(leader, lost)
	cluster.WaitForMembers(cluster.Nodes)
	l.verifyReplica(cluster, leader)
}

func TestALostRootKeyIsReplacedFromTheEnvironment(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Env: []string{"PLAIT_ROOT_KEY="}})
	n := cluster.Nodes[0]
	old := strings.TrimSpace(string(readFile(t, filepath.Join(n.Dir, "root.key"))))
	receipt := cluster.NewFirstClient().WithToken(old).WriteRecord("orders")

	requireNoError(t, n.Stop())
	n.Env = nil
	cluster.StartNodes(n)
	cluster.NewFirstClient().Get(probe.RecordPath(receipt)).ExpectOK()
	cluster.NewFirstClient().WithToken(old).Get("/v1/me").ExpectProblem(problem.Unauthorized)
}
