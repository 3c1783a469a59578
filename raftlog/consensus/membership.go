package consensus

import (
	"errors"

	"github.com/hashicorp/raft"
)

// Membership changes raft's configuration and its leader.
type Membership struct {
	node            *Node
	followers       *followerTracker
	requestElection func()
}

// Bootstrap starts a new cluster of these voters. Only one of them may call it.
func (m *Membership) Bootstrap(voters ...Member) error {
	if err := m.node.await(m.node.raft.Load().BootstrapCluster(NewConfiguration(voters...))); err != nil {
		return err
	}
	m.requestElection()
	return nil
}

// SetMember adds a member, renames it or promotes it to voter. Only the leader can.
func (m *Membership) SetMember(member Member) error {
	instance := m.node.raft.Load()
	add := instance.AddNonvoter
	if member.Voter {
		add = instance.AddVoter
	}
	return m.node.await(add(raft.ServerID(member.ID), member.formatAddress(), 0, RequestTimeout))
}

// RemoveMember removes a member. Only the leader can. For its own id it only transfers leadership, so that the next leader removes it.
func (m *Membership) RemoveMember(id string) error {
	if id != m.node.self.ID {
		return m.node.await(m.node.raft.Load().RemoveServer(raft.ServerID(id), 0, RequestTimeout))
	}
	if m.TransferLeadership(); m.node.IsLeader() {
		return errors.New("leadership transfer failed: no other voter is caught up and reachable")
	}
	return nil
}

// TransferLeadership spares the other voters a timeout. It tries only those that are caught up. Raft would also pick a frozen one and
// reject writes until the call timed out; after a second attempt on a voter that it is still sending to, it would reject them permanently.
func (m *Membership) TransferLeadership() {
	for _, voter := range m.node.listVoters() {
		if m.node.IsLeader() && m.followers.isCaughtUp(voter.ID) {
			_ = m.node.await(m.node.raft.Load().LeadershipTransferToServer(raft.ServerID(voter.ID), voter.formatAddress())) // IsLeader gives the outcome
		}
	}
}

// Resign transfers leadership if this node has it, and keeps the node out of later elections.
func (m *Membership) Resign() {
	m.node.isStopping.Store(true)
	m.TransferLeadership()
}
