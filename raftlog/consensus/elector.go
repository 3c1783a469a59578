package consensus

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/async"
)

const (
	// raftTimeout is raft's leader lease, heartbeat timeout and election timeout. Raft measures them in wall-clock time,
	// and none can be shorter than the lease, so the elector and not raft's timers decides when an election starts.
	raftTimeout = 2500 * time.Millisecond

	// electorInterval is the period of the elector's clock. Ticks are dropped while this process is not scheduled
	// or raft's main loop is blocked, so that time does not count toward the timeouts below.
	electorInterval = 50 * time.Millisecond
	// leaderTimeout is how long a follower waits for a request from its leader, and for the result of an election.
	leaderTimeout = 1500 * time.Millisecond
	// unreachableLeaderTimeout replaces leaderTimeout while the forward connection is down. It exceeds the idle append interval.
	unreachableLeaderTimeout = 300 * time.Millisecond
	// preVoteReservation is how long a voter that has granted a pre-vote requests none itself, which prevents split votes.
	preVoteReservation = 150 * time.Millisecond
)

// elector detects the failure of the leader, runs the pre-vote phase, and then makes raft start an election.
// It affects only liveness: raft alone casts and counts votes. Its methods run on the goroutine of the receiver.
type elector struct {
	node         *Node
	inbox        *inbox
	network      *raft.NetworkTransport
	getDiskStall func() time.Duration
	tasks        *sync.WaitGroup

	// unreachableTerm is the term in which the forward connection to the leader last failed, or 0 after a reconnect.
	unreachableTerm atomic.Uint64
	// disconnected is set when an established forward connection fails, as it does when the leader's process exits.
	disconnected, wake async.Signal
	results            chan preVoteResult

	// silence is the time since the last request from the leader.
	silence     time.Duration
	reservation reservation
	// round numbers the pre-vote phase, so that responses from an earlier one are ignored.
	round uint64
	// hasGrantedPreVote is set by the first pre-vote that this node grants in a round.
	hasGrantedPreVote bool
	// pending has the ids of the voters with a request in flight, and granted those that granted the latest one.
	pending, granted map[string]bool
}

// reservation is the candidate that this node supports until remaining reaches zero.
type reservation struct {
	candidateID string
	remaining   time.Duration
	// isExclusive rejects the pre-votes of other candidates. It is set for a vote, and for only the first
	// pre-vote of a round: if every one were exclusive, candidates could block each other indefinitely.
	isExclusive bool
}

type preVoteResult struct {
	voterID string
	round   uint64
	granted bool
	// newerTerm is the voter's term if that is above the proposed term, and otherwise 0.
	newerTerm uint64
}

func newElector(node *Node, in *inbox, network *raft.NetworkTransport, getDiskStall func() time.Duration, tasks *sync.WaitGroup) *elector {
	return &elector{
		node: node, inbox: in, network: network, getDiskStall: getDiskStall, tasks: tasks,
		disconnected: async.NewSignal(), wake: async.NewSignal(), results: make(chan preVoteResult), pending: map[string]bool{}, granted: map[string]bool{},
	}
}

func (e *elector) handleTick() {
	e.silence += electorInterval
	e.reservation.remaining -= electorInterval
	if e.silence > leaderTimeout || e.silence > unreachableLeaderTimeout && e.isLeaderUnreachable() {
		e.clearLeader()
	}
	e.requestPreVotes()
}

// handleDisconnect gives up on the leader at once. If the leader is alive, the other voters reject the pre-vote.
func (e *elector) handleDisconnect() {
	if e.isLeaderUnreachable() {
		e.clearLeader()
		e.requestPreVotes()
	}
}

func (e *elector) isLeaderUnreachable() bool { return e.unreachableTerm.Load() == e.node.Term() }

// handleLeaderRequest must be called after raft has accepted the request, so that the local term includes all earlier requests.
func (e *elector) handleLeaderRequest(term uint64) {
	if term >= e.node.Term() {
		e.startRound(reservation{})
	}
}

func (e *elector) startRound(r reservation) {
	e.silence, e.reservation, e.hasGrantedPreVote = 0, r, false
	e.round++
	clear(e.granted)
}

// clearLeader makes raft forget its leader. Raft rejects pre-votes while it has one.
func (e *elector) clearLeader() {
	if term := e.node.Term(); e.node.Leader().ID != "" && !e.node.IsLeader() {
		e.followNoLeader(term)
	}
}

// followNoLeader passes raft a heartbeat without a sender. Raft adopts the term and clears its leader.
func (e *elector) followNoLeader(term uint64) {
	e.inbox.leader = nil
	e.inbox.call(raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: e.newHeader(""), Term: term}})
}

func (e *elector) newHeader(address raft.ServerAddress) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(parseAddress(address).ID), Addr: []byte(address)}
}

func (e *elector) handlePreVoteRequest(rpc raft.RPC, req *raft.RequestPreVoteRequest) {
	candidateID, reserved := parseAddress(raft.ServerAddress(req.Addr)).ID, e.reservation.remaining > 0
	if reserved && e.reservation.isExclusive && e.reservation.candidateID != candidateID {
		rpc.Respond(&raft.RequestPreVoteResponse{RPCHeader: e.newHeader(""), Term: e.node.Term()}, nil)
		return
	}
	result := e.inbox.call(raft.RPC{Command: req})
	// A reservation is not extended, or a candidate that cannot reach a majority would hold it indefinitely.
	if resp, ok := result.Response.(*raft.RequestPreVoteResponse); ok && resp.Granted && !reserved {
		e.reservation = reservation{candidateID: candidateID, remaining: preVoteReservation, isExclusive: !e.hasGrantedPreVote}
		e.hasGrantedPreVote = true
	}
	rpc.RespChan <- result
}

func (e *elector) handleVoteRequest(rpc raft.RPC, req *raft.RequestVoteRequest) {
	result := e.inbox.call(raft.RPC{Command: req})
	if resp, ok := result.Response.(*raft.RequestVoteResponse); ok && resp.Granted {
		e.awaitElection(parseAddress(raft.ServerAddress(req.Addr)).ID)
	}
	rpc.RespChan <- result
}

// awaitElection suspends the pre-vote phase until a leader sends a request, or for leaderTimeout.
func (e *elector) awaitElection(candidateID string) {
	e.startRound(reservation{candidateID: candidateID, remaining: leaderTimeout, isExclusive: true})
}

// listOtherVoters returns ok = false unless this node is a voter that has no leader and is able to lead.
func (e *elector) listOtherVoters() (others []Member, ok bool) {
	if e.node.Leader().ID != "" || e.node.isStopping.Load() || e.getDiskStall() > maxDiskStall {
		return nil, false
	}
	voters := e.node.listVoters()
	others = slices.DeleteFunc(voters, func(m Member) bool { return m.ID == e.node.self.ID })
	return others, len(others) < len(voters)
}

func (e *elector) requestPreVotes() {
	others, ok := e.listOtherVoters()
	if !ok || e.reservation.remaining > 0 {
		return
	}
	if len(others) == 0 {
		e.startElection()
		return
	}
	lastIndex, lastTerm := e.node.log.GetLastEntry()
	req := &raft.RequestPreVoteRequest{
		RPCHeader: e.newHeader(e.network.LocalAddr()), Term: e.node.Term() + 1, LastLogIndex: lastIndex, LastLogTerm: lastTerm,
	}
	for _, voter := range others {
		if !e.pending[voter.ID] {
			e.pending[voter.ID] = true
			round := e.round
			e.tasks.Go(func() { e.sendPreVote(voter, req, round) })
		}
	}
}

// sendPreVote runs on its own goroutine.
func (e *elector) sendPreVote(voter Member, req *raft.RequestPreVoteRequest, round uint64) {
	var resp raft.RequestPreVoteResponse
	err := retryOnStaleConnection(e.node.ctx, func() error {
		return e.network.RequestPreVote(raft.ServerID(voter.ID), voter.formatAddress(), req, &resp)
	})
	result := preVoteResult{voterID: voter.ID, round: round, granted: err == nil && resp.Granted}
	if err == nil && resp.Term > req.Term {
		result.newerTerm = resp.Term
	}
	select {
	case e.results <- result:
	case <-e.node.ctx.Done():
	}
}

func (e *elector) handlePreVoteResult(result preVoteResult) {
	delete(e.pending, result.voterID)
	delete(e.granted, result.voterID)
	others, ok := e.listOtherVoters()
	if !ok || result.round != e.round {
		return
	}
	if result.newerTerm > e.node.Term() {
		e.followNoLeader(result.newerTerm)
	}
	if !result.granted {
		return
	}
	e.granted[result.voterID] = true
	// Of two candidates that have granted each other's pre-vote, the one with the lower id continues.
	yields := e.reservation.remaining > 0 && e.reservation.candidateID < e.node.self.ID
	if voteCount, voterCount := len(e.granted)+1, len(others)+1; 2*voteCount > voterCount && !yields {
		e.startElection()
	}
}

// startElection uses the request that transfers leadership, on which raft increments its term and requests votes at once.
func (e *elector) startElection() {
	// Raft ignores that request as a candidate. A candidate that has voted for itself steps down only for a higher term.
	for increment := range uint64(2) {
		if term := e.node.Term(); e.node.hasRole(raft.Candidate) {
			e.followNoLeader(term + increment)
		}
	}
	if e.node.hasRole(raft.Follower) {
		e.awaitElection(e.node.self.ID)
		e.inbox.call(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: e.newHeader("")}})
	}
}
