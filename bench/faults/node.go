//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

// node is a server process with its host and disk. Each of those is nil if the sandbox does not support it.
type node struct {
	*localcluster.Node
	host *host
	disk *disk
	// isMember is false for the spare node, which a membership change adds.
	isMember atomic.Bool
	// logOffset is the start of the latest process's output.
	logOffset int

	mu             sync.Mutex
	failpoints     failpoint.Settings
	failpointsPath string
}

// getName accepts nil, which stands for any member.
func (n *node) getName() string {
	if n == nil {
		return "a member"
	}
	return n.Name
}

func (n *node) writeFailpoints(update func(*failpoint.Settings)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	update(&n.failpoints)
	data, _ := json.Marshal(n.failpoints)
	return os.WriteFile(n.failpointsPath, data, 0o600)
}

func (n *node) hasExited() bool { return !n.IsRunning() }

// hasReachedCrashPoint reports whether a node that has exited did so at a failpoint.
func (n *node) hasReachedCrashPoint() bool {
	exit, ok := errors.AsType[*exec.ExitError](n.Wait())
	return ok && exit.ExitCode() == failpoint.CrashExitCode
}

// isCorrupt runs "plait verify" on a stopped node.
func (n *node) isCorrupt() bool {
	_, err := runCommand(n.Binary, "verify", "--data", n.Dir)
	return err != nil
}

// The methods below read the process's output, because every fatal error has exit code 1 and the guarantees include
// printing the cause. They match a documented command and text from the OS and the Go runtime, never Plait's wording.

func (n *node) hasPrintedRebuildCommand() bool {
	return strings.Contains(n.Log()[n.logOffset:], "plait rebuild --data "+n.Dir)
}

func (n *node) hasPrintedENOSPC() bool {
	return strings.Contains(n.Log()[n.logOffset:], syscall.ENOSPC.Error())
}

var panicPattern = regexp.MustCompile(`(?m)^panic: .*|^fatal error: .*|.*panic serving.*`)

// findPanic returns the first panic message of any of the node's processes, including one that net/http recovered.
func (n *node) findPanic() string { return panicPattern.FindString(n.Log()) }
