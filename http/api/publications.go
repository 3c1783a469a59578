package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// publicationHandler serves /v1/publications.
type publicationHandler struct {
	backend
	levels *cluster.FeatureLevels
}

type publicationBody struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Agents      *[]string `json:"agents"`
	Enabled     bool      `json:"enabled"`
	CreatedAtMs int64     `json:"created_at_ms"`
	EventCount  uint64    `json:"event_count"`
	LastEventMs *uint64   `json:"last_event_ms"`
}

func formatPublication(p state.PublicationStats) publicationBody {
	body := publicationBody{state.PublicationPrefix.Format(p.ID), p.Name, nil, p.Enabled, p.CreatedMs, p.Events.Count, nilIfZero(p.Events.Last / 1000)}
	if p.Agents != nil {
		body.Agents = &p.Agents
	}
	return body
}

func (h *publicationHandler) parseChanges(c *request) (changes state.PublicationChanges, err error) {
	var body struct {
		Name    *string        `json:"name"`
		Agents  jsontext.Value `json:"agents"`
		Enabled *bool          `json:"enabled"`
	}
	if err := h.bodies.decode(c, &body); err != nil {
		return changes, err
	}
	changes = state.PublicationChanges{Name: body.Name, Enabled: body.Enabled, SetAgents: len(body.Agents) > 0}
	if changes.SetAgents && json.Unmarshal(body.Agents, &changes.Agents) != nil {
		return changes, problem.New(problem.InvalidValue, "agents must be a list of names and globs, or null for all")
	}
	if err = changes.Check(); err == nil && slices.ContainsFunc(changes.Agents, func(agent string) bool { return strings.Contains(agent, "*") }) {
		err = h.levels.RequireLevel(c.r.Context(), 2)
	}
	return changes, err
}

func (h *publicationHandler) executeAndRespond(c *request, status int, op state.Op) error {
	p, err := h.execute(c, op)
	if err != nil {
		return err
	}
	return c.respond(status, formatPublication(p.(state.PublicationStats)))
}

func (h *publicationHandler) createPublication(c *request) error {
	changes, err := h.parseChanges(c)
	if err != nil {
		return err
	}
	if changes.Name == nil {
		return newMissingFieldError("name")
	}
	return h.executeAndRespond(c, http.StatusCreated, &state.CreatePublication{Changes: changes})
}

func (h *publicationHandler) updatePublication(c *request) error {
	changes, err := h.parseChanges(c)
	if err != nil {
		return err
	}
	return h.executeAndRespond(c, http.StatusOK, &state.UpdatePublication{Publication: c.r.PathValue("pub"), Changes: changes})
}

func (h *publicationHandler) deletePublication(c *request) error {
	return h.executeDelete(c, &state.DeletePublication{Publication: c.r.PathValue("pub")})
}

func (h *publicationHandler) getPublication(c *request) error {
	if err := h.sync(c); err != nil {
		return err
	}
	stats, err := h.replica.Publications.Describe(c.key, c.r.PathValue("pub"))
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, formatPublication(stats))
}

func (h *publicationHandler) listPublications(c *request) error {
	limit, after, err := c.parseIDPage(state.PublicationPrefix)
	if err == nil {
		err = h.sync(c)
	}
	if err != nil {
		return err
	}
	page := h.replica.Publications.List(c.key, after, limit)
	return respondWithPage(c, "publications", formatAll(page.Items, formatPublication), page.HasMore, func(p publicationBody) string { return p.ID })
}
