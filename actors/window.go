package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/plaitlog/plait/raftlog/state"
)

// windowLimits are in bytes. A command counts as at least minCommand.
type windowLimits struct{ inFlight, backlog, minCommand int }

// window is a sliding window of commands. It bounds how much of the leader's queue
// one actor occupies, and holds further commands in a backlog until earlier ones are applied.
type window struct {
	env    *Environment
	limits *windowLimits
	// inFlightBytes have been forwarded and are not known to be applied. A barrier is in progress for awaitedBytes of them.
	inFlightBytes, awaitedBytes int
	backlog                     []state.Command
	backlogBytes                int
}

// barrierDone reports that the awaited commands have been applied on this node, unless err is set.
type barrierDone struct{ err error }

// offer forwards or queues a command. It returns false if the backlog is full.
func (w *window) offer(self *actor.PID, c state.Command) bool {
	switch size := w.getSize(c); {
	case w.inFlightBytes < w.limits.inFlight:
		w.forward(c)
		w.requestBarrier(self)
	case w.backlogBytes+size > w.limits.backlog:
		return false
	default:
		w.backlog, w.backlogBytes = append(w.backlog, c), w.backlogBytes+size
	}
	return true
}

// slide releases the awaited bytes, and forwards as much of the backlog as then fits.
func (w *window) slide(self *actor.PID, m barrierDone) {
	if w.inFlightBytes, w.awaitedBytes = w.inFlightBytes-w.awaitedBytes, 0; m.err != nil {
		// There is no quorum. The proposers have timed out, or will resend.
		w.inFlightBytes, w.backlog, w.backlogBytes = 0, nil, 0
	}
	for len(w.backlog) > 0 && w.inFlightBytes < w.limits.inFlight {
		w.forward(w.backlog[0])
		w.backlogBytes -= w.getSize(w.backlog[0])
		w.backlog[0], w.backlog = nil, w.backlog[1:]
	}
	w.requestBarrier(self)
}

func (w *window) getSize(c state.Command) int { return max(len(c), w.limits.minCommand) }

func (w *window) forward(c state.Command) {
	w.inFlightBytes += w.getSize(c)
	w.env.Outbox.Send(c)
}

// requestBarrier starts a barrier once half the window is in flight, so that light traffic needs few.
func (w *window) requestBarrier(self *actor.PID) {
	if w.awaitedBytes == 0 && w.inFlightBytes >= w.limits.inFlight/2 {
		w.awaitedBytes = w.inFlightBytes
		go func() { w.env.Messenger.Send(self, barrierDone{w.env.CommitBarrier()}) }()
	}
}
