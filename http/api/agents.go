package api

import (
	"cmp"
	"net/http"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// agentHandler serves /v1/agents.
type agentHandler struct{ backend }

type agentBody struct {
	ID     string `json:"agent_id"`
	Seq    uint64 `json:"seq"`
	Cursor uint64 `json:"cursor"`
}

func formatAgent(a state.Agent) agentBody { return agentBody{a.Name, a.Seq, a.Cursor} }

func (h *agentHandler) getAgent(c *request) error {
	name, err := c.getReadableAgent()
	if err == nil {
		err = h.sync(c)
	}
	if err != nil {
		return err
	}
	agent := h.replica.Agents.Get(name)
	if agent.Seq == 0 {
		return problem.New(problem.NotFound, "nothing has been written to %s yet", name)
	}
	return c.respond(http.StatusOK, formatAgent(agent))
}

func (h *agentHandler) listAgents(c *request) error {
	limit, err := c.parseLimit()
	match := cmp.Or(c.query.Get("match"), "*")
	if err == nil {
		err = record.CheckAgentGlob(match)
	}
	if err == nil {
		err = h.sync(c)
	}
	if err != nil {
		return err
	}
	page := h.replica.Agents.List(c.key, view.NewGlobCoverage([]string{match}), c.query.Get("after"), limit)
	return respondWithPage(c, "agents", formatAll(page.Items, formatAgent), page.HasMore, func(a agentBody) string { return a.ID })
}

func (c *request) getPathAgent() (string, error) {
	agent := c.r.PathValue("agent")
	return agent, record.CheckAgent(agent)
}

// getWritableAgent returns the agent in the path, if the key may write to it.
func (c *request) getWritableAgent() (string, error) {
	agent, err := c.getPathAgent()
	if err != nil {
		return "", err
	}
	return agent, c.key.CheckWrite([]byte(agent))
}

// getReadableAgent returns the agent in the path, if the key may read it.
func (c *request) getReadableAgent() (string, error) {
	agent, err := c.getPathAgent()
	if err != nil {
		return "", err
	}
	return agent, c.key.CheckRead(agent)
}
