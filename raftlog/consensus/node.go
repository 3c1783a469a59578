package consensus

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/wal"
)

// Member is a server in raft's configuration. A Channel finds its network address by id.
type Member struct {
	ID, Name string
	Voter    bool
}

func (m Member) formatAddress() raft.ServerAddress { return raft.ServerAddress(m.ID + "/" + m.Name) }

func parseAddress(address raft.ServerAddress) (m Member) {
	m.ID, m.Name, _ = strings.Cut(string(address), "/")
	return m
}

// NewConfiguration returns the raft configuration with these voters.
func NewConfiguration(voters ...Member) (c raft.Configuration) {
	for _, m := range voters {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: m.formatAddress()})
	}
	return c
}

// Node is this process's raft instance.
type Node struct {
	ctx  context.Context
	self Member
	log  *wal.Store
	// raft is nil until raft.NewRaft returns, which is after raft has begun to call the transport and the state machine.
	raft atomic.Pointer[raft.Raft]
	// isStopping keeps this node out of elections.
	isStopping atomic.Bool
	// snapshotMu keeps a local snapshot from finishing after one from the leader.
	snapshotMu sync.Mutex
}

// ListMembers returns the latest configuration. It is empty until this node has bootstrapped or joined a cluster.
func (n *Node) ListMembers() []Member {
	instance := n.raft.Load()
	if instance == nil {
		return nil
	}
	servers := instance.GetConfiguration().Configuration().Servers
	members := make([]Member, len(servers))
	for i, s := range servers {
		members[i] = parseAddress(s.Address)
		members[i].Voter = s.Suffrage == raft.Voter
	}
	return members
}

// FindMember finds a member by id.
func (n *Node) FindMember(id string) (Member, bool) {
	members := n.ListMembers()
	if i := slices.IndexFunc(members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return members[i], true
	}
	return Member{}, false
}

func (n *Node) listVoters() []Member {
	return slices.DeleteFunc(n.ListMembers(), func(m Member) bool { return !m.Voter })
}

// Leader is the leader that this node knows of, or the zero value.
func (n *Node) Leader() Member {
	address, _ := n.raft.Load().LeaderWithID()
	return parseAddress(address)
}

func (n *Node) hasRole(role raft.RaftState) bool {
	instance := n.raft.Load()
	return instance != nil && instance.State() == role
}

// IsLeader reports whether this node is the leader.
func (n *Node) IsLeader() bool { return n.hasRole(raft.Leader) }

// Term is raft's current term.
func (n *Node) Term() uint64 { return n.raft.Load().CurrentTerm() }

// HasCommittedEntry reports whether this node has an entry that is known to be committed, in its log or in its state.
func (n *Node) HasCommittedEntry(id entry.ID) bool {
	return n.raft.Load().AppliedIndex() >= id.Index || n.log.HasEntry(id.Index, id.Term)
}

// TakeSnapshot saves the state machine and compacts the log.
func (n *Node) TakeSnapshot() error {
	n.snapshotMu.Lock()
	defer n.snapshotMu.Unlock()
	return n.await(n.raft.Load().Snapshot())
}

// await waits for a future. Raft can shut down without completing one.
func (n *Node) await(f raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- f.Error() }()
	select {
	case err := <-done:
		return err
	case <-n.ctx.Done():
		return raft.ErrRaftShutdown
	}
}
