package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// confirmTimeout is how long a removal waits for the members to respond.
const confirmTimeout = time.Second

// metadataReader has the replicated list of removed nodes.
type metadataReader interface{ GetMetadata() state.Metadata }

// isRemoved reports whether a node's removal is committed. Raft's configuration may still list it.
func isRemoved(log metadataReader, id string) bool {
	return slices.Contains(log.GetMetadata().Removed, id)
}

// removalLog is the part of the log that commits a removal.
type removalLog interface {
	memberLister
	metadataReader
	FindMember(id string) (consensus.Member, bool)
	ProposeOp(ctx context.Context, op state.Op) (any, error)
}

// Remover commits an operator's request to remove a member. The leader's reconciler then changes raft's configuration.
type Remover struct {
	selfID          string
	peers           *PeerTable
	log             removalLog
	refreshStatuses func(context.Context, time.Duration)
}

// RemoveMember permanently removes the member with the given name. If that node is running, it stops.
func (r *Remover) RemoveMember(ctx context.Context, name string) error {
	members := r.log.ListMembers()
	target, ok := findMemberByName(members, name)
	if !ok {
		return problem.New(problem.NotFound, "no member is named %.140q: GET /v1/cluster lists them", name)
	}
	remaining := slices.DeleteFunc(members, func(m consensus.Member) bool { return isRemoved(r.log, m.ID) })
	if err := r.confirmQuorumWithout(ctx, target, remaining); err != nil {
		return err
	}
	if _, err := r.log.ProposeOp(ctx, &state.RemoveMember{ID: target.ID}); err != nil {
		return err
	}
	// The removal is committed. Waiting only lets the caller observe the new configuration, which the removed node may never receive.
	ctx, cancel := context.WithTimeout(ctx, consensus.RequestTimeout)
	defer cancel()
	for target.ID != r.selfID && ctx.Err() == nil {
		if _, isMember := r.log.FindMember(target.ID); !isMember {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// confirmQuorumWithout counts only the members that respond to a new ping, and are caught up. One may have failed a moment ago.
func (r *Remover) confirmQuorumWithout(ctx context.Context, target consensus.Member, members []consensus.Member) error {
	start := time.Now()
	r.refreshStatuses(ctx, confirmTimeout)
	return checkQuorumWithout(target, members, func(id string) bool {
		p := r.peers.get(id)
		return id == r.selfID || p.isServing() && !p.pingedAt.Before(start)
	})
}

// checkQuorumWithout rejects the removal of target if the other members would not have a majority that is up.
func checkQuorumWithout(target consensus.Member, members []consensus.Member, isUp func(id string) bool) error {
	if !target.Voter {
		return nil
	}
	voterCount, upCount := 0, 0
	for _, m := range members {
		if !m.Voter || m.ID == target.ID {
			continue
		}
		if voterCount++; isUp(m.ID) {
			upCount++
		}
	}
	switch {
	case voterCount == 0:
		return problem.New(problem.MembershipConflict, "%s is the last voter: add another node first", target.Name)
	case 2*upCount <= voterCount:
		return problem.New(problem.MembershipConflict,
			"without %s, %d of %d voters would be up, which is no majority: add a node or bring one back first", target.Name, upCount, voterCount)
	}
	return nil
}

func findMemberByName(members []consensus.Member, name string) (consensus.Member, bool) {
	for _, m := range members {
		if m.Name == name {
			return m, true
		}
	}
	return consensus.Member{}, false
}
