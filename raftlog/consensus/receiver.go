package consensus

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/entry"
)

// receiver processes incoming requests, and drives the elector, on one goroutine ahead of raft's main loop.
type receiver struct {
	node     *Node
	inbox    *inbox
	elector  *elector
	health   *Health
	transfer SegmentTransfer
	tasks    *sync.WaitGroup

	requests  <-chan raft.RPC
	downloads chan downloadedSnapshot
	// noticedIndex is the highest commit notice passed to raft.
	noticedIndex uint64
}

// downloadedSnapshot is a request to install a snapshot, with all of its bytes.
type downloadedSnapshot struct {
	raft.RPC
	data []byte
}

func (r *receiver) run(ctx context.Context) {
	for ticks := time.Tick(electorInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-r.inbox.commitPending:
			if id := r.inbox.committed.Load(); id != nil {
				r.applyCommitNotice(*id)
			}
		case snapshot := <-r.downloads:
			r.installSnapshot(snapshot)
		case rpc := <-r.requests:
			r.dispatchRequest(ctx, rpc)
		case <-ticks:
			r.elector.handleTick()
		case <-r.elector.wake:
			r.elector.requestPreVotes()
		case <-r.elector.disconnected:
			r.elector.handleDisconnect()
		case result := <-r.elector.results:
			r.elector.handlePreVoteResult(result)
		}
	}
}

func (r *receiver) dispatchRequest(ctx context.Context, rpc raft.RPC) {
	switch req := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		r.prepareAppend(req)
		r.inbox.deliver(rpc)
		r.elector.handleLeaderRequest(req.Term)
	case *raft.RequestPreVoteRequest:
		r.bypassVoterCheck(&req.RPCHeader)
		r.elector.handlePreVoteRequest(rpc, req)
	case *raft.RequestVoteRequest:
		r.bypassVoterCheck(&req.RPCHeader)
		r.elector.handleVoteRequest(rpc, req)
	case *raft.TimeoutNowRequest:
		r.elector.awaitElection(r.node.self.ID)
		r.inbox.deliver(rpc)
	case *raft.InstallSnapshotRequest:
		r.tasks.Go(func() { r.downloadSnapshot(ctx, rpc) })
	}
}

func (r *receiver) prepareAppend(req *raft.AppendEntriesRequest) {
	in := r.inbox
	if req.Term >= r.node.Term() && (in.leader == nil || req.Term > in.leader.Term) {
		in.leader = &raft.AppendEntriesRequest{RPCHeader: req.RPCHeader, Term: req.Term}
	}
	if in.leader != nil && req.Term == in.leader.Term && req.LeaderCommitIndex > 0 {
		r.health.observeCommitIndex(req.LeaderCommitIndex)
	}
	// Raft would commit up to the end of its own log, of which this request verifies only a prefix.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
	// Entries that are already committed need not wait for the new ones to be synced.
	if len(req.Entries) > 0 && req.LeaderCommitIndex >= req.PrevLogEntry {
		r.applyCommitNotice(entry.ID{Index: req.PrevLogEntry, Term: req.PrevLogTerm})
	}
}

// applyCommitNotice gives raft the empty request that its leader would send later. If this node has
// that very entry, then by the log matching property all entries before it are the leader's too.
func (r *receiver) applyCommitNotice(id entry.ID) {
	leader := r.inbox.leader
	if leader == nil || id.Term != leader.Term || id.Index <= r.noticedIndex || !r.node.log.HasEntry(id.Index, id.Term) {
		return
	}
	r.noticedIndex = id.Index
	r.inbox.send(&raft.AppendEntriesRequest{RPCHeader: leader.RPCHeader, Term: id.Term, PrevLogEntry: id.Index, PrevLogTerm: id.Term, LeaderCommitIndex: id.Index})
}

// bypassVoterCheck gets a candidate past raft's check that it is a voter, which is the only use of the header's id.
// This node may have missed its promotion, and only a leader could report that. A removed member still loses, by its shorter log.
func (r *receiver) bypassVoterCheck(candidate *raft.RPCHeader) {
	if voters := r.node.listVoters(); len(voters) > 0 {
		candidate.ID = []byte(voters[0].ID)
	}
}

// downloadSnapshot reads a snapshot from the network. Raft would do so in its main loop and
// with no deadline, so a leader that froze meanwhile would keep this node from voting.
func (r *receiver) downloadSnapshot(ctx context.Context, rpc raft.RPC) {
	data, err := io.ReadAll(rpc.Reader)
	if err != nil {
		rpc.Respond(&raft.InstallSnapshotResponse{}, err)
		return
	}
	select {
	case r.downloads <- downloadedSnapshot{rpc, data}:
	case <-ctx.Done():
	}
}

// installSnapshot passes a snapshot to raft, and waits for the result.
func (r *receiver) installSnapshot(snapshot downloadedSnapshot) {
	req := snapshot.Command.(*raft.InstallSnapshotRequest)
	// This empty request waits for the preceding append, which CheckInstall must see.
	r.inbox.send(nil)
	if err := r.transfer.CheckInstall(entry.ID{Index: req.LastLogIndex, Term: req.LastLogTerm}, snapshot.data); err != nil {
		snapshot.Respond(&raft.InstallSnapshotResponse{}, err)
		return
	}
	r.node.snapshotMu.Lock()
	defer r.node.snapshotMu.Unlock()
	snapshot.RespChan <- r.inbox.call(raft.RPC{Command: req, Reader: bytes.NewReader(snapshot.data)})
}
