// Package actors has the strand, publication and slot actors, their messages, and the Router that addresses them.
//
// Actors admit, order and coordinate; the state machine decides. A command goes from the node that
// received the request, through the actor that owns its subject, to the leader. Its result returns
// through that node's own replica, so a lost message costs a resend, and a duplicate actor costs nothing.
package actors

import (
	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/plaitlog/plait/raftlog/state"
)

// The kinds of placed actor, as GET /v1/cluster names them.
const (
	Strands      = "strands"
	Publications = "publications"
	Slots        = "slots"
)

// EdgesHost receives the messages for one member's streams and requests.
const EdgesHost = "edges"

// Messenger delivers messages to actors.
type Messenger interface {
	// Send addresses an actor on this node.
	Send(pid *actor.PID, message any)
	// SendToMember addresses a host or a kind on one member, and reports whether that member is reachable.
	SendToMember(member, name string, message proto.Message) bool
}

// Outbox queues commands for the raft leader, in order.
type Outbox interface {
	Send(state.Command)
	SendLazily(state.Command)
}

// Environment is what the placed actors of one node share.
type Environment struct {
	// Self identifies this run of this node.
	Self      string
	Messenger Messenger
	Outbox    Outbox
	// CommitBarrier returns once this node has applied what was sent to Outbox before the call.
	CommitBarrier func() error
	// GetSlot returns this replica's slot, or nil.
	GetSlot func(state.ID) *state.Slot
}

// reject fails a command at its proposer with the problem "overloaded".
func (e *Environment) reject(m *Submit, detail string) {
	c := state.Command(m.Command)
	e.Messenger.SendToMember(m.Member, EdgesHost, &Refused{Origin: c.Origin(), Seq: c.Seq(), Detail: detail})
}
