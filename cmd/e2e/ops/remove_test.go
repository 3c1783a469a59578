package ops

import (
	"net/http"
	"slices"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

func memberPath(n *localcluster.Node) string { return "/v1/cluster/members/" + n.Name }

func TestAFollowerAndThenTheLeaderAreRemovedUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	l := startLoad(cluster)
	leader, others := cluster.WaitForRoles()

	// Each node receives the request for its own removal, which is the harder case.
	runCLI(cluster, others[0], "cluster", "remove", others[0].Name).expectOutput()
	cluster.ExpectFailedExit(others[0], "removed from its cluster")
	cluster.WaitForMembers([]*localcluster.Node{leader, others[1]})
	l.waitForProgress()

	leader, last := cluster.WaitForRoles()
	cluster.NewClient(leader).Delete(memberPath(leader)).ExpectStatus(http.StatusNoContent)
	cluster.ExpectFailedExit(leader, "removed from its cluster")
	cluster.WaitForMembers(last)
	l.waitForProgress()

	cluster.NewClient(last[0]).Delete(memberPath(last[0])).ExpectProblem(problem.MembershipConflict, "last voter")

	// A removed node cannot rejoin with its old data directory, but can with an empty one.
	requireNoError(t, leader.Start())
	cluster.ExpectFailedExit(leader, "removed from its cluster", "empty data directory")
	cluster.WipeNode(leader)
	cluster.StartNodes(leader)
	cluster.WaitForMembers([]*localcluster.Node{leader, last[0]})
	l.stopAndVerify()
}

func TestADeadMemberCanBeRemovedButNotTheQuorum(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	l := startLoad(cluster)
	leader, others := cluster.WaitForRoles()
	live, dead := others[0], others[1]
	requireNoError(t, dead.Kill())
	for _, n := range cluster.ListRunningNodes() {
		cluster.NewClient(n).WaitForFields("/v1/cluster", fixture.BuildMemberFields(dead, M{"status": "dead", "voter": true}))
	}

	cluster.NewClient(leader).Delete(memberPath(live)).ExpectProblem(problem.MembershipConflict, live.Name, "1 of 2")
	runCLI(cluster, live, "cluster", "remove", leader.Name).expectFailure("no majority")
	runCLI(cluster, live, "cluster", "remove", "nobody").expectFailure("nobody")
	cluster.NewClient(live).WithToken(cluster.NewClient(live).CreateKey(M{"read": []string{"*"}}).Token).Delete(memberPath(dead)).ExpectProblem(problem.Forbidden)

	runCLI(cluster, live, "cluster", "remove", dead.Name).expectOutput()
	cluster.NewClient(live).Get("/v1/cluster").ExpectFields(M{"members.#": 2})
	requireNoError(t, dead.Start())
	cluster.ExpectFailedExit(dead, "removed from its cluster")
	cluster.WaitForMembers([]*localcluster.Node{leader, live})
	l.stopAndVerify()
}

func TestMembersAreAddedAndRemovedWhileLeadersAreKilled(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "64KiB")
	l := startLoad(cluster)
	crash := func() {
		leader, _ := cluster.WaitForRoles()
		requireNoError(t, leader.Kill())
		requireNoError(t, leader.Start())
	}
	for _, removed := range slices.Clone(cluster.Nodes[:2]) {
		added := cluster.AddNode()
		cluster.WaitForLog(added, "a node is up")
		crash()
		cluster.WaitForMembers(cluster.ListRunningNodes())
		l.waitForProgress()

		staying := slices.DeleteFunc(cluster.ListRunningNodes(), func(n *localcluster.Node) bool { return n == removed })
		removal := make(chan error, 1)
		go func() { removal <- l.client.RemoveMember(t.Context(), removed.Name) }()
		crash()
		// With a node down the removal may be rejected as unsafe, and an operator would retry.
		t.Logf("the first request returned: %v", <-removal)
		clustertest.WaitUntil(t, "the removal", func() bool {
			response, _ := cluster.NewClient(added).TryRequest(http.MethodDelete, memberPath(removed), nil)
			return response.Status == http.StatusNotFound
		})
		cluster.ExpectFailedExit(removed, "removed from its cluster")
		cluster.WaitForMembers(staying)
	}
	l.stopAndVerify()
}
