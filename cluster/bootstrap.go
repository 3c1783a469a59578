package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/raftlog/consensus"
)

const (
	bootstrapInterval = 50 * time.Millisecond
	// A first node that was wiped has no --join. Its former peers dial it within discoveryDelay, and it joins them instead
	// of bootstrapping. The delay covers three of their join rounds, or one round and a dial that was pending on the dead host.
	discoveryDelay = 1600 * time.Millisecond
	// waitWarningDelay is how long a node waits for a cluster before it logs the reason.
	waitWarningDelay = 3 * time.Second
)

// bootstrapGroup is the part of the log that creates a raft group.
type bootstrapGroup interface {
	Bootstrap(voters ...consensus.Member) error
	FindMember(id string) (consensus.Member, bool)
	Leader() consensus.Member
}

// bootstrapper creates a new cluster if this node has the lowest id of enough candidates, and they all list the
// same candidates. A node that reaches an existing cluster adopts its id, and is then no longer a candidate.
type bootstrapper struct {
	self  *localNode
	peers *PeerTable
	group bootstrapGroup
	// elapsed counts ticks instead of reading the clock. That excludes a slow start or a pause, during which no peer could be discovered.
	elapsed time.Duration
}

// listBootstrapCandidates returns the sorted ids of the nodes that have no cluster and would be voters, including selfID.
func listBootstrapCandidates(selfID string, peers []peer) []string {
	ids := []string{selfID}
	for _, p := range peers {
		if p.isResponsive() && p.status.Cluster == "" && p.status.Expect > 0 && !p.NonVoter {
			ids = append(ids, p.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// tick must be called once per bootstrapInterval.
func (b *bootstrapper) tick(ctx context.Context) {
	if !b.isEligible() {
		if b.elapsed == waitWarningDelay {
			b.logWaitReason()
		}
	} else if voters := b.selectVoters(); voters != nil {
		if err := b.bootstrap(voters); err != nil && ctx.Err() == nil {
			b.self.fail(fmt.Errorf("bootstrap the cluster: %w", err))
		}
	}
	b.elapsed += bootstrapInterval
}

// isEligible is false for a node that has a cluster, or that may only join one.
func (b *bootstrapper) isEligible() bool {
	config, identity := &b.self.config, b.self.dir.Identity()
	return identity.Cluster == "" && !identity.MustJoin && !config.NonVoter && (len(config.Join) == 0 || config.BootstrapExpect != 0)
}

// selectVoters returns the initial configuration, or nil if this node must not bootstrap now.
func (b *bootstrapper) selectVoters() []consensus.Member {
	self, expected := b.self, b.self.config.BootstrapExpect
	if !self.config.isStandalone() && expected <= 1 && b.elapsed < discoveryDelay {
		return nil
	}
	voters := []consensus.Member{{ID: self.id, Name: self.name}}
	if expected == 0 {
		return voters
	}
	ids := listBootstrapCandidates(self.id, b.peers.list())
	if len(ids) < expected && b.elapsed >= waitWarningDelay {
		self.warnings.warnOnce("waiting to form a cluster: %d of the %d expected nodes have responded; they must reach this one at %s", len(ids), expected, self.addr)
	}
	if len(ids) < expected || ids[0] != self.id {
		return nil
	}
	for _, id := range ids[1:] {
		p := b.peers.get(id)
		_, isNameInUse := findMemberByName(voters, p.Name)
		switch {
		case p.status == nil || !slices.Equal(p.status.Founders, ids):
			return nil
		case int(p.status.Expect) != expected:
			self.warnings.warnOnce("%s has --bootstrap-expect %d and this node %d: give them the same", p.Name, p.status.Expect, expected)
			return nil
		case isNameInUse:
			self.warnings.warnOnce("two nodes are named %s: give each its own --name", p.Name)
			return nil
		}
		voters = append(voters, consensus.Member{ID: id, Name: p.Name})
	}
	return voters
}

// bootstrap runs inside the identity's update, so that a concurrent handshake cannot adopt another cluster's id.
func (b *bootstrapper) bootstrap(voters []consensus.Member) error {
	var addrs []string
	for _, voter := range voters {
		if voter.ID != b.self.id {
			addrs = append(addrs, b.peers.getAddress(voter.ID))
		}
	}
	return b.self.dir.Update(func(identity *datadir.Identity) error {
		if identity.Cluster != "" {
			return nil
		}
		identity.Cluster, identity.Peers = b.self.id, addrs
		slog.Info("bootstrapping a cluster", "voters", len(voters))
		return b.group.Bootstrap(voters...)
	})
}

// logWaitReason explains why a node that will not bootstrap is not a member yet.
func (b *bootstrapper) logWaitReason() {
	switch member, isMember := b.group.FindMember(b.self.id); {
	case isMember && member.Voter && b.self.config.NonVoter:
		slog.Warn("--non-voter has no effect on a node that already votes: remove it from the cluster, and add it again with an empty data directory")
	case isMember || b.group.Leader().ID != "":
	case !slices.ContainsFunc(b.peers.list(), peer.isResponsive):
		slog.Warn("waiting to join a cluster: no other node responds; they must reach this one on its cluster port and the next", "addr", b.self.addr)
	case b.self.getClusterID() == "":
		slog.Warn("waiting to join a cluster: the nodes that respond have none either; to form one, give them all --bootstrap-expect")
	default:
		slog.Warn("waiting to be admitted: the cluster has no quorum, or a running member has this name", "name", b.self.name)
	}
}
