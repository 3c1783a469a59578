package conformance

import (
	"context"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

// sharedCluster is a cluster that many scenarios use at once, each under its own names.
type sharedCluster struct {
	cluster   *localcluster.Cluster
	admin     *plait.Client
	nameCount atomic.Int64
	killCount atomic.Int64
}

func startSharedCluster(t *testing.T, nodeCount int, flags ...string) *sharedCluster {
	cluster := clustertest.Start(t, nodeCount, append(flags, "--heartbeat", "1s")...)
	return &sharedCluster{cluster: cluster, admin: must(plait.New(plait.Config{URLs: cluster.URLs(), Token: cluster.RootKey}))}
}

// runScenarios does not use t.Parallel, whose limit is the number of cores: the
// scenarios mostly wait.
func (s *sharedCluster) runScenarios(t *testing.T, scenarios []scenario, concurrency int) {
	var running sync.WaitGroup
	semaphore := make(chan struct{}, concurrency)
	for _, scenario := range scenarios {
		for name, newDriverCommand := range driverCommands {
			semaphore <- struct{}{}
			running.Go(func() {
				defer func() { <-semaphore }()
				t.Run(scenario.name+"/"+name, func(t *testing.T) {
					scenario.run(s.newFixture(t, func() *exec.Cmd { return newDriverCommand(t) }))
				})
			})
		}
	}
	running.Wait()
}

// killNodesRoundRobin never has two nodes down. Any three consecutive kills
// include the leader and the node of every client.
func (s *sharedCluster) killNodesRoundRobin(ctx context.Context) error {
	for i := 0; ; i++ {
		node := s.cluster.Nodes[i%len(s.cluster.Nodes)]
		if err := node.Kill(); err != nil {
			return err
		}
		s.killCount.Add(1)
		// The other two must commit a write before it restarts.
		if _, err := s.admin.Append(ctx, plait.Entry{Agent: "killer", Payload: i}); err != nil {
			return err
		}
		if err := s.cluster.Start(ctx); err != nil {
			return err
		}
		time.Sleep(300 * time.Millisecond) // Clients reconnect before the next kill.
	}
}
