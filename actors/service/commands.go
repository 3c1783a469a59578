package service

import (
	"context"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
)

// Commands executes every operation but an append.
type Commands struct {
	reads               *Reads
	replica             *replica.Replica
	proposer            *consensus.Proposer
	publications, slots *actors.Router
	requireLevel        func(ctx context.Context, level int) error
}

// Execute applies an operation for a key, through the actor that owns its subject, and returns its result.
func (c *Commands) Execute(ctx context.Context, key *state.Key, op state.Op) (any, error) {
	if err := c.checkQuota(ctx, key, op); err != nil {
		return nil, err
	}
	command, err := state.Encode(op, key.ID)
	if err == nil && state.RequiresLevel2(op, key) {
		err = c.requireLevel(ctx, 2)
	}
	if err != nil {
		return nil, err
	}
	router, subject, findSlot := c.publications, state.SlotRef{}, c.replica.Slots.Find
	switch op := op.(type) {
	case *state.CreatePublication:
		return router.Submit(ctx, &actors.Submit{To: *op.Changes.Name, Command: command})
	case *state.UpdatePublication:
		subject.Publication = op.Publication
	case *state.DeletePublication:
		subject.Publication = op.Publication
	case *state.CreateSlot:
		subject.Publication = op.Publication
	case *state.DeleteSlot:
		subject = op.Ref
	case *state.UpdateSlot:
		router, subject = c.slots, op.Ref
	case *state.Seek:
		router, subject = c.slots, op.Ref
	case *state.Ack:
		router, subject, findSlot = c.slots, op.Ref, c.replica.Slots.FindToConsume
	default:
		return c.proposer.Propose(ctx, command)
	}
	m := &actors.Submit{Command: command}
	err = c.reads.queryOptimistically(ctx, key, func() error {
		publication, err := c.replica.Publications.FindToConsume(key, subject.Publication)
		if err != nil {
			return err
		}
		if m.To = publication.Name; subject.Slot == "" {
			return nil
		}
		_, slot, err := findSlot(key, subject)
		if err == nil && router == c.slots {
			m.To = state.SlotPrefix.Format(slot.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return router.Submit(ctx, m)
}

// checkQuota keeps the commands of a key that is past its quota out of the log, where every node would decode them.
func (c *Commands) checkQuota(ctx context.Context, key *state.Key, op state.Op) error {
	if c.replica.Keys.CheckQuota(key, op) == nil {
		return nil
	}
	if err := c.reads.Sync(ctx, key); err != nil {
		return err
	}
	if err := c.replica.Keys.CheckQuota(key, op); err != nil {
		return quota.CountRejection("stored", err)
	}
	return nil
}
