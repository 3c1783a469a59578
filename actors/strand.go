package actors

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
)

var strandLimits = windowLimits{inFlight: 4 << 20, backlog: 128 << 20}

// strand admits one agent's writes from all nodes in order of arrival, so that a busy agent cannot delay the others.
type strand struct {
	agent  string
	window window
}

// NewStrand returns the actor of an agent.
func (e *Environment) NewStrand(agent string) actor.Actor {
	return &strand{agent: agent, window: window{env: e, limits: &strandLimits}}
}

func (a *strand) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *Submit:
		if !a.window.offer(ctx.Self(), m.Command) {
			a.window.env.reject(m, fmt.Sprintf("%d MiB of writes to %s are waiting, which is the limit: slow down", strandLimits.backlog>>20, a.agent))
		}
	case barrierDone:
		a.window.slide(ctx.Self(), m)
	}
}
