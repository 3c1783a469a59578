package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/state"
)

const reconcileInterval = 100 * time.Millisecond

// membershipLog is the part of the log that changes raft's configuration.
type membershipLog interface {
	removalLog
	IsLeader() bool
	IsReady() bool
	PlanLevelChange() state.Op
	SetMember(consensus.Member) error
	RemoveMember(id string) error
}

// reconciler makes raft's configuration match the peers. A node that is down stays a member until it is removed or replaced.
type reconciler struct {
	self   *localNode
	peers  *PeerTable
	levels *FeatureLevels
	log    membershipLog
	// confirmRemoval checks, just before a removal, what the plan assumed from older statuses.
	confirmRemoval func(ctx context.Context, target consensus.Member, members []consensus.Member) error
}

// change is one step of reconciliation: it proposes op, removes removeID, or else adds or updates member.
type change struct {
	op       state.Op
	removeID string
	member   consensus.Member
	// message is logged once the change is applied.
	message string
}

// reconcile applies at most one change, and only on the leader.
func (r *reconciler) reconcile(ctx context.Context) {
	members := r.log.ListMembers()
	r.persistPeerAddresses(members)
	if !r.log.IsLeader() || !r.log.IsReady() || r.self.isLeaving.Load() {
		return
	}
	// A change that fails is planned again at the next call.
	if c := r.planChange(members); c != nil && r.applyChange(ctx, c) == nil {
		slog.Info(c.message)
	}
}

func (r *reconciler) applyChange(ctx context.Context, c *change) error {
	switch {
	case c.op != nil:
		_, err := r.log.ProposeOp(ctx, c.op)
		return err
	case c.removeID != "":
		target, _ := r.log.FindMember(c.removeID)
		if err := r.confirmRemoval(ctx, target, r.log.ListMembers()); err != nil {
			return err
		}
		return r.log.RemoveMember(c.removeID)
	default:
		return r.log.SetMember(c.member)
	}
}

// planChange returns the next change, or nil if there is none.
func (r *reconciler) planChange(members []consensus.Member) *change {
	if op := r.log.PlanLevelChange(); op != nil {
		return &change{op: op, message: "every member supports a new feature level, which is now committed"}
	}
	for _, m := range members {
		if c := r.planMemberUpdate(m, members); c != nil {
			return c
		}
	}
	for _, p := range r.peers.list() {
		if c := r.planAdmission(p, members); c != nil {
			return c
		}
	}
	return nil
}

// planMemberUpdate removes, renames or promotes m.
func (r *reconciler) planMemberUpdate(m consensus.Member, members []consensus.Member) *change {
	p := r.peers.get(m.ID)
	if m.ID == r.self.id {
		p.Name = r.self.name
	}
	_, isNameInUse := findMemberByName(members, p.Name)
	switch {
	case isRemoved(r.log, m.ID):
		if checkQuorumWithout(m, members, func(id string) bool { return id == r.self.id || r.peers.get(id).isResponsive() }) == nil {
			return &change{removeID: m.ID, message: "removing the member " + m.Name}
		}
	case p.Name != "" && p.Name != m.Name && !isNameInUse:
		return &change{member: consensus.Member{ID: m.ID, Name: p.Name, Voter: m.Voter}, message: fmt.Sprintf("the member %s is now named %s", m.Name, p.Name)}
	case !m.Voter && !p.NonVoter && p.isServing():
		return &change{member: consensus.Member{ID: m.ID, Name: m.Name, Voter: true}, message: m.Name + " has caught up, and is now a voter"}
	}
	return nil
}

// planAdmission adds p as a non-voter. If a dead member has its name, it removes that member first.
func (r *reconciler) planAdmission(p peer, members []consensus.Member) *change {
	if _, isMember := r.log.FindMember(p.ID); isMember || !p.isResponsive() || p.status.Leaving || isRemoved(r.log, p.ID) || r.levels.checkPeerLevel(p.ID) != nil {
		return nil
	}
	existing, isNameInUse := findMemberByName(members, p.Name)
	if !isNameInUse {
		return &change{member: consensus.Member{ID: p.ID, Name: p.Name}, message: p.Name + " has joined, and is catching up"}
	}
	if existingPeer := r.peers.get(existing.ID); existing.ID == r.self.id || existingPeer.isResponsive() {
		r.self.warnings.warnOnce("the node at %s cannot join, because a running member is named %s too: give it another --name", p.addr, p.Name)
	} else if !existingPeer.isAlive && !isRemoved(r.log, existing.ID) {
		return &change{op: &state.RemoveMember{ID: existing.ID}, message: p.Name + " has rejoined with an empty data directory, and replaces the member of that name"}
	}
	return nil
}

// persistPeerAddresses stores the members' addresses, so that a restart finds them regardless of --join.
func (r *reconciler) persistPeerAddresses(members []consensus.Member) {
	stored := r.self.dir.Identity().Peers
	var addrs []string
	for _, m := range members {
		switch addr := r.peers.getAddress(m.ID); {
		case m.ID == r.self.id:
		case addr == "":
			addrs = append(addrs, stored...)
		default:
			addrs = append(addrs, addr)
		}
	}
	slices.Sort(addrs)
	if addrs = slices.Compact(addrs); len(members) == 0 || slices.Equal(addrs, stored) && !r.self.dir.Identity().MustJoin {
		return
	}
	err := r.self.dir.Update(func(identity *datadir.Identity) error {
		identity.Peers, identity.MustJoin = addrs, false
		return nil
	})
	if err != nil {
		r.self.warnings.warnOnce("cannot store the members' addresses: %v", err)
	}
}
