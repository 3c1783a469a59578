package edge

import (
	"errors"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// Stream is the handle of an edge. Its owner gives it a feed and then calls Start, or calls Cancel.
type Stream struct{ edge edge }

// SetFeed sets a feed that holds no slot.
func (s *Stream) SetFeed(feed *state.Feed) { s.edge.feed = feed }

// Attach takes over a slot through its actor, and sets the slot's feed. If it fails, it cancels the stream.
func (s *Stream) Attach(r *state.FeedRequest, slot state.ID, op state.Attach) error {
	env, number := s.edge.env, s.edge.number
	op.Holder = env.newHolder(number)
	var result any
	command, err := state.Encode(&op, r.Key.ID)
	if err == nil {
		result, err = env.Slots.Submit(env.ctx, &actors.Submit{To: state.SlotPrefix.Format(slot), Command: command, Edge: number})
	}
	switch {
	case errors.Is(err, consensus.ErrOutcomeUnknown) || errors.Is(err, state.ErrDuplicateCommand):
		// The stream may hold the slot now, although it never starts.
		go env.releaseStream(s.edge.reservation, &state.Detach{Slot: slot, Holder: op.Holder}, func() {})
		return problem.New(problem.OutcomeUnknown, "the cluster did not respond in time, so this request may have taken the slot from its last stream: connect again")
	case err != nil:
		s.Cancel()
		return err
	}
	s.edge.feed = state.NewSlotFeed(r, result.(state.AttachResult))
	s.edge.feed.HoldsSlot = true
	return nil
}

// Cancel releases the reservation of a stream that has no feed.
func (s *Stream) Cancel() { s.edge.env.releaseReservation(s.edge.reservation) }

// Feed is what the stream delivers.
func (s *Stream) Feed() *state.Feed { return s.edge.feed }

// Start spawns the edge, which owns its arguments from then on, and finally calls conn.Close.
func (s *Stream) Start(encoder Encoder, flusher Flusher, conn Connection) {
	e := &s.edge
	env, feed := e.env, e.feed
	e.conn = conn
	e.writer = writer{
		feed: feed, reader: env.Records.NewFeedReader(feed), replica: env.Replica, quotas: env.Quotas, encoder: encoder, flusher: flusher,
		mailbox: &e.mailbox, lastEventID: feed.Start.Cursor, sampleOffset: e.number,
	}
	if e.writer.emit = e.writer.appendRecords; feed.HoldsSlot {
		e.holder = &slotHolder{
			env: env, mailbox: &e.mailbox, number: e.number, slot: feed.Slot.ID, generation: feed.Slot.Generation,
			progress: progress{conn: conn, history: rewindHistory{base: writeEnd{cursor: feed.Start.Cursor}}},
		}
	}
	e.mailbox = mailbox{system: env.System, pid: env.System.Spawn(e)}
	e.mailbox.send(start{})
}

// NotifyDisconnected reports, after Start, that the client has disconnected.
func (s *Stream) NotifyDisconnected() { s.edge.mailbox.send(disconnected{}) }
