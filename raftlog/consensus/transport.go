package consensus

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

const (
	// maxDiskStall is how long a leader's write may block before it stops sending requests.
	maxDiskStall = 2 * time.Second
	// maxAppendBytes is the size at which a request to a follower is split. It exceeds an ordinary group commit.
	maxAppendBytes = 2 * maxGroupBytes
	retryInterval  = 50 * time.Millisecond
	// maxQuorumContactAge is how long after its last response from a majority a leader still sends its commit index.
	// A follower takes that index as proof of a quorum, and raft's lease is too long for the bound on ending streams.
	maxQuorumContactAge = time.Second
)

var errNotLeader = errors.New("this node is no longer the leader, or its disk has stalled")

// SegmentTransfer copies the segments that a snapshot lists, before raft sends the snapshot itself.
// The copy does not block raft's main loop, and a crash during it leaves the follower unchanged.
type SegmentTransfer interface {
	// SendSegments runs on the leader. It returns the whole snapshot, or nil if the follower already has its last entry.
	SendSegments(conn net.Conn, last entry.ID, snapshot io.Reader) (io.Reader, error)
	// ReceiveSegments is the follower's side of SendSegments.
	ReceiveSegments(conn net.Conn)
	// CheckInstall rejects a snapshot that the follower must not install now.
	CheckInstall(last entry.ID, snapshot []byte) error
}

// transport is the raft.Transport. It adds to raft's own what safety and speed require of outgoing requests.
type transport struct {
	*raft.NetworkTransport
	node         *Node
	followers    *followerTracker
	inbox        *inbox
	segments     Channel
	transfer     SegmentTransfer
	getDiskStall func() time.Duration
}

// Consumer gives raft the requests that the receiver has processed.
func (t *transport) Consumer() <-chan raft.RPC { return t.inbox.requests }

// SetHeartbeatHandler leaves heartbeats to raft's main loop. Handled concurrently, they can change the term during an append.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries returns success only once the entries are durable on this node too.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	part := *req
	send := func() error {
		if part.LeaderCommitIndex = req.LeaderCommitIndex; t.followers.getQuorumContactAge() > maxQuorumContactAge {
			part.LeaderCommitIndex = 0
		}
		err := t.NetworkTransport.AppendEntries(id, target, &part, resp)
		if err != nil {
			t.followers.lastCaughtUp.Delete(string(id))
		} else if resp.Term <= req.Term {
			t.followers.lastResponse.Store(string(id), time.Now())
		}
		return err
	}
	if isHeartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0; isHeartbeat {
		return t.callIfLeader(req.Term, send)
	}
	for remaining := req.Entries; ; {
		part.Entries, remaining = splitEntries(remaining)
		if err := t.retryWhileLeader(id, req.Term, send); err != nil || !resp.Success {
			return err
		}
		if len(remaining) == 0 {
			break
		}
		last := part.Entries[len(part.Entries)-1]
		part.PrevLogEntry, part.PrevLogTerm = last.Index, last.Term
	}
	count := len(req.Entries)
	if count > 0 && !failpoint.IsDisabled(failpoint.LeaderSyncWait) {
		t.node.log.AwaitDurable(req.Entries[count-1].Index)
	}
	if req.PrevLogEntry+uint64(count) >= req.LeaderCommitIndex {
		t.followers.lastCaughtUp.Store(string(id), time.Now())
	}
	return nil
}

// splitEntries takes the entries of one request. Raft bounds only their number, so the whole log might have to fit in one timeout.
func splitEntries(entries []*raft.Log) (part, remaining []*raft.Log) {
	count := 0
	for size := 0; count < len(entries) && size < maxAppendBytes; count++ {
		size += len(entries[count].Data)
	}
	return entries[:count], entries[count:]
}

// callIfLeader makes a call unless this node is not, or should no longer be, the leader of that term. Raft's replication goroutines
// outlive the term: their heartbeats would keep a follower from voting, and they would read a log that the next leader rewrites.
func (t *transport) callIfLeader(term uint64, call func() error) error {
	if !t.node.IsLeader() || t.node.Term() != term || t.getDiskStall() > maxDiskStall {
		return errNotLeader
	}
	return call()
}

// retryWhileLeader repeats a call to a member. After a failure raft backs off for up to 10 s, which would keep a restarted node behind that long.
func (t *transport) retryWhileLeader(id raft.ServerID, term uint64, call func() error) error {
	for {
		err := t.callIfLeader(term, call)
		if err == nil || errors.Is(err, errNotLeader) {
			return err
		}
		if _, isMember := t.node.FindMember(string(id)); !isMember || !async.Sleep(t.node.ctx, retryInterval) {
			return err
		}
	}
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return retryOnStaleConnection(t.node.ctx, func() error { return t.NetworkTransport.RequestVote(id, target, req, resp) })
}

// RequestPreVote fails the pre-vote phase that raft's own timer starts. It would compete with the elector's and split the vote.
func (t *transport) RequestPreVote(raft.ServerID, raft.ServerAddress, *raft.RequestPreVoteRequest, *raft.RequestPreVoteResponse) error {
	return errors.ErrUnsupported
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	ctx := t.node.ctx
	var conn net.Conn
	err := t.retryWhileLeader(id, req.Term, func() (err error) {
		conn, err = t.segments.Dial(ctx, string(id))
		return err
	})
	if err != nil {
		return err
	}
	defer async.CloseOnCancel(ctx, conn)()
	if data, err = t.transfer.SendSegments(conn, entry.ID{Index: req.LastLogIndex, Term: req.LastLogTerm}, data); err != nil {
		return err
	}
	if data == nil {
		*resp = raft.InstallSnapshotResponse{Term: req.Term, Success: async.Sleep(ctx, retryInterval)}
		return nil
	}
	return t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
}
