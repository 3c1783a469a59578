package api

import "strings"

// access is who may call a route at all. Finer rights are checked where the resource is looked up.
type access int

const (
	public access = iota
	anyKey
	admin
)

type route struct {
	pattern string
	access  access
	serve   func(*request) error
	// parameters lists the query parameters that it takes.
	parameters string
}

const (
	pageParameters = "limit after"
	viewParameters = " select view"
)

// handlers has one handler for each resource.
type handlers struct {
	records      recordHandler
	agents       agentHandler
	feeds        feedHandler
	publications publicationHandler
	slots        slotHandler
	keys         keyHandler
	cluster      clusterHandler
	metrics      metricsHandler
	node         nodeHandler
}

func listRoutes(h *handlers) []route {
	return []route{
		{"POST /v1/agents/{agent}/records", anyKey, h.records.appendRecord, ""},
		{"POST /v1/records", anyKey, h.records.appendBatch, "atomic"},
		{"GET /v1/agents/{agent}/records/{record}", anyKey, h.records.getRecord, ""},
		{"DELETE /v1/agents/{agent}/records/{record}", anyKey, h.records.deleteRecord, ""},
		{"GET /v1/agents", anyKey, h.agents.listAgents, "match " + pageParameters},
		{"GET /v1/agents/{agent}", anyKey, h.agents.getAgent, ""},
		{"GET /v1/agents/{agent}/records", anyKey, h.feeds.readPage, "after_hlc after_seq limit wait compact order before_hlc" + viewParameters},
		{"GET /v1/agents/{agent}/stream", anyKey, h.feeds.streamFeed, "after_hlc after_seq lastEventId format compact" + viewParameters},
		{"GET /api/v1/changes", anyKey, h.feeds.streamChanges, "agents select lastEventId format"},

		{"POST /v1/publications", admin, h.publications.createPublication, ""},
		{"GET /v1/publications", anyKey, h.publications.listPublications, pageParameters},
		{"GET /v1/publications/{pub}", anyKey, h.publications.getPublication, ""},
		{"PATCH /v1/publications/{pub}", admin, h.publications.updatePublication, ""},
		{"DELETE /v1/publications/{pub}", admin, h.publications.deletePublication, ""},
		{"GET /v1/publications/{pub}/records", anyKey, h.feeds.readPage, "after_hlc slot limit wait compact order before_hlc" + viewParameters},
		{"GET /v1/publications/{pub}/stream", anyKey, h.feeds.streamFeed, "after_hlc slot lastEventId format compact" + viewParameters},

		{"POST /v1/publications/{pub}/slots", anyKey, h.slots.createSlot, ""},
		{"GET /v1/publications/{pub}/slots", anyKey, h.slots.listSlots, pageParameters},
		{"GET /v1/slots", anyKey, h.slots.listSlots, pageParameters},
		{"GET /v1/publications/{pub}/slots/{slot}", anyKey, h.slots.getSlot, ""},
		{"PATCH /v1/publications/{pub}/slots/{slot}", anyKey, h.slots.updateSlot, ""},
		{"DELETE /v1/publications/{pub}/slots/{slot}", anyKey, h.slots.deleteSlot, ""},
		{"POST /v1/publications/{pub}/slots/{slot}/ack", anyKey, h.slots.ackSlot, ""},
		{"POST /v1/publications/{pub}/slots/{slot}/seek", anyKey, h.slots.seekSlot, ""},

		{"POST /v1/keys", admin, h.keys.createKey, ""},
		{"GET /v1/keys", admin, h.keys.listKeys, pageParameters},
		{"GET /v1/keys/{key}", admin, h.keys.getKey, ""},
		{"DELETE /v1/keys/{key}", admin, h.keys.deleteKey, "cascade"},
		{"GET /v1/me", anyKey, h.keys.getOwnKey, ""},
		{"POST /v1/sessions", anyKey, h.keys.createSession, ""},
		{"DELETE /v1/sessions/{key}", anyKey, h.keys.deleteSession, ""},

		{"GET /v1/cluster", anyKey, h.cluster.getCluster, ""},
		{"DELETE /v1/cluster/members/{name}", admin, h.cluster.removeMember, ""},
		{"GET /v1/backup", admin, h.cluster.getBackup, ""},
		{"GET /metrics", anyKey, h.metrics.getMetrics, ""},
		{"GET /debug/pprof/{name...}", admin, h.node.getProfile, "seconds debug gc"},
		{"GET /healthz", public, h.node.getHealth, ""},
		{"GET /readyz", public, h.node.getReadiness, ""},
		{"GET /openapi.json", public, h.node.getSpec, ""},
		{"GET /{$}", public, h.node.getConsole, ""},
	}
}

// Patterns lists every route as "METHOD /path", with parameters as the OpenAPI spec has them.
func Patterns() []string {
	routes := listRoutes(&handlers{})
	patterns := make([]string, len(routes))
	for i, r := range routes {
		patterns[i] = strings.NewReplacer("{$}", "", "...", "").Replace(r.pattern)
	}
	return patterns
}
