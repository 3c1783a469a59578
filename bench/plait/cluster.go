package plait

import (
	"context"
	"errors"
	"slices"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// LocalCluster returns the cluster's processes, or load.ErrUnsupported for a running cluster.
func (s *Server) LocalCluster() (*localcluster.Cluster, error) {
	if s.cluster == nil {
		return nil, errNotLocal
	}
	return s.cluster, nil
}

// KillLeader kills the initial leader, to which no client is connected.
func (s *Server) KillLeader(ctx context.Context) error {
	leader, err := s.cluster.WaitForLeader(ctx)
	if err != nil {
		return err
	}
	if leader.Name != s.nodes.members[len(s.nodes.members)-1].name {
		return errElection
	}
	return leader.Kill()
}

// PinStreamsToFollower connects the streams of later subscriptions to the follower that
// writer 0 does not use. They reconnect to the other nodes after KillPinnedFollower.
func (s *Server) PinStreamsToFollower() { s.pinnedFollower = &s.nodes.members[1] }

// KillPinnedFollower kills the node that PinStreamsToFollower selected.
func (s *Server) KillPinnedFollower() error {
	index := slices.IndexFunc(s.cluster.Nodes, func(n *localcluster.Node) bool { return n.Name == s.pinnedFollower.name })
	return s.cluster.Nodes[index].Kill()
}

// Restart stops every node, calls whileStopped for each, and starts them again. Writers
// must reconnect afterwards.
func (s *Server) Restart(ctx context.Context, whileStopped func(*localcluster.Node) error) error {
	cluster, err := s.LocalCluster()
	if err != nil {
		return err
	}
	err = load.RunParallel(len(cluster.Nodes), func(i int) error {
		return errors.Join(cluster.Nodes[i].Stop(), whileStopped(cluster.Nodes[i]))
	})
	if err != nil {
		return err
	}
	s.nodes.client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := cluster.Start(ctx); err != nil {
		return err
	}
	return s.nodes.loadFromCluster(ctx, cluster)
}
