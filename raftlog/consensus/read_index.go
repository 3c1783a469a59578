package consensus

import (
	"context"
	"sync/atomic"
)

// readIndexer gives the leader's commit index, once a majority of the voters is known to have been in its term after the read began.
// No later leader can then have committed anything before the read. That relies on no clock.
//
// Raft's own VerifyLeader counts non-voters.
type readIndexer struct {
	ctx   context.Context
	node  *Node
	peers *queryClient
	// committedTerm is the last term in which this node, as the leader, applied a command. Before that its commit
	// index can be too low, or that of raft's no-op entry, which the state machine never reaches.
	committedTerm atomic.Uint64
	confirmations batcher
}

// respond handles a query from another member.
func (r *readIndexer) respond(ctx context.Context, q query) uint64 {
	if q.kind == termQuery {
		return r.node.Term()
	}
	return r.getReadIndex(ctx, q)
}

// getReadIndex returns 0 unless this node is the leader. The sender of q counts toward the majority, so of three voters no other is asked.
func (r *readIndexer) getReadIndex(ctx context.Context, q query) uint64 {
	term, index := r.getCommitIndex()
	voters := r.node.listVoters()
	confirmedCount := 0
	for _, voter := range voters {
		if voter.ID == r.node.self.ID || voter.ID == q.senderID && q.term == term {
			confirmedCount++
		}
	}
	if index != 0 && 2*confirmedCount <= len(voters) {
		index, _ = r.confirmations.wait(ctx) // an error comes with 0
	}
	return index
}

// getCommitIndex returns an index of 0 unless this node leads in term and has committed a command in it.
func (r *readIndexer) getCommitIndex() (term, index uint64) {
	term = r.committedTerm.Load()
	if index = r.node.raft.Load().CommitIndex(); !r.node.IsLeader() || r.node.Term() != term {
		return term, 0
	}
	return term, index
}

// confirmLeadership asks the other voters for their terms.
func (r *readIndexer) confirmLeadership() (uint64, error) {
	ctx, cancel := context.WithTimeout(r.ctx, queryTimeout)
	defer cancel()
	term, index := r.getCommitIndex()
	voters := r.node.listVoters()
	terms := make(chan uint64, len(voters))
	for _, voter := range voters {
		if voter.ID == r.node.self.ID {
			terms <- term
		} else {
			go func() { terms <- r.peers.send(ctx, voter.ID, query{kind: termQuery}) }()
		}
	}
	for remainingCount, confirmedCount := len(voters), 0; remainingCount > 0 && index != 0; remainingCount-- {
		select {
		case voterTerm := <-terms:
			if voterTerm == term {
				confirmedCount++
			}
		case <-ctx.Done():
			return 0, ErrUnavailable
		}
		if 2*confirmedCount > len(voters) {
			return index, nil
		}
	}
	return 0, ErrUnavailable
}
