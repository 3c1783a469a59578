package edge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/cluster/placement"
	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
)

// detachRetryDelay spaces the attempts of a node without a quorum, which fail at once.
const detachRetryDelay = 250 * time.Millisecond

// SlotRouter addresses slot actors. See actors.Router.
type SlotRouter interface {
	Send(placement.Message)
	SendLocal(placement.Message)
	Submit(context.Context, *actors.Submit) (any, error)
}

// Settings are the intervals of streams.
type Settings struct {
	// KeepAlive is the heartbeat interval of change streams, and Heartbeat that of all others.
	Heartbeat, KeepAlive time.Duration
}

// Config connects edges to their node.
type Config struct {
	Settings
	NodeName      string
	System        *placement.System
	Slots         SlotRouter
	Outbox        actors.Outbox
	Replica       *replica.Replica
	Records       reader.Records
	Hub           *reader.Hub
	Quotas        *quota.Table
	HasLostQuorum func() bool
}

// environment is what the edges of one node share.
type environment struct {
	Config
	// ctx ends when no Detach may be awaited any longer.
	ctx        context.Context
	registry   *registry
	ticker     *ticker
	writerPool *writerPool
}

func (e *environment) getHeartbeatInterval(feed *state.Feed) time.Duration {
	if feed.IsLive {
		return e.KeepAlive
	}
	return e.Heartbeat
}

func (e *environment) newHolder(number uint64) state.Holder {
	return state.Holder{Node: e.NodeName, Member: e.System.Self(), Edge: number}
}

// respondWithoutProgress responds to the recall of a stream that does not hold the slot.
func (e *environment) respondWithoutProgress(m *actors.Recall) {
	e.System.SendToMember(m.Member, actors.Slots, &actors.Recalled{To: m.Slot, Member: e.System.Self(), Edge: m.Edge})
}

// releaseStream runs closeConnection, concurrently submits detach unless that is nil, and then deregisters the stream.
func (e *environment) releaseStream(r reservation, detach *state.Detach, closeConnection func()) {
	var closing sync.WaitGroup
	closing.Go(closeConnection)
	for detach != nil && e.ctx.Err() == nil {
		_, err := e.Slots.Submit(e.ctx, &actors.Submit{To: state.SlotPrefix.Format(detach.Slot), Command: encodeDetach(detach), Edge: r.number})
		if !errors.Is(err, consensus.ErrUnavailable) && !errors.Is(err, consensus.ErrOutcomeUnknown) {
			break
		}
		async.Sleep(e.ctx, detachRetryDelay)
	}
	closing.Wait()
	e.releaseReservation(r)
}

// reservation is a stream's entry in the registry, and its share of the quotas.
type reservation struct {
	number uint64
	reader quota.Reader
}

func (e *environment) releaseReservation(r reservation) {
	e.Quotas.ReleaseReader(r.reader)
	e.registry.remove(r.number)
}
