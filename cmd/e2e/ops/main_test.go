package ops

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

type M = probe.M

var (
	requireNoError = probe.RequireNoError
	newContext     = clustertest.NewContext
	reservePorts   = clustertest.ReservePorts
)

const clusterSecret = "a secret that the nodes of these tests share"

func TestMain(m *testing.M) {
	// The tests are not CPU-bound. A -parallel flag overrides this default.
	_ = flag.Set("test.parallel", "4")
	os.Exit(m.Run())
}

// startInDirectory starts a standalone node on the data directory dir.
func startInDirectory(t *testing.T, dir string, args ...string) fixture.Cluster {
	t.Helper()
	return fixture.StartWithOptions(t, localcluster.Options{Args: args, Configure: func(i int, n *localcluster.Node) {
		if i == 0 {
			n.Dir = dir
		}
	}})
}

// newSizedRecord returns a record with a payload of about n bytes.
func newSizedRecord(n int) M { return M{"payload": strings.Repeat("x", n)} }
