package overload

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// streamingCluster is a cluster with one open slot stream of the agent "orders" on each node.
type streamingCluster struct {
	fixture.Cluster
	streams map[*localcluster.Node]*probe.Stream
}

func startStreamingCluster(t *testing.T, options localcluster.Options) *streamingCluster {
	f := &streamingCluster{Cluster: fixture.StartWithOptions(t, options), streams: map[*localcluster.Node]*probe.Stream{}}
	publication := f.NewClient(f.Nodes[0]).CreatePublication("orders")
	for _, node := range f.Nodes {
		client := f.NewClient(node)
		f.streams[node] = client.OpenStream(client.CreateSlot(publication).StreamPath)
	}
	return f
}

// checkDelivery writes through a node, and expects the record on the stream of every running node.
func (f *streamingCluster) checkDelivery(via *localcluster.Node) {
	f.T.Helper()
	receipt := f.NewClient(via).WriteRecord("orders")
	for node, stream := range f.streams {
		if node.IsRunning() {
			stream.ExpectRecords(receipt)
		}
	}
}

// countLeaderChanges counts the log lines in which a node reports a new leader.
func (f *streamingCluster) countLeaderChanges() (count int) {
	for _, node := range f.Nodes {
		count += strings.Count(node.Log(), "the leader is ")
	}
	return count
}

// suspendNodes denies the nodes all CPU time for a duration.
func (f *streamingCluster) suspendNodes(duration time.Duration, nodes ...*localcluster.Node) {
	for _, node := range nodes {
		probe.RequireNoError(f.T, node.Pause())
	}
	time.Sleep(duration)
	for _, node := range nodes {
		probe.RequireNoError(f.T, node.Resume())
	}
}

func TestLeaderAndStreamsSurviveCPUStarvation(t *testing.T) {
	t.Parallel()
	f := startStreamingCluster(t, localcluster.Options{Nodes: 3})
	leader, followers := f.WaitForRoles()
	expectedChanges := f.countLeaderChanges()
	for range 2 {
		for _, nodes := range [][]*localcluster.Node{{leader}, followers, f.Nodes} {
			f.suspendNodes(750*time.Millisecond, nodes...)
			f.checkDelivery(followers[0])
		}
	}
	if changes := f.countLeaderChanges(); changes != expectedChanges || changes < len(f.Nodes) {
		t.Errorf("the nodes logged %d leader changes, expected %d", changes, expectedChanges)
	}

	// This exceeds every timeout. An election may follow, but no node has observed the loss of its quorum.
	f.suspendNodes(4*time.Second, f.Nodes...)
	f.checkDelivery(followers[0])
}

func TestClusterServesAndFailsOverWithSlowSyncs(t *testing.T) {
	t.Parallel()
	const syncDelay = 150 * time.Millisecond
	f := startStreamingCluster(t, localcluster.Options{Nodes: 3, Configure: func(_ int, node *localcluster.Node) {
		// With --daemonize the server keeps the process id that the launcher signals.
		node.Wrap = []string{
			"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--output=" + os.DevNull,
			"--trace=fsync,fdatasync", "--inject=fsync,fdatasync:delay_enter=" + syncDelay.String(),
		}
	}})
	leader, followers := f.WaitForRoles()
	expectedChanges := f.countLeaderChanges()
	for _, node := range slices.Repeat(f.Nodes, 2) {
		startTime := time.Now()
		if f.checkDelivery(node); time.Since(startTime) < syncDelay {
			t.Fatalf("a write took %s, so its sync was not delayed by %s", time.Since(startTime), syncDelay)
		}
	}
	if changes := f.countLeaderChanges(); changes != expectedChanges {
		t.Errorf("the nodes logged %d leader changes, expected %d", changes, expectedChanges)
	}

	probe.RequireNoError(t, leader.Kill())
	startTime := time.Now()
	f.checkDelivery(followers[0])
	t.Log("failover took", time.Since(startTime))
}

func TestIdleFollowersStayReadyAfterFailover(t *testing.T) {
	t.Parallel()
	f := &streamingCluster{Cluster: fixture.Start(t, 3)}
	leader, followers := f.WaitForRoles()
	changesBefore := f.countLeaderChanges()
	probe.RequireNoError(t, leader.Kill())
	// GET /v1/cluster commits a barrier, so only the logs can show the election and leave the cluster idle.
	clustertest.WaitUntil(t, "a new leader", func() bool { return f.countLeaderChanges() >= changesBefore+len(followers) })
	// A follower stays ready for 1.5 s after the new leader's first request, so only a later response is conclusive.
	elected := time.Now()
	clustertest.WaitUntil(t, "both remaining nodes to be ready", func() bool {
		return time.Since(elected) > 2*time.Second && !slices.ContainsFunc(followers, func(node *localcluster.Node) bool {
			return f.NewClient(node).Get("/readyz").Status != http.StatusOK
		})
	})
}

func TestFrozenLeaderIsReplacedAndStreamsContinue(t *testing.T) {
	t.Parallel()
	f := startStreamingCluster(t, localcluster.Options{Nodes: 3})
	leader, followers := f.WaitForRoles()
	probe.RequireNoError(t, leader.Pause())
	startTime := time.Now()
	// The write fails unless there is a new leader within the request timeout.
	receipt := f.NewClient(followers[0]).WriteRecord("orders")
	t.Log("failover took", time.Since(startTime))
	probe.RequireNoError(t, leader.Resume())
	for _, stream := range f.streams {
		stream.ExpectRecords(receipt)
	}
}

// With six voters and one of them down, a candidate needs three of the other four, and all five compete.
func TestCompetingCandidatesElectALeader(t *testing.T) {
	f := &streamingCluster{Cluster: fixture.Start(t, 6)}
	for range 8 {
		leader, followers := f.WaitForRoles()
		// Concurrent writes give the candidates logs of different lengths. Each must succeed across the failover.
		var writers errgroup.Group
		var writeCount atomic.Int64
		for _, node := range followers {
			client := f.NewClient(node)
			writers.Go(func() error {
				for running := true; running; writeCount.Add(1) {
					running = leader.IsRunning()
					response, err := client.TryRequest(http.MethodPost, probe.RecordsPath(node.Name), probe.M{"payload": 1})
					if err != nil || response.Status != http.StatusCreated {
						return errors.Join(err, fmt.Errorf("a write through %s returned %v", node.Name, response))
					}
				}
				return nil
			})
		}
		clustertest.WaitUntil(t, "20 writes", func() bool { return writeCount.Load() >= 20 })
		probe.RequireNoError(t, errors.Join(leader.Kill(), writers.Wait()))
		f.StartStoppedNodes()
	}
}
