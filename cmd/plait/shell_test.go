package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// shell runs the built binary as a user would, in its own directory.
type shell struct {
	*testing.T
	cluster *localcluster.Cluster
	dir     string
	env     []string
}

func newShell(t *testing.T) shell {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "PLAIT_") })
	// The race detector would otherwise delay every exit by a second.
	return shell{T: t, dir: t.TempDir(), env: append(env, "GORACE=atexit_sleep_ms=0")}
}

func newClusterShell(t *testing.T, nodes int, flags ...string) shell {
	s := newShell(t)
	s.cluster = clustertest.Start(t, nodes, flags...)
	return s.withEnv("PLAIT_URL="+strings.Join(s.cluster.URLs(), ","), "PLAIT_KEY="+s.cluster.RootKey)
}

func (s shell) withEnv(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

// newCommand splits line at spaces.
func (s shell) newCommand(line string, extra ...string) *exec.Cmd {
	binary := clustertest.GetBinary(s)
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, append(strings.Fields(line), extra...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// runWithInput runs a command that must exit with code, and returns its output.
func (s shell) runWithInput(input string, code int, line string, extra ...string) (stdout, stderr string) {
	s.Helper()
	var out, stderrBuffer bytes.Buffer
	cmd := s.newCommand(line, extra...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &stderrBuffer
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.Fatalf("plait %s: %v, expected exit code %d\n%s", line, err, code, &stderrBuffer)
	}
	return out.String(), stderrBuffer.String()
}

func (s shell) run(line string, extra ...string) string {
	s.Helper()
	out, _ := s.runWithInput("", 0, line, extra...)
	return out
}

// requireFailure checks for an exit code, and for one line of error that contains expected.
func (s shell) requireFailure(code int, expected, line string, extra ...string) {
	s.Helper()
	out, message := s.runWithInput("", code, line, extra...)
	if s.requireContains(message, expected); out != "" || strings.Count(message, "\n") != 1 {
		s.Fatalf("plait %s printed %q and %q", line, out, message)
	}
}

func (s shell) requireContains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%q is not in:\n%.2000s", part, text)
		}
	}
}

func (s shell) requireEqual(actual, expected string) {
	s.Helper()
	if actual != expected {
		s.Fatalf("got %d bytes: %.500q\nexpected %d bytes: %.500q", len(actual), actual, len(expected), expected)
	}
}

func (s shell) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// getField returns the JSON text of one field of what a command prints with --json.
func (s shell) getField(name, line string) string {
	s.Helper()
	var object map[string]json.RawMessage
	s.requireNoError(json.Unmarshal([]byte(s.run(line, "--json")), &object))
	return strings.Trim(string(object[name]), `"`)
}

// withProxy sends the requests to handler, which can forward them to the first node.
func (s shell) withProxy(handler func(w http.ResponseWriter, r *http.Request, forward http.Handler)) shell {
	node, err := url.Parse(s.cluster.URLs()[0])
	s.requireNoError(err)
	forward := httputil.NewSingleHostReverseProxy(node)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler(w, r, forward) }))
	s.Cleanup(proxy.Close)
	return s.withEnv("PLAIT_URL=" + proxy.URL)
}

func (s shell) readPayloads(agent string) string {
	s.Helper()
	return s.run("tail --no-follow --payload --agent", agent)
}

// job is a command that is still running.
type job struct {
	shell
	*exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	outPipe io.Closer
	stderr  bytes.Buffer
}

func (s shell) start(line string) *job {
	s.Helper()
	j := &job{shell: s, Cmd: s.newCommand(line)}
	j.Stderr = &j.stderr
	var err error
	j.in, err = j.StdinPipe()
	s.requireNoError(err)
	out, err := j.StdoutPipe()
	s.requireNoError(err)
	j.out, j.outPipe = bufio.NewReader(out), out
	s.requireNoError(j.Start())
	return j
}

func (j *job) writeInput(text string) {
	j.Helper()
	_, err := io.WriteString(j.in, text)
	j.requireNoError(err)
}

func (j *job) requireOutput(expected string) {
	j.Helper()
	actual := make([]byte, len(expected))
	n, _ := io.ReadFull(j.out, actual)
	j.requireEqual(string(actual[:n]), expected)
}

func (j *job) requireExit(code int) (stderr string) {
	j.Helper()
	if err := j.Wait(); j.ProcessState.ExitCode() != code {
		j.Fatalf("%v, expected exit code %d\n%s", err, code, &j.stderr)
	}
	return j.stderr.String()
}
