package placement

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
)

const (
	sweepInterval = 2 * time.Second
	// An actor stops after idleTimeout without a message, or after nonOwnerIdleTimeout if another member owns it.
	idleTimeout         = time.Minute
	nonOwnerIdleTimeout = 2 * time.Second
)

// Message is addressed to an actor by its identity within its kind.
type Message interface {
	proto.Message
	GetTo() string
}

// Kind is a class of virtual actors. Each is activated by its first message, on the member that its identity hashes to.
type Kind struct {
	name string
	// index is the kind's position in route.hosts.
	index   int
	produce func(identity string) actor.Actor
	root    *actor.RootContext
	spawner *spawner
	routes  *routingTable

	mu          sync.Mutex
	activations map[string]*activation
	// sweepCount measures idle time, so that a message does not have to read the clock.
	sweepCount int
}

type activation struct {
	pid *actor.PID
	// lastUsedSweep is the kind's sweepCount at the latest message.
	lastUsedSweep int
}

// RegisterKind adds a kind of actor. It must precede SetMembers and RunSweeper.
func (s *System) RegisterKind(name string, produce func(identity string) actor.Actor) *Kind {
	k := &Kind{
		name: name, index: len(s.kinds), produce: produce,
		root: s.actors.Root, spawner: s.spawner, routes: &s.routes, activations: map[string]*activation{},
	}
	s.kinds = append(s.kinds, k)
	s.RegisterHost(name, func(message any) {
		if m, ok := message.(Message); ok {
			k.SendLocal(m)
		}
	})
	return k
}

// CountActors returns the number of active actors of each kind on this node.
func (s *System) CountActors() map[string]int64 {
	counts := map[string]int64{}
	for _, k := range s.kinds {
		counts[k.name] = k.countActivations()
	}
	return counts
}

// RunSweeper stops idle actors until ctx ends.
func (s *System) RunSweeper(ctx context.Context) {
	for ticks := time.Tick(sweepInterval); ; {
		for _, k := range s.kinds {
			for _, pid := range k.removeIdle() {
				s.Stop(pid)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Send delivers m to its actor on the member that owns it.
func (k *Kind) Send(m Message) {
	if hosts := k.routes.findOwnerHosts(m.GetTo()); hosts != nil {
		k.root.Send(hosts[k.index], m)
	} else {
		k.SendLocal(m)
	}
}

// SendLocal delivers m to an activation of its actor on this node. It is the fallback when the owner has not responded.
func (k *Kind) SendLocal(m Message) {
	identity := m.GetTo()
	k.mu.Lock()
	a := k.activations[identity]
	if a == nil {
		a = &activation{pid: k.spawner.spawn(k.produce(identity))}
		k.activations[identity] = a
	}
	a.lastUsedSweep = k.sweepCount
	k.mu.Unlock()
	k.root.Send(a.pid, m)
}

func (k *Kind) countActivations() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return int64(len(k.activations))
}

// removeIdle counts one sweep, and removes and returns the actors that have timed out.
func (k *Kind) removeIdle() (idle []*actor.PID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for identity, a := range k.activations {
		idleTime := time.Duration(k.sweepCount-a.lastUsedSweep) * sweepInterval
		if idleTime >= idleTimeout || idleTime >= nonOwnerIdleTimeout && k.routes.findOwnerHosts(identity) != nil {
			delete(k.activations, identity)
			idle = append(idle, a.pid)
		}
	}
	k.sweepCount++
	return idle
}
