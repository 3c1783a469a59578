//go:build linux

package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

const retainAge = time.Second

var serverArgs = []string{"--snapshot-bytes", "96KiB", "--retain-age", retainAge.String(), "--heartbeat", "300ms"}

// cluster controls the processes, disks and links of the nodes under test. It does not use their API.
type cluster struct {
	report    *reporter
	outputDir string
	processes *localcluster.Cluster
	nodes     []*node
}

// provision prepares the members and one spare node, but starts none.
func (c *cluster) provision(s *sandbox, voterCount int, disabled failpoint.Safeguard) {
	var err error
	c.processes, err = localcluster.New(localcluster.Options{Binary: s.binary, Dir: c.outputDir, Nodes: voterCount + 1, Args: serverArgs})
	c.report.abortOnError(err)
	tempDir, err := os.MkdirTemp(s.tempDir, "run")
	c.report.abortOnError(err)
	var bridge *network
	if s.networkErr == nil {
		bridge, err = newNetwork(tempDir)
		c.report.abortOnError(err)
	}
	var joinAddresses []string
	for index, server := range c.processes.Nodes {
		n := &node{Node: server, failpointsPath: filepath.Join(tempDir, server.Name+".json")}
		n.Dir = filepath.Join(tempDir, n.Name, "data")
		if bridge != nil {
			n.host, err = bridge.addHost(index)
			c.report.abortOnError(err)
			n.URL, n.ClusterAddr, n.Wrap = "http://"+n.host.ip+":7475", n.host.ip+":7575", n.host.wrapCommand()
		}
		if s.diskErr == nil {
			n.disk, err = newDisk(filepath.Dir(n.Dir))
			c.report.abortOnError(err)
		}
		n.Env = []string{failpoint.SettingsVariable + "=" + n.failpointsPath}
		n.isMember.Store(index < voterCount)
		c.setFailpoints(n, func(settings *failpoint.Settings) { settings.Disabled = disabled })
		c.nodes, joinAddresses = append(c.nodes, n), append(joinAddresses, n.ClusterAddr)
	}
	if voterCount == 1 {
		c.processes.Secret, joinAddresses = "", nil
	}
	for _, n := range c.nodes {
		n.Join, n.Expect = joinAddresses, voterCount
	}
}

// close kills the nodes and removes their disks. After a violation it first copies their data to outputDir.
func (c *cluster) close() {
	if c.processes == nil {
		return
	}
	c.report.failOnError(c.processes.Close())
	for _, n := range c.nodes {
		if message := n.findPanic(); message != "" {
			c.report.fail(processStability, "%s: %s", n.Name, message)
		}
	}
	for _, n := range c.nodes {
		if c.report.ctx.Err() != nil {
			_, _ = runCommand("cp", "-r", n.Dir, filepath.Join(c.outputDir, n.Name)) // the spare node has no data
		}
		if n.disk != nil {
			c.report.failOnError(n.disk.remove())
		}
	}
}

func (c *cluster) listMembers() []*node { return c.listMembersExcept() }

func (c *cluster) listMembersExcept(excluded ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !n.isMember.Load() || slices.Contains(excluded, n) })
}

func (c *cluster) pickMember() *node { return pickRandom(c.listMembers()) }

func (c *cluster) findSpare() *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return !n.isMember.Load() })]
}

func (c *cluster) setFailpoints(n *node, update func(*failpoint.Settings)) {
	c.report.abortOnError(n.writeFailpoints(update))
}

func (c *cluster) setClockSkew(n *node, skew time.Duration) {
	c.setFailpoints(n, func(settings *failpoint.Settings) { settings.ClockSkewNs = int64(skew) })
}

func (c *cluster) startNodes(nodes ...*node) {
	for _, n := range nodes {
		n.logOffset = len(n.Log())
		c.report.abortOnError(n.Start())
	}
}

func (c *cluster) requireRunning(n *node) {
	if n.hasExited() {
		c.report.abort(processStability, "%s exited unexpectedly (%v): %s", n.Name, n.Wait(), n.LogTail(1))
	}
}

// killNodes sends SIGSTOP to all of the nodes first, so that none observes the failure of another.
func (c *cluster) killNodes(nodes ...*node) {
	for _, n := range nodes {
		c.requireRunning(n)
		c.report.abortOnError(n.Pause())
	}
	for _, n := range nodes {
		c.report.abortOnError(n.Kill())
	}
}

// dropUnsyncedWrites simulates power loss on the disks of killed nodes.
func (c *cluster) dropUnsyncedWrites(nodes ...*node) {
	for _, n := range nodes {
		c.report.abortOnError(n.disk.shutDown())
		c.report.abortOnError(n.disk.remount())
	}
}

// tearUnsyncedWrites simulates power loss in which a random half of the unsynced pages is persisted.
func (c *cluster) tearUnsyncedWrites(random *rand.Rand, nodes ...*node) {
	for _, n := range nodes {
		c.report.abortOnError(n.disk.flushRandomPages(random))
	}
	c.dropUnsyncedWrites(nodes...)
}

// partition maps each node to the peers whose packets it drops. Clients still reach every node.
type partition map[*node][]*node

// planIsolation returns the partition between the isolated nodes and all others, including the spare node.
func (c *cluster) planIsolation(isolated ...*node) partition {
	blocked := partition{}
	for _, outside := range c.nodes {
		if slices.Contains(isolated, outside) {
			continue
		}
		for _, inside := range isolated {
			blocked[outside], blocked[inside] = append(blocked[outside], inside), append(blocked[inside], outside)
		}
	}
	return blocked
}

func (c *cluster) applyPartition(blocked partition) (heal func()) {
	for n, peers := range blocked {
		var matches []string
		for _, peer := range peers {
			matches = append(matches, "ip saddr "+peer.host.ip)
		}
		c.report.abortOnError(n.host.setDropRules("input", matches...))
	}
	return func() {
		for n := range blocked {
			c.report.abortOnError(n.host.clearDropRules())
		}
	}
}
