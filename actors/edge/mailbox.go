package edge

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/plaitlog/plait/cluster/placement"
)

// The messages that an edge receives from its own node. It also receives a state.CloseReason to close with, and *actors.Recall.
type (
	start             struct{}
	recordsAvailable  struct{}
	feedChanged       struct{}
	writeDone         struct{}
	largeWriteBlocked struct{}
	quotaAvailable    struct{}
	tick              struct{}
	heartbeatDue      struct{}
	holdDue           struct{}
	pauseExpired      struct{}
	pollConfirmation  struct{}
	disconnected      struct{}
)

// mailbox is the address of an edge. It is a reader.Watcher.
type mailbox struct {
	system *placement.System
	pid    *actor.PID
}

func (m *mailbox) send(message any) { m.system.Send(m.pid, message) }

func (m *mailbox) sendAfter(delay time.Duration, message any) *time.Timer {
	return time.AfterFunc(delay, func() { m.send(message) })
}

func (m *mailbox) Wake()  { m.send(recordsAvailable{}) }
func (m *mailbox) Check() { m.send(feedChanged{}) }
