package raftlog

import (
	"context"
	"errors"
	"testing"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// proposeBarrier proposes a barrier, and calls send for each attempt.
func proposeBarrier(ctx context.Context, l *Log, send func(c state.Command, isResend bool)) (any, error) {
	c := state.NewBarrier()
	proposal := l.Proposer.Begin(c)
	for isResend := false; proposal.WaitToSend(ctx); isResend = true {
		send(c, isResend)
	}
	return proposal.Finish(ctx)
}

func TestCancelledRequestIsNotReportedAsUnavailable(t *testing.T) {
	l := newTestCluster(t).startNode("without-cluster")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, proposeErr := l.Proposer.Propose(ctx, state.NewBarrier())
	for name, err := range map[string]error{"Propose": proposeErr, "ReadBarrier": l.Barrier.ReadBarrier(ctx)} {
		if !errors.Is(err, context.Canceled) || errors.Is(err, consensus.ErrUnavailable) || errors.Is(err, consensus.ErrOutcomeUnknown) {
			t.Errorf("%s returned %v, expected only context.Canceled", name, err)
		}
	}
}

func TestRequestCancelledAfterSendHasUnknownOutcome(t *testing.T) {
	l := newTestCluster(t).bootstrapNode("a")
	ctx, cancel := context.WithCancel(t.Context())
	_, err := proposeBarrier(ctx, l, func(state.Command, bool) { cancel() })
	if !errors.Is(err, context.Canceled) || !problem.Is(err, problem.OutcomeUnknown) {
		t.Fatalf("the proposal returned %v, expected context.Canceled and outcome_unknown", err)
	}
}

func TestRejectionCountsOnlyIfNoOtherCopyWasSent(t *testing.T) {
	l := newTestCluster(t).bootstrapNode("a")
	rejection := problem.New(problem.Overloaded, "the backlog is full")
	reject := func(c state.Command, _ bool) { l.Proposer.Reject(c.Origin(), c.Seq(), rejection) }
	if _, err := proposeBarrier(t.Context(), l, reject); !errors.Is(err, rejection) {
		t.Errorf("the proposal returned %v for a single rejected copy, expected the rejection", err)
	}
	_, err := proposeBarrier(t.Context(), l, func(c state.Command, isResend bool) {
		if !isResend {
			l.Proposer.ResendAll()
			return
		}
		reject(c, isResend)
		l.Outbox.Send(c)
	})
	if err != nil {
		t.Errorf("the proposal returned %v for a command of which one copy was applied", err)
	}
}
