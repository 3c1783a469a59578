package actors

import (
	"context"

	"github.com/plaitlog/plait/cluster/placement"
	"github.com/plaitlog/plait/raftlog/consensus"
)

// Router addresses the actors of one kind, wherever they are placed.
type Router struct {
	*placement.Kind
	Self     string
	Proposer *consensus.Proposer
}

// Submit proposes m.Command through the actor m.To, and returns the command's result.
// A resend goes to a duplicate actor on this node, in case the route to the owner is what failed.
func (r *Router) Submit(ctx context.Context, m *Submit) (any, error) {
	m.Member = r.Self
	proposal := r.Proposer.Begin(m.Command)
	for send := r.Send; proposal.WaitToSend(ctx); send = r.SendLocal {
		send(m)
	}
	return proposal.Finish(ctx)
}
