package plait

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// Agent is a strand, with the position of its last record.
type Agent struct {
	AgentID string `json:"agent_id"`
	Seq     uint64 `json:"seq"`
	Cursor  uint64 `json:"cursor"`
}

// Agent describes one strand.
func (c *Client) Agent(ctx context.Context, agent string) (Agent, error) {
	return c.requester.fetchJSON[Agent](ctx, newRequest(http.MethodGet, "agents", agent), nil)
}

// Agents lists the strands that the key may read.
func (c *Client) Agents(ctx context.Context) iter.Seq2[Agent, error] {
	return c.requester.listResources[Agent](ctx, "agents")
}

// AgentsMatching is Agents for the names that match a glob, in which * is any run of characters.
func (c *Client) AgentsMatching(ctx context.Context, glob string) iter.Seq2[Agent, error] {
	return c.requester.listMatching[Agent](ctx, url.Values{"match": {glob}}, "agents")
}
