// Package clustertest starts real Plait clusters for Go tests.
//
// A cluster is closed when its test ends. The test fails if a node logged a data
// race or a panic, and a failed test prints the end of every node's log.
package clustertest

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

const (
	readyTimeout  = 90 * time.Second
	tailLineCount = 40
	crashBytes    = 8 << 10
)

var crashPattern = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |panic serving`)

// Start starts a cluster whose nodes all get args, and waits until it is ready.
func Start(t testing.TB, nodeCount int, args ...string) *localcluster.Cluster {
	t.Helper()
	return StartWithOptions(t, localcluster.Options{Nodes: nodeCount, Args: args})
}

// StartWithOptions is Start with all of the launcher's options.
func StartWithOptions(t testing.TB, o localcluster.Options) *localcluster.Cluster {
	t.Helper()
	c := New(t, o)
	ctx, cancel := context.WithTimeout(t.Context(), readyTimeout)
	defer cancel()
	if err := c.Start(ctx); err != nil {
		t.Fatal(err)
	}
	return c
}

// New configures a cluster without starting it. Binary and Dir may be left empty.
func New(t testing.TB, o localcluster.Options) *localcluster.Cluster {
	t.Helper()
	if o.Binary == "" {
		o.Binary = GetBinary(t)
	}
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	c, err := localcluster.New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		checkLogs(t, c)
	})
	return c
}

// ReservePorts reserves a block of free ports until the test ends.
func ReservePorts(t testing.TB) *localcluster.Ports {
	t.Helper()
	ports, err := localcluster.ReservePorts()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ports.Release)
	return ports
}

func checkLogs(t testing.TB, c *localcluster.Cluster) {
	t.Helper()
	for _, n := range c.Nodes {
		log := n.Log()
		if match := crashPattern.FindStringIndex(log); match != nil {
			t.Errorf("%s logged a race or a panic:\n%s", n.Name, log[match[0]:min(len(log), match[0]+crashBytes)])
		}
	}
	if t.Failed() {
		for _, n := range c.Nodes {
			t.Logf("log tail of %s:\n%s", n.Name, n.LogTail(tailLineCount))
		}
	}
}
