package edge

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/state"
)

// holdInterval keeps the actor of a slot with an idle stream from stopping.
const holdInterval = 20 * time.Second >> failpoint.SizeShift

// Host runs the edges of one node.
type Host struct {
	env                 *environment
	hasPlacementChanged atomic.Bool
}

// NewHost returns a host whose edges stop submitting when ctx ends.
func NewHost(ctx context.Context, config Config) *Host {
	return &Host{env: &environment{
		Config: config, ctx: ctx, ticker: &ticker{}, writerPool: &writerPool{},
		registry: &registry{mailboxes: map[uint64]*mailbox{}},
	}}
}

// Run sends edges their periodic messages until the context of NewHost ends.
func (h *Host) Run() {
	for ticks, lastHold := time.Tick(tickInterval/tickGroupCount), time.Now(); ; {
		select {
		case <-h.env.ctx.Done():
			return
		case <-ticks:
		}
		h.env.ticker.tickNextGroup()
		if h.hasPlacementChanged.Swap(false) || time.Since(lastHold) > holdInterval {
			lastHold = time.Now()
			h.env.registry.broadcast(holdDue{})
		}
	}
}

// Reserve counts a stream against its key's quota and the node's limit. The caller then calls Stream.SetFeed or Stream.Attach.
func (h *Host) Reserve(r *state.FeedRequest) (*Stream, error) {
	reader, err := h.env.Quotas.AcquireReader(r)
	if err != nil {
		return nil, err
	}
	number, err := h.env.registry.reserve()
	if err != nil {
		h.env.Quotas.ReleaseReader(reader)
		return nil, err
	}
	return &Stream{edge{env: h.env, reservation: reservation{number, reader}}}, nil
}

// NotifyPlacementChanged makes every edge identify itself to its slot's actor, which may have moved.
func (h *Host) NotifyPlacementChanged() { h.hasPlacementChanged.Store(true) }

// DeliverRecall passes a recall to its edge, or responds for an edge that no longer exists.
func (h *Host) DeliverRecall(m *actors.Recall) {
	if target := h.env.registry.get(m.Edge); target != nil {
		target.send(m)
	} else {
		h.env.respondWithoutProgress(m)
	}
}

// CountStreams returns the number of streams on this node.
func (h *Host) CountStreams() int { return h.env.registry.countStreams() }

// CloseStreams closes every stream with the reason "shutdown", and rejects new ones.
func (h *Host) CloseStreams() {
	h.env.registry.close()
	h.env.registry.broadcast(state.ReasonShutdown)
}

// WaitForStreams follows CloseStreams. It returns when every stream has released its slot.
func (h *Host) WaitForStreams() { h.env.registry.streams.Wait() }
