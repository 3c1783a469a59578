package consensus

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/entry"
)

// inbox is the way into raft's main loop.
type inbox struct {
	ctx      context.Context
	requests chan raft.RPC

	// committed is the latest commit notice. commitPending is set when it arrives, and when entries have been stored.
	committed     atomic.Pointer[entry.ID]
	commitPending async.Signal

	// leader has the header and term of the newest leader's requests, or is nil. Only the receiver's goroutine uses it.
	leader *raft.AppendEntriesRequest
}

func newInbox(ctx context.Context) *inbox {
	return &inbox{ctx: ctx, requests: make(chan raft.RPC), commitPending: async.NewSignal()}
}

// deliver returns once raft has taken the request, which is after it has finished the previous one.
func (in *inbox) deliver(rpc raft.RPC) {
	select {
	case in.requests <- rpc:
	case <-in.ctx.Done():
	}
}

// send delivers a request and discards the response.
func (in *inbox) send(command any) {
	in.deliver(raft.RPC{Command: command, RespChan: make(chan raft.RPCResponse, 1)})
}

// call delivers a request and waits for the response.
func (in *inbox) call(rpc raft.RPC) raft.RPCResponse {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	in.deliver(rpc)
	select {
	case response := <-responses:
		return response
	case <-in.ctx.Done():
		return raft.RPCResponse{Error: raft.ErrRaftShutdown}
	}
}
