package consensus

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/plaitlog/plait/raftlog/latency"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// resendInterval is the fallback for a lost command that no change of route announces.
	resendInterval = time.Second
	// A large command is more likely queued than lost, and a copy would lengthen the queue.
	largeCommandBytes   = 64 << 10
	largeResendInterval = 3500 * time.Millisecond
)

var commitSeconds = latency.NewHistogram("plait_commit_seconds", "Time from a command leaving this node to its result.")

// Proposal is one command that awaits its result. One goroutine uses it.
type Proposal struct {
	proposer *Proposer
	seq      uint64
	// sendCount is written with the proposer's mutex held.
	sendCount int

	results   chan state.Result
	result    state.Result
	hasResult bool

	start          time.Time
	resendInterval time.Duration
	timer          *time.Timer
	// routeChanged is the proposer's as of the last attempt, and nil before the first.
	routeChanged chan struct{}
}

func newProposal(proposer *Proposer, commandBytes int) *Proposal {
	interval := resendInterval
	if commandBytes > largeCommandBytes {
		interval = largeResendInterval
	}
	return &Proposal{proposer: proposer, results: make(chan state.Result, 1), start: time.Now(), resendInterval: interval, timer: time.NewTimer(interval)}
}

// WaitToSend returns true when the command should be sent: at first, and whenever it may have been lost.
// It returns false once there is a result, RequestTimeout has passed, or ctx has ended.
// A node that has lost its quorum sends nothing, and returns false at once.
func (p *Proposal) WaitToSend(ctx context.Context) bool {
	for proposer := p.proposer; p.routeChanged == nil || p.waitForRetry(ctx); {
		if p.sendCount == 0 && proposer.hasLostQuorum() {
			return false
		}
		proposer.mu.Lock()
		shouldSend := proposer.isLeaderConnected && proposer.pending[p.seq] != nil
		if p.routeChanged = proposer.routeChanged; shouldSend {
			p.sendCount++
		}
		proposer.mu.Unlock()
		if shouldSend {
			return true
		}
	}
	return false
}

func (p *Proposal) waitForRetry(ctx context.Context) (shouldRetry bool) {
	select {
	case p.result = <-p.results:
		p.hasResult = true
		commitSeconds.Observe(time.Since(p.start).Seconds())
	case <-p.routeChanged:
		return time.Since(p.start) < RequestTimeout && p.proposer.ctx.Err() == nil
	case <-p.timer.C:
		remaining := RequestTimeout - time.Since(p.start)
		p.timer.Reset(min(remaining, p.resendInterval))
		return remaining > 0
	case <-ctx.Done():
	}
	return false
}

// Finish returns the state machine's result, which is durable on a majority and applied to this replica.
// Without one the error is ErrUnavailable if the command was never sent, and otherwise ErrOutcomeUnknown.
// If ctx has ended, the error matches ctx.Err() in place of the former, or as well as the latter.
func (p *Proposal) Finish(ctx context.Context) (any, error) {
	if p.timer.Stop(); p.hasResult {
		return p.result.Value, p.result.Err
	}
	p.proposer.mu.Lock()
	defer p.proposer.mu.Unlock()
	switch {
	case p.proposer.removePending(p.seq) == nil:
		result := <-p.results
		return result.Value, result.Err
	case p.sendCount == 0:
		return nil, cmp.Or(ctx.Err(), error(ErrUnavailable))
	case ctx.Err() != nil:
		return nil, errors.Join(ErrOutcomeUnknown, ctx.Err())
	}
	return nil, ErrOutcomeUnknown
}
