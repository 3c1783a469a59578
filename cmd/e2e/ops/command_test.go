package ops

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// commandResult is the output and exit error of a command.
type commandResult struct {
	t              *testing.T
	stdout, stderr string
	err            error
}

func newCommand(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(newContext(t), clustertest.GetBinary(t), args...)
	cmd.Env = []string{}
	return cmd
}

func runCommand(t *testing.T, cmd *exec.Cmd) commandResult {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	return commandResult{t, stdout.String(), stderr.String(), err}
}

// runOffline runs a command that needs no server.
func runOffline(t *testing.T, args ...string) commandResult {
	return runCommand(t, newCommand(t, args...))
}

// runCLI runs a client command against one node.
func runCLI(cluster fixture.Cluster, n *localcluster.Node, args ...string) commandResult {
	cmd := newCommand(cluster.T, args...)
	cmd.Env = []string{"PLAIT_URL=" + n.URL, "PLAIT_KEY=" + cluster.RootKey}
	return runCommand(cluster.T, cmd)
}

func (o commandResult) expectOutput(substrings ...string) string {
	o.t.Helper()
	if o.err != nil {
		o.t.Fatalf("the command ended with %v:\n%s", o.err, o.stderr)
	}
	probe.ExpectSubstrings(o.t, o.stdout, substrings...)
	return o.stdout
}

func (o commandResult) expectFailure(substrings ...string) {
	o.t.Helper()
	if o.err == nil || strings.Count(o.stderr, "\n") != 1 {
		o.t.Fatalf("expected a failure in one line, got %v:\n%s%s", o.err, o.stdout, o.stderr)
	}
	probe.ExpectSubstrings(o.t, o.stderr, substrings...)
}
