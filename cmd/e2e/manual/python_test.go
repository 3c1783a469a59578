//go:build unix

package manual

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestThePythonConsumerHandlesTombstonesAndSurvivesAKill(t *testing.T) {
	page := newPageRunner(t, "docs/python.md")
	cluster := fixture.Start(t, 1, "--heartbeat", "200ms")
	node := cluster.Nodes[0]
	api := cluster.NewFirstClient()
	api.Post("/v1/publications", probe.M{"name": "order-events", "agents": []string{"orders"}}).ExpectStatus(http.StatusCreated)
	first := api.WriteRecord("orders", probe.M{"payload": "Zoë"})

	output := must(os.Create(filepath.Join(page.dir, "output")))
	defer output.Close()
	consumer := exec.CommandContext(t.Context(), "python3", "-c", page.blocks["python"][0])
	consumer.Env = append(os.Environ(), "PLAIT_URL="+node.URL, "PLAIT_KEY="+cluster.RootKey, "PYTHONUTF8=1")
	consumer.Stdout, consumer.Stderr = output, t.Output()
	probe.RequireNoError(t, consumer.Start())
	t.Cleanup(func() { _ = consumer.Wait() })
	waitForAck := func(receipt probe.Doc) {
		clustertest.WaitUntil(t, "the consumer's ACK", func() bool {
			return api.Get("/v1/publications/order-events/slots/reports").Int("acked_hlc") == receipt.Cursor()
		})
	}
	waitForAck(first)
	waitForAck(api.Delete(probe.RecordPath(first)).ExpectOK().Doc)
	probe.RequireNoError(t, node.Kill())
	probe.RequireNoError(t, node.Start())
	probe.RequireNoError(t, cluster.WaitReady(clustertest.NewContext(t)))
	last := api.WriteRecord("orders", probe.M{"payload": 2})
	waitForAck(last)

	expected := []string{"written " + first.Str("record_id") + ` "Zoë"`, "deleted " + first.Str("record_id"), "written " + last.Str("record_id") + " 2", ""}
	if actual := string(must(os.ReadFile(output.Name()))); actual != strings.Join(expected, "\n") {
		t.Fatalf("the consumer printed:\n%s\nexpected:\n%s", actual, strings.Join(expected, "\n"))
	}
}
