package actors

import "github.com/asynkron/protoactor-go/actor"

// publicationLimits allow 256 small commands in flight, and 4,096 in the backlog.
var publicationLimits = windowLimits{inFlight: 1 << 20, backlog: 16 << 20, minCommand: 4 << 10}

// publication admits the changes to the publication with one name, and the creation and deletion
// of its slots, from all nodes in order of arrival. A flood of them cannot delay other commands.
type publication struct{ window window }

// NewPublication returns the actor of a publication name.
func (e *Environment) NewPublication(string) actor.Actor {
	return &publication{window{env: e, limits: &publicationLimits}}
}

func (a *publication) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *Submit:
		if !a.window.offer(ctx.Self(), m.Command) {
			a.window.env.reject(m, "too many changes to this publication are waiting: slow down")
		}
	case barrierDone:
		a.window.slide(ctx.Self(), m)
	}
}
