package ops

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestASeqThatARecoveryDiscardedIsAViewChange(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	node, c := cluster.Nodes[0], cluster.NewFirstClient()
	surviving := c.WriteRecords("orders", 3)

	// A copy of the data directory stands for a replica that missed the later records.
	requireNoError(t, node.Stop())
	staleDirectory := filepath.Join(t.TempDir(), "data")
	requireNoError(t, os.CopyFS(staleDirectory, os.DirFS(node.Dir)))
	cluster.StartNodes(node)
	c.WriteRecords("orders", 5)
	c.WriteRecord("refunds")
	oldViews := map[string]string{}
	for _, agent := range []string{"orders", "refunds"} {
		oldViews[agent] = c.Get(probe.RecordsPath(agent)).ExpectOK().Str("view")
	}
	requireNoError(t, node.Stop())

	runOffline(t, "recover", "--data", staleDirectory, "--accept-loss").expectOutput()
	recovered := startInDirectory(t, staleDirectory)
	c = recovered.NewFirstClient()
	expectSeqIsRejected := func(agent string, seq int) {
		t.Helper()
		for _, path := range []string{probe.RecordsPath(agent), "/v1/agents/" + agent + "/stream"} {
			c.Get(probe.AddQuery(path, "after_seq", seq, "view", oldViews[agent])).ExpectProblem(problem.ViewChanged)
		}
	}
	expectSeqIsRejected("orders", 8)

	rewritten := c.WriteRecords("orders", 7)
	c.WriteRecords("refunds", 2)
	for _, restart := range []bool{false, true} {
		if restart {
			requireNoError(t, recovered.Nodes[0].Stop())
			recovered.StartNodes(recovered.Nodes[0])
		}
		expectSeqIsRejected("orders", 4)
		expectSeqIsRejected("orders", 8)
		expectSeqIsRejected("refunds", 1)

		for name, position := range (M{"after_seq": 3, "after_hlc": last(surviving).Cursor()}) {
			stream := c.OpenStream(probe.AddQuery("/v1/agents/orders/stream", name, position, "view", oldViews["orders"])).ExpectRecords(rewritten...)
			newView := stream.Ready.Str("view")
			if newView == oldViews["orders"] {
				t.Fatalf("view %s did not change in the recovery", newView)
			}
			c.Get(probe.AddQuery(probe.RecordsPath("orders"), "after_seq", 8, "view", newView)).ExpectOK().ExpectFields(M{"records.#.seq": []int{9, 10}})
		}
	}
}
