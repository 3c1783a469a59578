package actors

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// recallTimeout is how long a takeover waits for the previous stream's final progress.
	recallTimeout      = 250 * time.Millisecond
	maxPendingAttaches = 64
)

// edgeAddress identifies a stream on any member.
type edgeAddress struct {
	member string
	number uint64
}

// slot serializes the takeovers of one slot, and forwards its ACKs and progress to the log.
type slot struct {
	env      *Environment
	identity string
	id       state.ID
	// holder is the last stream admitted. It can be newer than the holder in this node's replica.
	holder edgeAddress
	// pendingAttaches[0] waits for a response from each of recalledEdges.
	pendingAttaches []*Submit
	recalledEdges   []edgeAddress
}

// recallTimedOut ends the wait of one attach.
type recallTimedOut struct{ attach *Submit }

// NewSlot returns the actor of a slot. identity is the slot's formatted id.
func (e *Environment) NewSlot(identity string) actor.Actor {
	id, _ := state.SlotPrefix.Parse(identity)
	return &slot{env: e, identity: identity, id: id}
}

func (a *slot) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *Submit:
		a.handleSubmit(ctx.Self(), m)
	case *Progress:
		a.forwardProgress(m)
	case *Hold:
		a.holder = edgeAddress{m.Member, m.Edge}
	case *Recalled:
		a.handleRecalled(ctx.Self(), m)
	case recallTimedOut:
		if len(a.pendingAttaches) > 0 && a.pendingAttaches[0] == m.attach {
			a.admitAttach(ctx.Self())
		}
	}
}

func (a *slot) handleSubmit(self *actor.PID, m *Submit) {
	switch kind := state.Command(m.Command).Kind(); {
	case kind != state.KindAttach:
		if kind == state.KindDetach && a.holder == (edgeAddress{m.Member, m.Edge}) {
			a.holder = edgeAddress{}
		}
		a.env.Outbox.Send(m.Command)
	case len(a.pendingAttaches) >= maxPendingAttaches:
		a.env.reject(m, "too many streams are waiting for this slot: give each consumer its own")
	default:
		if a.pendingAttaches = append(a.pendingAttaches, m); len(a.pendingAttaches) == 1 {
			a.recallHolders(self)
		}
	}
}

func (a *slot) handleRecalled(self *actor.PID, m *Recalled) {
	if m.Progress != nil {
		a.forwardProgress(m.Progress)
	}
	// The stream submits the same Detach itself, but that copy could arrive after the pending attach.
	if len(m.Detach) > 0 {
		a.env.Outbox.Send(m.Detach)
	}
	if i := slices.Index(a.recalledEdges, edgeAddress{m.Member, m.Edge}); i >= 0 {
		if a.recalledEdges = slices.Delete(a.recalledEdges, i, i+1); len(a.recalledEdges) == 0 {
			a.admitAttach(self)
		}
	}
}

func (a *slot) forwardProgress(m *Progress) {
	a.env.Outbox.SendLazily(state.NewProgress(a.id, m.Generation, m.Cursor))
}

// recallHolders asks the streams that may hold an auto slot for their progress, so that the next stream starts there.
func (a *slot) recallHolders(self *actor.PID) {
	attach, holders := a.pendingAttaches[0], []edgeAddress{a.holder}
	if slot := a.env.GetSlot(a.id); slot != nil && slot.Explicit {
		holders = nil
	} else if slot != nil {
		holders = slices.Compact(append(holders, edgeAddress{slot.Holder.Member, slot.Holder.Edge}))
	}
	for _, h := range holders {
		if h != (edgeAddress{}) && h != (edgeAddress{attach.Member, attach.Edge}) &&
			a.env.Messenger.SendToMember(h.member, EdgesHost, &Recall{Edge: h.number, Slot: a.identity, Member: a.env.Self}) {
			a.recalledEdges = append(a.recalledEdges, h)
		}
	}
	if len(a.recalledEdges) == 0 {
		a.admitAttach(self)
		return
	}
	time.AfterFunc(recallTimeout, func() { a.env.Messenger.Send(self, recallTimedOut{attach}) })
}

// admitAttach forwards the first pending attach after any progress. Applying it fences the previous stream, whether or not that responded.
func (a *slot) admitAttach(self *actor.PID) {
	m := a.pendingAttaches[0]
	a.env.Outbox.Send(m.Command)
	a.holder, a.recalledEdges, a.pendingAttaches = edgeAddress{m.Member, m.Edge}, nil, slices.Delete(a.pendingAttaches, 0, 1)
	if len(a.pendingAttaches) > 0 {
		a.recallHolders(self)
	}
}
