package e2e

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// command is a plait process started without the launcher's flags.
type command struct {
	*localcluster.Process
	t       *testing.T
	logPath string
}

// startCommand runs plait in dir. Leading NAME=value arguments set its environment.
func startCommand(t *testing.T, dir string, args ...string) command {
	t.Helper()
	subcommandIndex := slices.IndexFunc(args, func(word string) bool { return !strings.Contains(word, "=") })
	logPath := filepath.Join(t.TempDir(), "output")
	p, err := localcluster.StartProcess(localcluster.Command{
		Args:    slices.Concat(list("sh", "-c", `cd "$0" && exec "$@"`, dir, clustertest.GetBinary(t)), args[subcommandIndex:]),
		Env:     append(list("PATH="+os.Getenv("PATH")), args[:subcommandIndex]...),
		LogPath: logPath,
	})
	requireNoError(t, err)
	c := command{p, t, logPath}
	t.Cleanup(func() {
		_ = p.Kill()
		if t.Failed() {
			t.Logf("plait %v printed:\n%s", args[subcommandIndex:], c.readOutput())
		}
	})
	return c
}

func (c command) readOutput() string { return readFile(c.t, c.logPath) }

// waitForOutput waits for output that matches, and returns the match.
func (c command) waitForOutput(pattern string) string {
	c.t.Helper()
	re := regexp.MustCompile(pattern)
	clustertest.WaitUntil(c.t, "output that matches "+pattern, func() bool { return !c.IsRunning() || re.MatchString(c.readOutput()) })
	if !re.MatchString(c.readOutput()) {
		c.t.Fatalf("the command exited with %v without printing %s", c.Wait(), pattern)
	}
	return re.FindString(c.readOutput())
}

// expectFailure requires the command to fail and print one line that contains each substring.
func (c command) expectFailure(substrings ...string) {
	c.t.Helper()
	clustertest.WaitUntil(c.t, "the command to end", func() bool { return !c.IsRunning() })
	line := strings.TrimSpace(c.readOutput())
	if c.Wait() == nil || strings.Contains(line, "\n") || slices.ContainsFunc(substrings, func(w string) bool { return !strings.Contains(line, w) }) {
		c.t.Errorf("expected a failure and one line with %q, got %v and:\n%s", substrings, c.Wait(), line)
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	requireNoError(t, err)
	return string(content)
}

// listenOn listens on an address until the listener is closed or the test ends.
func listenOn(t *testing.T, addr string) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
	if err == nil {
		t.Cleanup(func() { _ = l.Close() })
	}
	return l, err
}
