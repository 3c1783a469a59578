package consensus

import (
	"context"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
)

const barrierRetryDelay = 10 * time.Millisecond

// Barrier makes reads of this replica linearizable. It obtains a read index from the leader, which writes nothing, and waits until that is applied.
type Barrier struct {
	ctx          context.Context
	node         *Node
	proposer     *Proposer
	stateMachine StateMachine
	indexer      *readIndexer
	peers        *queryClient
	// applied is set whenever the state machine advances.
	applied async.Signal
	reads   batcher
}

// ReadBarrier waits until this replica has everything that was committed before the call.
// Concurrent calls share one read index. If ctx ends first, it returns ctx.Err().
func (b *Barrier) ReadBarrier(ctx context.Context) error {
	// A member at level 1 serves no read index.
	if b.stateMachine.FeatureLevel() < 2 {
		return b.proposer.CommitBarrier(ctx)
	}
	_, err := b.reads.wait(ctx)
	return err
}

func (b *Barrier) awaitReadIndex() (index uint64, _ error) {
	ctx, cancel := context.WithTimeout(b.ctx, RequestTimeout)
	defer cancel()
	for index = b.fetchReadIndex(ctx); index == 0; index = b.fetchReadIndex(ctx) {
		if b.proposer.hasLostQuorum() || !async.Sleep(ctx, barrierRetryDelay) {
			return 0, ErrUnavailable
		}
	}
	for b.stateMachine.AppliedIndex() < index {
		if b.proposer.hasLostQuorum() {
			return 0, ErrUnavailable
		}
		select {
		case <-b.applied:
		case <-ctx.Done():
			return 0, ErrUnavailable
		}
	}
	return index, nil
}

// fetchReadIndex returns 0 if no leader gives one.
func (b *Barrier) fetchReadIndex(ctx context.Context) uint64 {
	switch leader := b.node.Leader(); {
	case leader.ID == "" || b.proposer.hasLostQuorum():
		return 0
	case leader.ID == b.node.self.ID:
		return b.indexer.getReadIndex(ctx, query{})
	default:
		return b.peers.send(ctx, leader.ID, query{kind: readIndexQuery, term: b.node.Term(), senderID: b.node.self.ID})
	}
}
