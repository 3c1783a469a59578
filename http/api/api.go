// Package api is Plait's HTTP interface: it validates requests, calls the service layer and writes the responses.
package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/actors/service"
	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/http/console"
	"github.com/plaitlog/plait/raftlog/problem"
)

// API serves one node.
type API struct {
	http.Handler
	readiness *readiness
}

// New returns the API. Pages from corsOrigins may call it.
func New(c *cluster.Cluster, s *service.Service, authenticator *auth.Authenticator, corsOrigins []string) *API {
	log, ready := c.Log, &readiness{health: c.Log.Health, auth: authenticator}
	b := backend{reads: s.Reads, commands: s.Commands, replica: log.Replica, records: log.Records, bodies: newBodyReader()}
	h := &handlers{
		records:      recordHandler{b, s.Appender, c.Levels},
		agents:       agentHandler{b},
		feeds:        feedHandler{s.Feeds, c.Levels},
		publications: publicationHandler{b, c.Levels},
		slots:        slotHandler{b, s.IsConnected},
		keys:         keyHandler{b, authenticator.RootHash()},
		cluster:      clusterHandler{b, log, c.Reporter, c.Remover, c.Conflicts},
		metrics:      metricsHandler{log, c.Reporter, c.Conflicts, c.Actors, ready, s.CountStreams},
		node:         nodeHandler{ready, console.Handler()},
	}
	a := &API{Handler: newMux(h, authenticator, s.Quotas), readiness: ready}
	if len(corsOrigins) > 0 {
		a.Handler = cors.New(cors.Options{
			AllowedOrigins: corsOrigins, AllowCredentials: !slices.Contains(corsOrigins, "*"), MaxAge: 600,
			AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete},
			AllowedHeaders: []string{"*"}, ExposedHeaders: []string{"Retry-After"},
		}).Handler(a.Handler)
	}
	return a
}

// Drain makes /readyz fail from now on.
func (a *API) Drain() { a.readiness.isDraining.Store(true) }

// IsReady reports whether the node can serve.
func (a *API) IsReady() bool { return a.readiness.isReady() }

func newMux(h *handlers, authenticator *auth.Authenticator, quotas *quota.Table) *http.ServeMux {
	mux, methodsByPath := http.NewServeMux(), map[string][]string{}
	for _, r := range listRoutes(h) {
		mux.Handle(r.pattern, &endpoint{route: r, parameters: strings.Fields(r.parameters), auth: authenticator, quotas: quotas})
		method, path, _ := strings.Cut(r.pattern, " ")
		methodsByPath[path] = append(methodsByPath[path], method)
	}
	for path, allowed := range methodsByPath {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { writeMethodNotAllowed(w, r, allowed...) })
	}
	mux.Handle("GET /console/", h.node.console)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, problem.New(problem.NotFound, "there is no route %.200q: /openapi.json lists them", r.URL.Path))
	})
	return mux
}
