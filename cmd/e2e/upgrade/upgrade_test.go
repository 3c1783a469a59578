package upgrade

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestRollingUpgradeFromTheFirstRelease(t *testing.T) {
	f := startMixedCluster(t)
	state := createStoredState(f)
	load := startLoad(f)
	load.waitForProgress()
	lastNode := f.WaitForLeader()
	verifyNewCLINamesTheUpgrade(f, lastNode)
	firstNode, secondNode := f.getOtherNodes(lastNode)[0], f.getOtherNodes(lastNode)[1]
	verifyMixedCluster := func() {
		load.waitForProgress()
		state.verifyLevel1()
	}

	t.Logf("upgrading %s after SIGTERM; it installs a snapshot of the first release", firstNode.Name)
	probe.RequireNoError(t, firstNode.Stop())
	firstNode.Binary = f.newBinary
	f.startFromSnapshot(firstNode)
	verifyMixedCluster()

	t.Logf("upgrading %s after SIGKILL; it replays a raft log of the first release", secondNode.Name)
	probe.RequireNoError(t, secondNode.Kill())
	f.startUpgraded(secondNode)
	verifyMixedCluster()

	t.Logf("%s, on the first release, installs a snapshot of an upgraded leader", lastNode.Name)
	probe.RequireNoError(t, lastNode.Stop())
	load.waitForProgress()
	// A stopped member still holds the level back.
	state.verifyUpgradeRequired(f.WaitForLeader())
	f.startFromSnapshot(lastNode)
	verifyMixedCluster()

	t.Logf("%s leads again", lastNode.Name)
	f.electLeader(lastNode)
	verifyMixedCluster()

	t.Logf("upgrading %s", lastNode.Name)
	probe.RequireNoError(t, lastNode.Stop())
	f.startUpgraded(lastNode)
	state.verifyLevel2()
	load.waitForProgress()
	load.stopAndVerify()

	t.Log("restarting every node")
	listings := state.getListings(firstNode)
	probe.RequireNoError(t, firstNode.Kill())
	probe.RequireNoError(t, secondNode.Kill())
	probe.RequireNoError(t, lastNode.Stop())
	verifyDowngradeIsRejected(f, lastNode)
	f.startAndWaitForCluster(f.Nodes...)
	state.verifyListings(listings)
	load.verifyReplicas()
	state.verifyLevel2()

	t.Log("a first-release node tries to join")
	verifyJoinIsRejected(f)
	state.verifyLevel2()

	t.Run("CLI", func(t *testing.T) { testFirstReleaseCLI(t, f) })
	t.Run("Go SDK", func(t *testing.T) { testFirstReleaseGoSDK(t, f) })
	t.Run("TypeScript SDK", func(t *testing.T) { testFirstReleaseTypeScriptSDK(t, f) })
}

func verifyNewCLINamesTheUpgrade(f *mixedCluster, node *localcluster.Node) {
	tail := exec.CommandContext(f.T.Context(), f.newBinary, "tail", "--agent", "filler", "--no-follow")
	tail.Env = append(os.Environ(), "PLAIT_URL="+node.URL, "PLAIT_KEY="+f.RootKey)
	f.newVersionedClient(node).WriteRecord("filler")
	if output, err := tail.CombinedOutput(); err == nil || !strings.Contains(string(output), "upgrade") {
		f.T.Fatalf("expected an error that names the upgrade, got %v: %s", err, output)
	}
}

// verifyDowngradeIsRejected starts the first release on the data directory of a stopped, upgraded node.
func verifyDowngradeIsRejected(f *mixedCluster, node *localcluster.Node) {
	node.Binary = f.firstRelease.getBinaryPath()
	defer func() { node.Binary = f.newBinary }()
	probe.RequireNoError(f.T, node.Start())
	clustertest.WaitUntil(f.T, "the first release to exit", func() bool { return !node.IsRunning() })
	if node.Wait() == nil || !strings.Contains(node.LogTail(1), "format") {
		f.T.Fatalf("expected an error that names the data format, got %v: %s", node.Wait(), node.LogTail(1))
	}
}

func verifyJoinIsRejected(f *mixedCluster) {
	members := f.Nodes
	node, err := f.Add()
	probe.RequireNoError(f.T, err)
	f.Nodes = members
	defer func() { probe.RequireNoError(f.T, node.Kill()) }()
	// The first release logs this after it has tried for several seconds.
	clustertest.WaitUntil(f.T, node.Name+" to exit or report that it has not joined", func() bool {
		response, _ := f.newVersionedClient(node).TryRequest(http.MethodGet, "/readyz", nil)
		if response.Status == http.StatusOK {
			f.T.Fatalf("%s joined the cluster on the first release", node.Name)
		}
		return !node.IsRunning() || strings.Contains(node.Log(), "waiting to")
	})
	for _, member := range members {
		f.newVersionedClient(member).Get("/v1/cluster").ExpectOK().ExpectFields(M{"feature_level": 2, "members.#": len(members)})
		f.newVersionedClient(member).WriteRecord("filler")
	}
}
