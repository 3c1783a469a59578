// Package placement runs a node's actors, and routes each message to the member that owns its actor.
//
// Placement is a hint. Members can briefly disagree about it, so an actor may run on two members or miss a
// message, and its callers must tolerate both. A message may also arrive late, but only at the run of the node
// that it was addressed to. A member name identifies one run: it changes at every restart.
package placement

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/proto"
)

// Resolver locates the actor systems of other members.
type Resolver interface {
	// ResolveMember returns the actor address of member, or false unless that member is responsive.
	ResolveMember(member string) (addr string, ok bool)
}

// System is one node's actor system.
type System struct {
	self       string
	resolver   Resolver
	actors     *actor.ActorSystem
	supervisor *failFastSupervisor
	spawner    *spawner
	remote     *remote.Remote
	kinds      []*Kind
	routes     routingTable
}

// NewSystem creates the actor system of the member named self. It calls fail if an actor panics.
// The resolver is used only for messages to other members.
func NewSystem(self string, resolver Resolver, fail func(error)) *System {
	// Proto.Actor's own logger would print undeliverable messages, including their payloads.
	actors := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	supervisor := &failFastSupervisor{fail}
	return &System{self: self, resolver: resolver, actors: actors, supervisor: supervisor, spawner: newSpawner(actors.Root, supervisor)}
}

// Self returns the member name of this run of the node.
func (s *System) Self() string { return s.self }

// Spawn starts an actor that runs on the goroutine of whichever sender finds it idle, which saves a
// context switch per message. Such an actor must never block. It receives *actor.Started before Spawn returns.
func (s *System) Spawn(a actor.Actor) *actor.PID { return s.spawner.spawn(a) }

// Send delivers message to pid, without an acknowledgement.
func (s *System) Send(pid *actor.PID, message any) { s.actors.Root.Send(pid, message) }

// Stop stops an actor after the messages that are already in its mailbox.
func (s *System) Stop(pid *actor.PID) { s.actors.Root.Poison(pid) }

// RegisterHost names a function that receives messages on this node, on the goroutine that delivers them.
func (s *System) RegisterHost(name string, receive func(any)) {
	s.actors.ProcessRegistry.Add(hostProcess(receive), qualifyName(s.self, name))
}

// RegisterBlockingHost is RegisterHost for a function that may block. It has a mailbox, and receives one message at a time.
func (s *System) RegisterBlockingHost(name string, receive func(any)) error {
	props := actor.PropsFromFunc(func(ctx actor.Context) { receive(ctx.Message()) }, actor.WithGuardian(s.supervisor))
	_, err := s.actors.Root.SpawnNamed(props, qualifyName(s.self, name))
	return err
}

// SendToMember sends message to a host on member. It returns false, and sends nothing, if member is not responsive.
func (s *System) SendToMember(member, hostName string, message proto.Message) bool {
	if member == s.self {
		s.Send(s.actors.NewLocalPID(qualifyName(member, hostName)), message)
		return true
	}
	addr, ok := s.resolver.ResolveMember(member)
	if ok {
		s.SendToAddress(addr, member, hostName, message)
	}
	return ok
}

// SendToAddress sends message to a host on the member at addr, whether or not that member is responsive.
func (s *System) SendToAddress(addr, member, hostName string, message proto.Message) {
	s.Send(actor.NewPID(addr, qualifyName(member, hostName)), message)
}

// qualifyName scopes a process name to one run of a node. Proto.Actor queues messages for an address until
// something listens there, which may be a later run or another node that would misinterpret them.
func qualifyName(member, name string) string { return member + "/" + name }

// hostProcess is an actor.Process without a mailbox.
type hostProcess func(any)

func (h hostProcess) SendUserMessage(_ *actor.PID, message any) { h(message) }
func (h hostProcess) SendSystemMessage(*actor.PID, any)         {}
func (h hostProcess) Stop(*actor.PID)                           {}

// failFastSupervisor stops the node when an actor panics. A restart would hide a broken invariant.
type failFastSupervisor struct{ fail func(error) }

// HandleFailure runs on the panicking goroutine, so the stack trace includes the panic's origin.
func (s *failFastSupervisor) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, _ *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	s.fail(fmt.Errorf("an actor failed:\npanic: %v\n\n%s", reason, debug.Stack()))
}
