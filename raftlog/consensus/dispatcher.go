package consensus

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	reconnectDelay     = 20 * time.Millisecond
	forwardBufferBytes = 64 << 10
)

var (
	le            = binary.LittleEndian
	leaderChanges = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_raft_leader_changes_total", Help: "Leaders that this node has observed."})
)

// dispatcher drains the outbox: into raft while this node is the leader, and otherwise over a connection to the leader.
type dispatcher struct {
	node     *Node
	outbox   *Outbox
	proposer *Proposer

	now         func() (time.Time, bool)
	planFirstOp func() state.Op

	channel Channel
	inbox   *inbox
	elector *elector
	// committedTerm is that of the readIndexer.
	committedTerm *atomic.Uint64
}

func (d *dispatcher) run(ctx context.Context) {
	observations := make(chan raft.Observation, 1)
	d.node.raft.Load().RegisterObserver(raft.NewObserver(observations, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	for ctx.Err() == nil {
		leaderCtx, cancel := context.WithCancel(ctx)
		var sender sync.WaitGroup
		if leader := d.node.Leader(); leader.ID != "" {
			slog.Info("the leader is " + leader.Name)
			leaderChanges.Inc()
			sender.Go(func() { d.sendToLeader(leaderCtx, leader.ID) })
		}
		select {
		case <-observations:
		case <-ctx.Done():
		}
		cancel()
		sender.Wait()
		// Proposers resend what they still await. The other commands must not take effect long after their timeout.
		d.outbox.clear()
	}
	d.proposer.setLeaderConnected(false)
}

func (d *dispatcher) sendToLeader(ctx context.Context, leaderID string) {
	for isRunning := ctx.Err() == nil; isRunning; isRunning = async.Sleep(ctx, reconnectDelay) {
		if leaderID == d.node.self.ID {
			d.commitGroups(ctx)
		} else {
			d.connectAndForward(ctx, leaderID)
		}
	}
}

// commitGroups keeps one group in flight, so that everything that arrives meanwhile shares the next commit.
// A full group takes long to apply, so the next one is replicated meanwhile.
func (d *dispatcher) commitGroups(ctx context.Context) {
	if _, isTrusted := d.now(); !isTrusted {
		return
	}
	// Raft's no-op entry never reaches the state machine, so replicas stay below the commit index until a command follows it.
	var codec entry.Codec
	first, term := state.NewBarrier(), d.node.Term()
	if op := d.planFirstOp(); op != nil {
		first, _ = state.Encode(op, state.RootID) // only invalid text can fail
	}
	if first.Stamp(d.proposer.Origin(), 0, 0, 0); d.node.await(d.propose(&codec, []state.Command{first})) != nil {
		return
	}
	d.committedTerm.Store(term)
	d.proposer.setLeaderConnected(true)
	defer d.proposer.setLeaderConnected(false)
	var overlapped raft.Future
	for group := d.outbox.takeGroup(ctx, nil); group != nil; group = d.outbox.takeGroup(ctx, group) {
		start, future := time.Now(), d.propose(&codec, group)
		if overlapped != nil && d.node.await(overlapped) != nil {
			return
		}
		if overlapped = nil; sumSizes(group) >= fullGroupBytes {
			overlapped = future
			continue
		}
		if d.node.await(future) != nil {
			return
		}
		d.outbox.waitForWriters(countAwaited(group...), 2*time.Since(start))
	}
}

func sumSizes(group []state.Command) (size int) {
	for _, c := range group {
		size += len(c)
	}
	return size
}

// propose returns the future of the group's last entry.
func (d *dispatcher) propose(codec *entry.Codec, group []state.Command) (last raft.Future) {
	now, _ := d.now()
	for _, data := range codec.EncodeGroup(uint64(now.UnixMicro()), group) {
		last = d.node.raft.Load().Apply(data, 0)
	}
	return last
}

// connectAndForward returns when the connection fails, which it reports to the elector.
func (d *dispatcher) connectAndForward(ctx context.Context, leaderID string) {
	term := d.node.Term()
	conn, err := d.channel.Dial(ctx, leaderID)
	if err == nil {
		d.elector.unreachableTerm.Store(0)
		d.forwardCommands(ctx, conn)
	}
	if ctx.Err() != nil {
		return
	}
	if d.elector.unreachableTerm.Store(term); err == nil {
		d.elector.disconnected.Notify()
	}
}

// forwardCommands writes each command after its size, and reads commit notices.
func (d *dispatcher) forwardCommands(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	var noticeReader sync.WaitGroup
	defer noticeReader.Wait()
	defer async.CloseOnCancel(ctx, conn)()
	noticeReader.Go(func() {
		defer cancel()
		readCommitNotices(conn, d.inbox)
	})
	d.proposer.setLeaderConnected(true)
	defer d.proposer.setLeaderConnected(false)
	out := bufio.NewWriterSize(conn, forwardBufferBytes)
	for group := d.outbox.takeGroup(ctx, nil); group != nil; group = d.outbox.takeGroup(ctx, group) {
		for _, c := range group {
			_, _ = out.Write(le.AppendUint32(out.AvailableBuffer(), uint32(len(c)))) // Flush returns any error
			_, _ = out.Write(c)
		}
		if out.Flush() != nil {
			return
		}
	}
}

// forwardServer is the leader's side of dispatcher.forwardCommands.
type forwardServer struct {
	node    *Node
	outbox  *Outbox
	commits *commitBroadcaster
}

func (s *forwardServer) serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	var noticeWriter sync.WaitGroup
	defer noticeWriter.Wait()
	defer async.CloseOnCancel(ctx, conn)()
	defer cancel()
	noticeWriter.Go(func() { s.commits.writeNotices(ctx, conn) })
	in := bufio.NewReaderSize(conn, forwardBufferBytes)
	for size := make([]byte, 4); ; {
		if _, err := io.ReadFull(in, size); err != nil || le.Uint32(size) > entry.MaxCommandBytes {
			return
		}
		c := make(state.Command, le.Uint32(size))
		if _, err := io.ReadFull(in, c); err != nil || !c.IsValid() || !c.IsKnown() || !s.node.IsLeader() {
			return
		}
		s.outbox.Send(c)
	}
}
