package localcluster

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Node is one server. Its exported fields are read at each Start, so they may
// be changed while it is down.
type Node struct {
	Name        string
	URL         string // its host and port are also the address to listen on
	ClusterAddr string
	Dir         string // the data directory
	Binary      string
	Join        []string // for --join
	Expect      int      // for --bootstrap-expect; 0 leaves it out
	Args        []string // additional flags
	Env         []string // additional NAME=value pairs, which override the cluster's key and secret
	Wrap        []string // a command that execs the server, such as "ip netns exec n1"

	credentials *Credentials
	client      *http.Client
	logPath     string
	process     atomic.Pointer[Process] // the latest run; nil before the first
}

// Start starts the node's process and does not wait for it to be ready.
func (n *Node) Start() error {
	if n.IsRunning() {
		return fmt.Errorf("start %s: it is already running", n.Name)
	}
	p, err := StartProcess(Command{Args: n.buildCommandLine(), Env: n.buildEnvironment(), LogPath: n.logPath})
	if err != nil {
		return fmt.Errorf("start %s: %w", n.Name, err)
	}
	n.process.Store(p)
	return nil
}

// PID is the id of the latest process, or 0 before the first.
func (n *Node) PID() int { return n.getLatestProcess().PID() }

// IsRunning reports whether the node has a process, paused or not.
func (n *Node) IsRunning() bool { return n.getLatestProcess().IsRunning() }

// Exited is closed once the latest process has ended.
func (n *Node) Exited() <-chan struct{} { return n.getLatestProcess().Exited() }

// Wait waits for the latest process to end and returns its exit error.
func (n *Node) Wait() error { return n.getLatestProcess().Wait() }

// Stop sends SIGTERM, waits, and returns the exit error.
func (n *Node) Stop() error { return n.getLatestProcess().Stop() }

// Kill ends the node as a crash would, and waits until it has exited.
func (n *Node) Kill() error { return n.getLatestProcess().Kill() }

// Pause freezes the node with its sockets open.
func (n *Node) Pause() error { return n.getLatestProcess().Pause() }

// Resume undoes Pause.
func (n *Node) Resume() error { return n.getLatestProcess().Resume() }

// Log returns the node's output from all of its runs.
func (n *Node) Log() string {
	text, err := os.ReadFile(n.logPath)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of Log.
func (n *Node) LogTail(lineCount int) string {
	lines := strings.Split(strings.TrimRight(n.Log(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-lineCount):], "\n")
}

func (n *Node) getLatestProcess() *Process {
	if p := n.process.Load(); p != nil {
		return p
	}
	return neverStarted
}

func (n *Node) buildCommandLine() []string {
	_, listen, _ := strings.Cut(n.URL, "://")
	args := []string{n.Binary, "serve", "--name", n.Name, "--data", n.Dir, "--listen", listen}
	if n.credentials.Secret != "" {
		args = append(args, "--cluster-listen", n.ClusterAddr)
	}
	if len(n.Join) > 0 {
		args = append(args, "--join", strings.Join(n.Join, ","))
	}
	if n.Expect > 0 {
		args = append(args, "--bootstrap-expect", strconv.Itoa(n.Expect))
	}
	return slices.Concat(n.Wrap, args, n.Args)
}

func (n *Node) buildEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "PLAIT_") })
	env = append(env, "PLAIT_ROOT_KEY="+n.credentials.RootKey)
	if n.credentials.Secret != "" {
		env = append(env, "PLAIT_CLUSTER_SECRET="+n.credentials.Secret)
	}
	return append(env, n.Env...)
}
