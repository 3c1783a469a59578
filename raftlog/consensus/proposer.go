package consensus

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// RequestTimeout is how long a request waits for an election or for an actor to move.
const RequestTimeout = 5 * time.Second

// The errors of a request that times out.
var (
	ErrUnavailable    = problem.New(problem.Unavailable, "this node has no quorum, or is stopping; nothing was written: try again, or try another node")
	ErrOutcomeUnknown = problem.New(problem.OutcomeUnknown,
		"the cluster did not respond in time, so the request may or may not have been applied: send it again under the same idempotency key")
)

// Proposer numbers this process's commands and matches them with their results.
// The state machine applies each number once, however often it is sent.
type Proposer struct {
	ctx     context.Context
	outbox  *Outbox
	origin  uint64
	getHead func() uint64
	// hasLostQuorum is Health.HasLostQuorum.
	hasLostQuorum func() bool

	mu      sync.Mutex
	pending map[uint64]*Proposal
	// No seq below floorSeq is pending.
	nextSeq, floorSeq uint64
	isLeaderConnected bool
	// routeChanged is closed and replaced whenever a command in flight may have been lost.
	routeChanged chan struct{}

	barriers batcher
}

func newProposer(ctx context.Context, outbox *Outbox, getHead func() uint64) *Proposer {
	p := &Proposer{
		ctx: ctx, outbox: outbox, origin: rand.Uint64(), getHead: getHead, hasLostQuorum: func() bool { return false },
		pending: map[uint64]*Proposal{}, nextSeq: 1, floorSeq: 1, routeChanged: make(chan struct{}),
	}
	p.barriers.run = func() (uint64, error) {
		_, err := p.Propose(ctx, state.NewBarrier())
		return 0, err
	}
	return p
}

// Origin is the random number that identifies this process in its commands.
func (p *Proposer) Origin() uint64 { return p.origin }

// Begin stamps a command, which it then owns. The caller sends it for as long as Proposal.WaitToSend
// returns true, by any route that ends in an Outbox, and then calls Proposal.Finish.
func (p *Proposer) Begin(c state.Command) *Proposal {
	proposal := newProposal(p, len(c))
	p.mu.Lock()
	defer p.mu.Unlock()
	proposal.seq = p.nextSeq
	p.nextSeq, p.pending[proposal.seq] = p.nextSeq+1, proposal
	c.Stamp(p.origin, proposal.seq, p.floorSeq, p.getHead())
	return proposal
}

// Propose sends a command through this node's outbox, and returns what Proposal.Finish does.
func (p *Proposer) Propose(ctx context.Context, c state.Command) (any, error) {
	proposal := p.Begin(c)
	for proposal.WaitToSend(ctx) {
		p.outbox.Send(c)
	}
	return proposal.Finish(ctx)
}

// ProposeOp is Propose for one of the server's own operations.
func (p *Proposer) ProposeOp(ctx context.Context, op state.Op) (any, error) {
	c, err := state.Encode(op, state.RootID)
	if err != nil {
		return nil, err
	}
	return p.Propose(ctx, c)
}

// CommitBarrier commits an empty command after everything in this node's outbox, and waits until this replica has applied it.
// Concurrent calls share one command. If ctx ends first, it returns ctx.Err().
func (p *Proposer) CommitBarrier(ctx context.Context) error {
	_, err := p.barriers.wait(ctx)
	return err
}

// Complete delivers the results of applied commands. Their effects must already be visible to readers.
func (p *Proposer) Complete(results []state.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, result := range results {
		if proposal := p.removePending(result.Seq); proposal != nil {
			proposal.results <- result
		}
	}
}

// Reject fails a command that was dropped on its route, unless another copy of it is in flight.
func (p *Proposer) Reject(origin, seq uint64, reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if proposal := p.pending[seq]; origin == p.origin && proposal != nil && proposal.sendCount == 1 {
		p.removePending(seq).results <- state.Result{Seq: seq, Err: reason}
	}
}

// ResendAll makes every pending command be sent again, after a route has failed.
func (p *Proposer) ResendAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.routeChanged)
	p.routeChanged = make(chan struct{})
}

func (p *Proposer) setLeaderConnected(isConnected bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.routeChanged)
	p.isLeaderConnected, p.routeChanged = isConnected, make(chan struct{})
}

func (p *Proposer) hasLeaderConnection() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isLeaderConnected
}

// removePending returns the proposal if it was still pending. The caller holds mu.
func (p *Proposer) removePending(seq uint64) *Proposal {
	proposal := p.pending[seq]
	delete(p.pending, seq)
	for p.floorSeq < p.nextSeq && p.pending[p.floorSeq] == nil {
		p.floorSeq++
	}
	return proposal
}
