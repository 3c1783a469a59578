package service

import (
	"context"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
)

// Reads makes queries of the local replica linearizable.
type Reads struct {
	barrier  *consensus.Barrier
	proposer *consensus.Proposer
	replica  *replica.Replica
}

// Sync waits until the replica has every change acknowledged before the call, and checks that the key is still valid.
func (r *Reads) Sync(ctx context.Context, key *state.Key) error {
	err := r.barrier.ReadBarrier(ctx)
	// Only a command advances the state's clock, which removes what has expired.
	if err == nil && r.replica.HasDueExpiry() {
		err = r.proposer.CommitBarrier(ctx)
	}
	if err != nil {
		return err
	}
	return r.replica.Keys.CheckValid(key)
}

// queryOptimistically runs a query that only routes a command, which the state machine checks again. It syncs only to confirm a failure.
func (r *Reads) queryOptimistically(ctx context.Context, key *state.Key, query func() error) error {
	if r.replica.Keys.CheckValid(key) == nil && query() == nil {
		return nil
	}
	if err := r.Sync(ctx, key); err != nil {
		return err
	}
	return query()
}
