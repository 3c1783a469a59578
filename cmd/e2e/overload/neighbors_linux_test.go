package overload

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/neighbor"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// reservedBytes is what RLIMIT_DATA counts beyond resident memory: thread stacks, and heap that the runtime has released.
const reservedBytes = 256 << 20

func TestOneKeyNeitherStallsNorExhaustsANode(t *testing.T) {
	for _, c := range neighbor.Cases {
		t.Run(c.Name, func(t *testing.T) {
			cluster := fixture.StartWithOptions(t, localcluster.Options{Configure: func(_ int, n *localcluster.Node) {
				n.Wrap = []string{"prlimit", fmt.Sprint("--nofile=", cmp.Or(c.OpenFiles, 4096))}
				if !clustertest.IsRaceEnabled() {
					n.Wrap = append(n.Wrap, fmt.Sprint("--data=", c.MaxResidentBytes+reservedBytes))
				}
			}})
			node, root := cluster.Nodes[0], cluster.NewFirstClient()
			other := root.WithToken(root.CreateKey(probe.M{"write": []string{"other"}, "read": []string{"other"}}).Token)
			other.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
			runRound, err := c.Prepare(t.Context(), neighbor.Client{Addr: strings.TrimPrefix(node.URL, "http://"), Token: cluster.RootKey})
			probe.RequireNoError(t, err)

			result := make(chan error, 1)
			go func() { result <- runRound(t.Context()) }()
			var maxDuration time.Duration
			for ticks := time.Tick(20 * time.Millisecond); ; <-ticks {
				start := time.Now()
				stream := other.OpenStream("/v1/agents/other/stream?after_hlc=latest")
				stream.ExpectRecords(other.WriteRecord("other")).Close()
				if maxDuration = max(maxDuration, time.Since(start)); len(result) > 0 {
					break
				}
			}
			probe.RequireNoError(t, <-result)

			process, _ := procfs.NewProc(node.PID())
			status, err := process.NewStatus()
			probe.RequireNoError(t, err)
			t.Logf("peak memory %d MiB, slowest delivery %v", status.VmHWM>>20, maxDuration)
			if status.VmHWM > c.MaxResidentBytes && !clustertest.IsRaceEnabled() {
				t.Errorf("peak memory exceeds %d MiB", c.MaxResidentBytes>>20)
			}
		})
	}
}
