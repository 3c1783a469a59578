package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// allowedOrigin is the shared cluster's --cors-origin.
const allowedOrigin = "https://shop.example"

var (
	suite           suiteTB
	sharedStartOnce sync.Once
	sharedNodes     *localcluster.Cluster
	sharedUseCount  atomic.Int64
)

func TestMain(m *testing.M) {
	// Most tests are not CPU-bound. A -parallel flag overrides this default.
	_ = flag.Set("test.parallel", "6")
	code := m.Run()
	for _, cleanup := range slices.Backward(suite.cleanups) {
		cleanup()
	}
	if suite.failed {
		code = 1
	}
	os.Exit(code)
}

// suiteTB is the testing.TB of the shared cluster, which outlives the test that starts it.
type suiteTB struct {
	testing.TB
	cleanups []func()
	failed   bool
}

func (r *suiteTB) Helper()                         {}
func (r *suiteTB) Cleanup(f func())                { r.cleanups = append(r.cleanups, f) }
func (r *suiteTB) Failed() bool                    { return r.failed }
func (r *suiteTB) Logf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (r *suiteTB) Error(args ...any)               { r.Errorf("%s", fmt.Sprint(args...)) }

func (r *suiteTB) Errorf(format string, args ...any) {
	r.failed = true
	r.Logf(format, args...)
}

// useSharedCluster marks the test parallel and returns root clients of the shared
// cluster's three nodes. Their order rotates, so the leader appears in every position.
func useSharedCluster(t *testing.T) (a, b, c probe.Client) {
	t.Helper()
	t.Parallel()
	sharedStartOnce.Do(func() {
		dir, err := os.MkdirTemp("", "plait-e2e")
		requireNoError(t, err)
		suite.TB = t
		suite.Cleanup(func() { _ = os.RemoveAll(dir) })
		sharedNodes = clustertest.StartWithOptions(&suite, localcluster.Options{Nodes: 3, Dir: dir, Args: []string{"--cors-origin", allowedOrigin}})
	})
	if sharedNodes == nil {
		t.Fatal("the shared cluster did not start")
	}
	all, rotation := fixture.Cluster{Cluster: sharedNodes, T: t}.NewClients(), int(sharedUseCount.Add(1))
	return all[rotation%3], all[(rotation+1)%3], all[(rotation+2)%3]
}

// startSingleNode marks the test parallel and returns a root client of a new standalone node.
func startSingleNode(t *testing.T, args ...string) probe.Client {
	t.Helper()
	t.Parallel()
	return fixture.Start(t, 1, args...).NewFirstClient()
}

// waitForThreeRoles is WaitForRoles for a cluster with three running nodes.
func waitForThreeRoles(cluster fixture.Cluster) (leader, follower, other *localcluster.Node) {
	cluster.T.Helper()
	leader, followers := cluster.WaitForRoles()
	return leader, followers[0], followers[1]
}
