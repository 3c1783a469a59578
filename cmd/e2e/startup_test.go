package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

var secretVariable = "PLAIT_CLUSTER_SECRET=" + strings.Repeat("s", 32)

func TestAPortInUseIsReportedInOneLine(t *testing.T) {
	t.Parallel()
	// The HTTP port, the cluster port and the one after it.
	for i, flag := range list("--listen", "--cluster-listen", "--cluster-listen") {
		ports := reservePorts(t)
		_, err := listenOn(t, ports.Addr(i))
		requireNoError(t, err)
		startCommand(t, t.TempDir(), secretVariable, "serve", "--listen", ports.Addr(0), "--cluster-listen", ports.Addr(1)).expectFailure(ports.Addr(i), "in use", flag)
	}
}

func TestADataDirectoryInUseIsReportedInOneLineAndIsUnmodified(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	c, dir := cluster.NewFirstClient(), cluster.Nodes[0].Dir
	check := createSampleState(c)
	startCommand(t, t.TempDir(), "serve", "--listen", reservePorts(t).Addr(0), "--data", dir).expectFailure(dir, "in use")
	check(c)
	cluster.KillNodes(cluster.Nodes[0])
	cluster.StartStoppedNodes()
	check(c)
}

func TestAWrongSecretIsReportedInOneLineAndPreventsJoining(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: strings.Repeat("r", 32)})
	ports := reservePorts(t)
	outsider := startCommand(t, t.TempDir(), secretVariable, "serve", "--name", "stranger",
		"--listen", ports.Addr(0), "--cluster-listen", ports.Addr(1), "--join", cluster.Nodes[0].ClusterAddr)
	line := outsider.waitForOutput(`.*PLAIT_CLUSTER_SECRET.*\n`)
	if !strings.Contains(line, cluster.Nodes[0].ClusterAddr) {
		t.Errorf("the line does not name the peer: %s", line)
	}
	cluster.NewFirstClient().Get("/v1/cluster").ExpectOK().ExpectFields(M{"members.#.name": list("node1")})
}

func TestInvalidSettingsAreReportedInOneLine(t *testing.T) {
	t.Parallel()
	dir, ports := t.TempDir(), reservePorts(t)
	requireNoError(t, os.WriteFile(filepath.Join(dir, "a-file"), nil, 0o600))
	join := list("--cluster-listen", ports.Addr(1), "--join", ports.Addr(1))
	for _, c := range []struct{ env, flags, words []string }{
		{list("PLAIT_ROOT_KEY=fifteen-letters"), nil, list("PLAIT_ROOT_KEY", "16")},
		{nil, join, list("PLAIT_CLUSTER_SECRET")},
		{list(secretVariable[:len(secretVariable)-1]), join, list("PLAIT_CLUSTER_SECRET", "32")},
		{list(secretVariable), list("--cluster-listen", ports.Addr(1), "--advertise", "[::1%lo]:7575"), list("zone", "--advertise")},
		{nil, list("--data", "a-file"), list("a-file")},
		{nil, list("--heartbeat", "0s"), list("--heartbeat")},
		{nil, list("--keep-alive", "often"), list("--keep-alive")},
		{nil, list("--tls-cert", "a-file"), list("--tls-key")},
		{nil, list("--cors-origin", "shop.example"), list("--cors-origin")},
	} {
		startCommand(t, dir, slices.Concat(c.env, list("serve", "--listen", ports.Addr(0)), c.flags)...).expectFailure(c.words...)
	}
}

func TestAClusterWithNoRootKeyGeneratesOneAndLogsWhichNodeHasIt(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Nodes: 3, Env: list("PLAIT_ROOT_KEY=")})
	var holders []*localcluster.Node
	clustertest.WaitUntil(t, "a root key", func() bool {
		holders = slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n *localcluster.Node) bool {
			_, err := os.Stat(filepath.Join(n.Dir, "root.key"))
			return err != nil
		})
		return len(holders) == 1
	})
	key := strings.TrimSpace(readFile(t, holders[0].Dir, "root.key"))
	for _, n := range cluster.Nodes {
		cluster.NewClient(n).WithToken(key).Get("/v1/me").ExpectOK().ExpectFields(M{"admin": true})
		cluster.NewClient(n).WithToken("").Get("/v1/me").ExpectStatus(401)
		clustertest.WaitUntil(t, n.Name+" to log which node has the key", func() bool {
			return slices.ContainsFunc(strings.Split(n.Log(), "\n"), func(line string) bool {
				return strings.Contains(line, "root.key") && strings.Contains(line, holders[0].Name)
			})
		})
	}
}
