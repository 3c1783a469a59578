package edge

import (
	"time"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// confirmTimeout is how long a recalled or draining stream waits for its last bytes to be confirmed. It exceeds a delayed ACK on a local network.
	confirmTimeout      = 60 * time.Millisecond
	confirmPollInterval = 2 * time.Millisecond
	// reportResendDelay is how soon progress that has not appeared in the replica is reported again.
	reportResendDelay = time.Second
)

// slotHolder is an edge's side of the protocol with its slot's actor: holds, progress reports, recalls and the final Detach.
type slotHolder struct {
	env        *environment
	mailbox    *mailbox
	number     uint64
	slot       state.ID
	generation uint64
	progress   progress
	// rewindCursor is set once the connection is known to have been reset, from feature level 2 on.
	rewindCursor *uint64

	reportedCursor uint64
	reportedAt     time.Time

	// recalls await a response.
	recalls         []*actors.Recall
	confirmDeadline time.Time
	// isAuto is set while the slot advances on delivery. isFinal is set once the connection can no longer be queried.
	isAuto, isFinal, isPollScheduled bool
}

// refreshMode updates and returns isAuto.
func (h *slotHolder) refreshMode() bool {
	if slot := h.env.Replica.Slots.Get(h.slot); slot != nil {
		h.isAuto = !slot.Explicit
	}
	return h.isAuto
}

// sendHold identifies this stream to the slot's actor, and keeps a session's slot from expiring while the stream is idle.
func (h *slotHolder) sendHold() {
	h.env.Slots.Send(&actors.Hold{To: state.SlotPrefix.Format(h.slot), Member: h.env.System.Self(), Edge: h.number})
	if slot := h.env.Replica.Slots.Get(h.slot); slot != nil && slot.NeedsKeepAlive(h.env.Replica.Now()) {
		h.env.Outbox.SendLazily(state.NewKeepAlive(h.slot, h.generation))
	}
}

// reportProgress sends the slot's actor any progress that the replica lacks, and reports whether there may be more.
func (h *slotHolder) reportProgress() bool {
	slot, p := h.env.Replica.Slots.Get(h.slot), &h.progress
	if h.isAuto = slot != nil && !slot.Explicit && slot.Generation == h.generation; !h.isAuto {
		return false
	}
	p.update()
	isUnsaved := p.hasDelivered && (p.deliveredCursor > slot.Cursor || slot.IsSeekPending)
	if isOverdue := time.Since(h.reportedAt) >= reportResendDelay; isUnsaved && (p.deliveredCursor != h.reportedCursor || isOverdue) {
		// If the last report was lost, this one avoids its route.
		if isOverdue && h.reportedCursor > slot.Cursor {
			h.env.Slots.SendLocal(h.newProgress())
		} else {
			h.env.Slots.Send(h.newProgress())
		}
		h.reportedCursor, h.reportedAt = p.deliveredCursor, time.Now()
	}
	return isUnsaved || len(p.unconfirmed) > 0
}

func (h *slotHolder) addRecall(m *actors.Recall, startsTimeout bool) {
	if h.recalls = append(h.recalls, m); len(h.recalls) == 1 && startsTimeout {
		h.restartConfirmTimeout()
	}
}

func (h *slotHolder) restartConfirmTimeout() { h.confirmDeadline = time.Now().Add(confirmTimeout) }

// awaitConfirmation reports whether no more confirmation is expected. Otherwise it schedules a pollConfirmation message.
func (h *slotHolder) awaitConfirmation(isWriting bool) (isDone bool) {
	if h.isFinal {
		return true
	}
	// A recall can overtake the disconnected message, so the connection is queried here.
	if h.rewindCursor == nil && h.progress.conn.WasReset() && h.env.Replica.FeatureLevel() >= 2 {
		h.rewindCursor = new(h.progress.getRewindCursor())
	}
	h.progress.update()
	if h.rewindCursor != nil || !h.isAuto || len(h.progress.unconfirmed) == 0 && !isWriting || time.Now().After(h.confirmDeadline) {
		return true
	}
	if !h.isPollScheduled {
		h.isPollScheduled = true
		h.mailbox.sendAfter(confirmPollInterval, pollConfirmation{})
	}
	return false
}

func (h *slotHolder) respondToRecalls() {
	for _, m := range h.recalls {
		response := &actors.Recalled{To: m.Slot, Member: h.env.System.Self(), Edge: h.number, Progress: h.newProgress()}
		if h.rewindCursor != nil {
			response.Detach = encodeDetach(h.newDetach())
		}
		h.env.System.SendToMember(m.Member, actors.Slots, response)
	}
	h.recalls = nil
}

// finish freezes the progress, and returns the operation that saves it and releases the slot.
func (h *slotHolder) finish() *state.Detach {
	h.isFinal = true
	h.respondToRecalls()
	return h.newDetach()
}

// newProgress returns nil if nothing has been delivered.
func (h *slotHolder) newProgress() *actors.Progress {
	if !h.progress.hasDelivered {
		return nil
	}
	return &actors.Progress{To: state.SlotPrefix.Format(h.slot), Generation: h.generation, Cursor: h.progress.deliveredCursor}
}

func (h *slotHolder) newDetach() *state.Detach {
	op := &state.Detach{Slot: h.slot, Holder: h.env.newHolder(h.number), RewindTo: h.rewindCursor}
	if h.progress.hasDelivered {
		op.Delivered = new(h.progress.deliveredCursor)
	}
	return op
}

func encodeDetach(op *state.Detach) state.Command {
	c, _ := state.Encode(op, state.RootID) // op holds only validated names
	return c
}
