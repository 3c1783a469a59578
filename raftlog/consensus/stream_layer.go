package consensus

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/async"
)

const pooledConnectionCount = 2

func newNetworkTransport(ctx context.Context, self Member, channel Channel) *raft.NetworkTransport {
	// With more than one request in flight raft would use a pipeline, which bypasses transport.AppendEntries.
	return raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{channel, ctx, self}, Logger: newRaftLogger(),
		MaxPool: pooledConnectionCount, MaxRPCsInFlight: 1, Timeout: 10 * time.Second, MsgpackUseNewTimeFormat: true,
	})
}

// streamLayer adapts a Channel to raft.StreamLayer.
type streamLayer struct {
	Channel
	ctx  context.Context
	self Member
}

func (s streamLayer) Addr() net.Addr { return &net.UnixAddr{Name: string(s.self.formatAddress())} }

func (s streamLayer) Accept() (net.Conn, error) { return s.bindToContext(s.Channel.Accept()) }

func (s streamLayer) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.bindToContext(s.Channel.Dial(s.ctx, parseAddress(address).ID))
}

func (s streamLayer) bindToContext(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return contextConn{conn, async.CloseOnCancel(s.ctx, conn)}, nil
}

// contextConn closes when its context is cancelled, so that shutdown never waits for a frozen peer.
type contextConn struct {
	net.Conn
	closeNow func()
}

func (c contextConn) Close() error {
	c.closeNow()
	return nil
}

// retryOnStaleConnection repeats a call until it has used a new connection. A pooled
// one to a node that has restarted fails once, and a lost vote costs a whole election.
func retryOnStaleConnection(ctx context.Context, call func() error) (err error) {
	for range pooledConnectionCount + 1 {
		if err = call(); err == nil || ctx.Err() != nil {
			break
		}
	}
	return err
}
