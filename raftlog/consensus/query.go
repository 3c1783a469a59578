package consensus

import (
	"bufio"
	"context"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
)

// queryTimeout is short, because the sender then tries the leader of that moment.
const queryTimeout = 750 * time.Millisecond

// The kinds of query. The response to each is one u64, with 0 for a failure.
const (
	termQuery byte = iota
	readIndexQuery
)

// query is a request on the channel for reads:
//
//	kind u8 | term u64 | length of the id u8 | the sender's id
type query struct {
	kind     byte
	term     uint64
	senderID string
}

const queryHeaderBytes = 10

// serveQueries responds to the queries of one connection.
func serveQueries(ctx context.Context, conn net.Conn, respond func(context.Context, query) uint64) {
	for in, buffer := bufio.NewReaderSize(conn, 512), make([]byte, queryHeaderBytes+math.MaxUint8); ; {
		if _, err := io.ReadFull(in, buffer[:queryHeaderBytes]); err != nil {
			return
		}
		id := buffer[queryHeaderBytes:][:buffer[queryHeaderBytes-1]]
		if _, err := io.ReadFull(in, id); err != nil {
			return
		}
		response := respond(ctx, query{buffer[0], le.Uint64(buffer[1:]), string(id)})
		if _, err := conn.Write(le.AppendUint64(buffer[:0], response)); err != nil {
			return
		}
	}
}

// queryClient keeps one connection to each member that it has queried, with one query in flight on it.
type queryClient struct {
	ctx     context.Context
	channel Channel
	// conns maps a member's id to a channel that holds its connection while that is idle, or nil if there is none.
	conns sync.Map
}

// send returns 0 after any failure. ctx bounds only the wait for the connection.
func (c *queryClient) send(ctx context.Context, memberID string, q query) uint64 {
	stored, ok := c.conns.Load(memberID)
	if !ok {
		created := make(chan net.Conn, 1)
		created <- nil
		stored, _ = c.conns.LoadOrStore(memberID, created)
	}
	idle := stored.(chan net.Conn)
	select {
	case conn := <-idle:
		response, conn := c.exchange(conn, memberID, q)
		idle <- conn
		return response
	case <-ctx.Done():
		return 0
	}
}

// exchange dials if conn is nil. It returns the connection for the next query, which is nil after a failure.
func (c *queryClient) exchange(conn net.Conn, memberID string, q query) (uint64, net.Conn) {
	if conn == nil {
		ctx, cancel := context.WithTimeout(c.ctx, 2*queryTimeout)
		defer cancel()
		dialed, err := c.channel.Dial(ctx, memberID)
		if err != nil {
			return 0, nil
		}
		conn = contextConn{dialed, async.CloseOnCancel(c.ctx, dialed)}
	}
	_ = conn.SetDeadline(time.Now().Add(queryTimeout))
	buffer := append(append(le.AppendUint64([]byte{q.kind}, q.term), byte(len(q.senderID))), q.senderID...)
	_, err := conn.Write(buffer)
	if err == nil {
		_, err = io.ReadFull(conn, buffer[:8])
	}
	if err != nil {
		_ = conn.Close()
		return 0, nil
	}
	return le.Uint64(buffer), conn
}
