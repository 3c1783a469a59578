package stock

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// server is a single node with an auto slot on the agent "orders".
type server struct {
	probe.Client
	cluster fixture.Cluster
	slot    probe.Slot
}

func startServer(t *testing.T) server {
	t.Helper()
	t.Parallel()
	cluster := fixture.Start(t, 1)
	c := cluster.NewFirstClient()
	return server{c, cluster, c.CreateSlot(c.CreatePublication("orders"))}
}

func (f server) writePayload(payload string) probe.Doc {
	f.T.Helper()
	return f.WriteRecord("orders", probe.M{"payload": payload})
}

// startClient runs a program until the test ends, and returns its lines of output.
func (f server) startClient(program string, args ...string) <-chan string {
	f.T.Helper()
	ctx := f.T.Context()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "PLAIT_KEY="+f.Token, "PYTHONUTF8=1"), f.T.Output()
	stdout, err := cmd.StdoutPipe()
	probe.RequireNoError(f.T, err)
	probe.RequireNoError(f.T, cmd.Start())
	f.T.Cleanup(func() { _ = cmd.Wait() })
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
			}
		}
	}()
	return lines
}

func expectLine(t testing.TB, lines <-chan string, expected string) {
	t.Helper()
	select {
	case actual := <-lines:
		if actual != expected {
			t.Fatalf("the client printed %q, expected %q", actual, expected)
		}
	case <-time.After(clustertest.Timeout):
		t.Fatalf("timed out waiting for the client to print %q", expected)
	}
}

func expectMetric(f server, sample string) {
	f.T.Helper()
	if !strings.Contains(f.Get("/metrics").ExpectOK().Raw, sample+"\n") {
		f.T.Fatalf("/metrics lacks %s", sample)
	}
}
