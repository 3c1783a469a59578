package api

import (
	"net/http"
	"strconv"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	defaultLimit = 1000
	maxLimit     = 10_000
)

func (c *request) parseLimit() (int, error) {
	if !c.query.Has("limit") {
		return defaultLimit, nil
	}
	n, err := strconv.Atoi(c.query.Get("limit"))
	if err != nil || n < 1 || n > maxLimit {
		return 0, problem.New(problem.InvalidValue, "limit must be a whole number from 1 to %d", maxLimit)
	}
	return n, nil
}

// parseBool returns defaultValue if the query lacks the parameter.
func (c *request) parseBool(name string, defaultValue bool) (bool, error) {
	switch text := c.query.Get(name); text {
	case "":
		return defaultValue, nil
	case "true", "false":
		return text == "true", nil
	default:
		return false, problem.New(problem.InvalidValue, "%s is %.40q: it must be true or false", name, text)
	}
}

// parseIDPage returns the limit of a list in id order, and the id to continue after.
func (c *request) parseIDPage(prefix state.Prefix) (limit int, after state.ID, err error) {
	limit, err = c.parseLimit()
	after, ok := prefix.Parse(c.query.Get("after"))
	if err == nil && !ok && c.query.Has("after") {
		err = problem.New(problem.InvalidValue, "after must be an id that begins %s: pass the \"next\" of the previous page", prefix)
	}
	return limit, after, err
}

func formatAll[T, U any](items []T, format func(T) U) []U {
	bodies := make([]U, len(items))
	for i, item := range items {
		bodies[i] = format(item)
	}
	return bodies
}

func respondWithPage[T any](c *request, name string, items []T, hasMore bool, getID func(T) string) error {
	body := map[string]any{name: items}
	if hasMore {
		body["next"] = getID(items[len(items)-1])
	}
	return c.respond(http.StatusOK, body)
}
