package upgrade

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

type M = probe.M

// mixedCluster is a three-node cluster that starts on the first release.
type mixedCluster struct {
	fixture.Cluster
	firstRelease release
	newBinary    string
}

func startMixedCluster(t *testing.T) *mixedCluster {
	f := &mixedCluster{firstRelease: buildFirstRelease(t), newBinary: clustertest.GetBinary(t)}
	f.Cluster = fixture.StartWithOptions(t, localcluster.Options{Binary: f.firstRelease.getBinaryPath(), Nodes: 3, Args: []string{"--snapshot-bytes", "256KiB"}})
	return f
}

func (f *mixedCluster) isUpgraded(node *localcluster.Node) bool { return node.Binary == f.newBinary }

// newVersionedClient returns a root client. The OpenAPI document describes only the responses of upgraded nodes.
func (f *mixedCluster) newVersionedClient(node *localcluster.Node) probe.Client {
	client := f.NewClient(node)
	if !f.isUpgraded(node) {
		return client.WithoutValidation()
	}
	return client
}

func (f *mixedCluster) getOtherNodes(excluded ...*localcluster.Node) []*localcluster.Node {
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(node *localcluster.Node) bool { return slices.Contains(excluded, node) })
}

// startAndWaitForCluster starts stopped nodes, and waits until every running node is ready.
func (f *mixedCluster) startAndWaitForCluster(nodes ...*localcluster.Node) {
	f.T.Helper()
	f.StartNodes(nodes...)
	probe.RequireNoError(f.T, f.WaitReady(clustertest.NewContext(f.T)))
}

func (f *mixedCluster) startUpgraded(node *localcluster.Node) {
	f.T.Helper()
	node.Binary = f.newBinary
	f.startAndWaitForCluster(node)
}

// electLeader makes a follower the leader, by leaving it as the only running node that has the newest entry.
func (f *mixedCluster) electLeader(candidate *localcluster.Node) {
	f.T.Helper()
	clustertest.WaitUntil(f.T, candidate.Name+" to become the leader", func() bool {
		leader := f.WaitForLeader()
		if leader == candidate {
			return true
		}
		staleNode := f.getOtherNodes(leader, candidate)[0]
		probe.RequireNoError(f.T, staleNode.Stop())
		f.writeFiller(leader, 1)
		probe.RequireNoError(f.T, leader.Kill())
		f.startAndWaitForCluster(staleNode)
		f.startAndWaitForCluster(leader)
		return false
	})
}

// writeFiller writes a record of byteCount incompressible bytes to an agent that no consumer reads.
func (f *mixedCluster) writeFiller(node *localcluster.Node, byteCount int) {
	f.T.Helper()
	payload := make([]byte, byteCount)
	_, _ = rand.Read(payload) // It never fails.
	clustertest.WaitUntil(f.T, node.Name+" to accept a write", func() bool {
		response, err := f.newVersionedClient(node).TryRequest(http.MethodPost, probe.RecordsPath("filler"), M{"payload": payload})
		return err == nil && response.Status == http.StatusCreated
	})
}

// compactLogs writes until the running nodes have discarded the raft entries that a stopped node needs. A node
// keeps 16 MiB of entries in memory, and on disk those since its previous snapshot.
func (f *mixedCluster) compactLogs(stopped *localcluster.Node) {
	f.T.Helper()
	for range 20 {
		f.writeFiller(f.getOtherNodes(stopped)[0], 750_000)
	}
}

// startFromSnapshot starts a stopped node, and requires it to install a snapshot of the leader.
func (f *mixedCluster) startFromSnapshot(node *localcluster.Node) {
	f.T.Helper()
	f.compactLogs(node)
	logOffset := len(node.Log())
	f.startAndWaitForCluster(node)
	if !strings.Contains(node.Log()[logOffset:], "caught up from the leader's snapshot") {
		f.T.Fatalf("%s became ready without installing a snapshot", node.Name)
	}
}
