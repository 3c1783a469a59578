package api

import (
	"net/http"
	"net/http/pprof"
	"sync/atomic"

	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/http/openapi"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
)

// readiness decides whether a node should receive requests.
type readiness struct {
	health     *consensus.Health
	auth       *auth.Authenticator
	isDraining atomic.Bool
}

func (r *readiness) isReady() bool {
	return !r.isDraining.Load() && r.health.IsReady() && r.auth.IsReady()
}

// nodeHandler serves the routes that need no cluster.
type nodeHandler struct {
	readiness *readiness
	console   http.Handler
}

func (h *nodeHandler) getHealth(c *request) error {
	return c.respondRaw(http.StatusOK, []byte(`{"status":"alive"}`+"\n"))
}

func (h *nodeHandler) getReadiness(c *request) error {
	if !h.readiness.isReady() {
		return problem.New(problem.Unavailable, "this node is starting, catching up, stopping or without a quorum")
	}
	return c.respondRaw(http.StatusOK, []byte(`{"status":"ready"}`+"\n"))
}

func (h *nodeHandler) getSpec(c *request) error { return c.respondRaw(http.StatusOK, openapi.JSON()) }

func (h *nodeHandler) getConsole(c *request) error {
	h.console.ServeHTTP(c.w, c.r)
	return nil
}

func (h *nodeHandler) getProfile(c *request) error {
	switch c.r.PathValue("name") {
	case "profile":
		pprof.Profile(c.w, c.r)
	case "trace":
		pprof.Trace(c.w, c.r)
	default:
		pprof.Index(c.w, c.r)
	}
	return nil
}
