package placement

import "github.com/asynkron/protoactor-go/actor"

// spawner starts every actor from one Props, because an actor retains its Props, and they would be a quarter
// of an idle actor's memory. Those Props produce a delegate, which receives the real actor as its first message.
type spawner struct {
	root  *actor.RootContext
	props *actor.Props
}

func newSpawner(root *actor.RootContext, supervisor actor.SupervisorStrategy) *spawner {
	return &spawner{root, actor.PropsFromProducer(func() actor.Actor { return new(delegate) },
		actor.WithDispatcher(actor.NewSynchronizedDispatcher(1<<20)), actor.WithGuardian(supervisor))}
}

func (s *spawner) spawn(a actor.Actor) *actor.PID {
	pid := s.root.Spawn(s.props)
	// No other sender knows pid yet, so this is the first message, and it is processed on this goroutine.
	s.root.Send(pid, setTarget{a})
	return pid
}

// delegate forwards each message to its target.
type delegate struct{ target actor.Actor }

type setTarget struct{ target actor.Actor }

func (d *delegate) Receive(ctx actor.Context) {
	if d.target != nil {
		d.target.Receive(ctx)
	} else if m, ok := ctx.Message().(setTarget); ok {
		d.target = m.target
		d.target.Receive(startedContext{ctx})
	}
}

// startedContext replays the Started message, which the delegate received before it had a target.
type startedContext struct{ actor.Context }

func (startedContext) Message() any { return &actor.Started{} }
