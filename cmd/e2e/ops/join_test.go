package ops

import (
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestANewNodeCatchesUpBeforeItVotes(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "256KiB")
	old := cluster.NewFirstClient().WithoutValidation().WriteRecords("old", 2000, newSizedRecord(2000))
	l := startLoad(cluster)
	n := cluster.AddNode()
	// The first status in which it votes must come from a replica that has all the old records.
	cluster.NewClient(n).WaitForFields("/v1/cluster", fixture.BuildMemberFields(n, M{"voter": true}))
	if stored := getSegmentBytes(n); stored < 2000*2000 {
		t.Fatalf("the node became a voter with only %d bytes of records", stored)
	}
	cluster.WaitForMembers(cluster.Nodes)
	cluster.NewClient(n).Get(probe.RecordPath(old[0])).ExpectOK().ExpectFields(M{"content_hash": old[0].Str("content_hash")})
	runCLI(cluster, n, "cluster", "status").expectOutput("node4", n.ClusterAddr, n.URL, "leader")
	l.stopAndVerify()
}

func TestANonVoterServesButIsNoPartOfTheQuorum(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	voter, a, b := cluster.Nodes[0], cluster.AddNode("--non-voter"), cluster.AddNode("--non-voter")
	cluster.WaitForMembers(cluster.Nodes[:1], a, b)
	runCLI(cluster, a, "cluster", "status").expectOutput("non-voter")
	l := startLoad(cluster, a, b)

	requireNoError(t, a.Kill())
	requireNoError(t, b.Kill())
	cluster.NewClient(voter).WriteRecord("alone")
	cluster.StartNodes(a, b)
	l.stopAndVerify()

	requireNoError(t, voter.Kill())
	cluster.NewClient(a).WaitForFields("/readyz", M{"code": problem.Unavailable})
	cluster.NewClient(a).WaitForFields("/v1/cluster", M{"leader": nil})
	cluster.StartNodes(voter)
	cluster.WaitForMembers(cluster.Nodes[:1], a, b)

	requireNoError(t, a.Stop())
	a.Args = nil
	cluster.StartNodes(a)
	cluster.WaitForMembers(cluster.Nodes[:2], b)
}

func TestOneNodeGrowsIntoThreeWithItsData(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	first := cluster.Nodes[0]
	key := cluster.NewFirstClient().CreateKey(M{"read": []string{"w*"}})
	l := startLoad(cluster)

	requireNoError(t, first.Stop())
	cluster.Secret = clusterSecret
	cluster.StartNodes(first)
	second, third := cluster.AddNode(), cluster.AddNode()
	cluster.WaitForMembers(cluster.Nodes)
	l.stopAndVerify()

	requireNoError(t, first.Kill())
	cluster.NewClient(second).WaitForFields("/v1/cluster", fixture.BuildMemberFields(first, M{"status": "dead"}))
	cluster.WaitForRoles()
	l.verifyReplica(cluster, third)
	cluster.NewClient(second).WithToken(key.Token).Get("/v1/agents/w0").ExpectOK()

	// Without the secret it would be a standalone node with a cluster's data.
	cluster.Secret = ""
	requireNoError(t, first.Start())
	cluster.ExpectFailedExit(first, "belongs to a cluster", "PLAIT_CLUSTER_SECRET")
}

func TestJoinAcceptsAHostName(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	requireNoError(t, cluster.Nodes[0].Stop())
	cluster.Secret = clusterSecret
	n := cluster.AddNode()
	requireNoError(t, n.Kill())
	n.Join = []string{strings.Replace(n.Join[0], "127.0.0.1", "localhost", 1)}
	requireNoError(t, n.Start())
	cluster.WaitForLog(n, "waiting to join")
	cluster.StartNodes(cluster.Nodes[0])
	cluster.WaitForMembers(cluster.Nodes)
}

func TestANodeOfAnotherClusterIsRejected(t *testing.T) {
	t.Parallel()
	ours := fixture.StartWithOptions(t, localcluster.Options{Nodes: 3, Secret: clusterSecret})
	theirs := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret, Configure: func(_ int, n *localcluster.Node) { n.Name = "stranger" }})
	foreignNode, receipt := theirs.Nodes[0], theirs.NewFirstClient().WriteRecord("theirs")
	l := startLoad(ours)

	requireNoError(t, foreignNode.Stop())
	foreignNode.Join = ours.Nodes[0].Join
	requireNoError(t, foreignNode.Start())
	theirs.ExpectFailedExit(foreignNode, "another cluster", "correct --join")
	ours.WaitForMembers(ours.Nodes)
	ours.NewFirstClient().Get("/v1/agents/theirs").ExpectStatus(http.StatusNotFound)
	l.stopAndVerify()

	foreignNode.Join = nil
	theirs.StartNodes(foreignNode)
	theirs.NewFirstClient().Get(probe.RecordPath(receipt)).ExpectOK()
}

func TestANodeCannotTakeTheNameOfARunningMember(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	first, duplicate := cluster.Nodes[0], cluster.AddNode("--name", "node1")
	cluster.WaitForLog(first, "another --name")
	cluster.NewFirstClient().Get("/v1/cluster").ExpectFields(M{"members.#": 1, "members.0.addr": first.ClusterAddr})
	cluster.NewClient(duplicate).WaitForFields("/healthz", M{"status": "alive"})
	cluster.NewClient(duplicate).Get("/readyz").ExpectStatus(http.StatusServiceUnavailable)

	requireNoError(t, duplicate.Stop())
	duplicate.Args = nil
	cluster.StartNodes(duplicate)
	cluster.WaitForMembers(cluster.Nodes)

	requireNoError(t, duplicate.Stop())
	duplicate.Name = "renamed"
	cluster.StartNodes(duplicate)
	cluster.WaitForMembers(cluster.Nodes)
}

func TestARollingRestartFailsNoWriteAndSkipsNoRecord(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "64KiB")
	l := startLoad(cluster)
	// The leader goes first and last, so that its successor is restarted while it leads too.
	leader, others := cluster.WaitForRoles()
	for _, n := range []*localcluster.Node{leader, others[0], others[1], leader} {
		requireNoError(t, n.Stop())
		l.waitForProgress()
		cluster.StartNodes(n)
	}
	cluster.WaitForMembers(cluster.Nodes)
	l.stopAndVerify()
}
