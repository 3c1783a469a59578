package e2e

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/http/api"
)

// The callers of the table, whose rights are in issueToken. The slot and the record under test belong to the party oak.
const (
	badCallers = "none wrong expired revoked"
	admins     = " admin root"
	readers    = "reader session elm auditor" + admins
	writers    = "writer relay" + admins
	slotOwners = "consumer slotSession slotKey" + admins
	// These consume the publication, but the slot is outside their party, namespace or globs.
	slotOutsiders = "session elm auditor otherSlotKey elmMonitor"
	consumers     = slotOutsiders + " " + slotOwners
	watchers      = "watcher " + consumers
	monitors      = "monitor elmMonitor"
	anyKey        = "bare partyless reader writer relay eraser monitor " + watchers
	anyone        = badCallers + " " + anyKey
)

// access lists the callers that may use a route. A caller in neither list gets 401
// if its token is invalid, and otherwise 403.
type access struct {
	allowed string
	status  int    // the status for allowed callers, if not 200
	hidden  string // the callers that get 404
	query   string
	body    string
}

var accessTable = map[string]access{
	"GET /":             {allowed: anyone},
	"GET /healthz":      {allowed: anyone},
	"GET /readyz":       {allowed: anyone},
	"GET /openapi.json": {allowed: anyone},

	"GET /metrics":                      {allowed: "partyless auditor " + monitors + admins},
	"GET /v1/cluster":                   {allowed: "partyless auditor " + monitors + admins},
	"DELETE /v1/cluster/members/{name}": {allowed: admins, status: 404},
	"GET /v1/backup":                    {allowed: admins},
	"GET /debug/pprof/{name}":           {allowed: admins},

	"POST /v1/records":                           {allowed: writers, status: 201, body: `{"records":[{"agent_id":"vault","payload":1,"audience":["oak"]}]}`},
	"POST /v1/agents/{agent}/records":            {allowed: writers, status: 201, body: `{"payload":1,"audience":["oak"]}`},
	"DELETE /v1/agents/{agent}/records/{record}": {allowed: "writer" + admins, hidden: "elm relay"},
	"GET /v1/agents/{agent}/records/{record}":    {allowed: "reader session auditor" + admins, hidden: "elm"},
	"GET /v1/agents":                             {allowed: anyKey},
	"GET /v1/agents/{agent}":                     {allowed: readers},
	"GET /v1/agents/{agent}/records":             {allowed: readers},
	"GET /v1/agents/{agent}/stream":              {allowed: readers, query: "?after_seq=0"},
	"GET /api/v1/changes":                        {allowed: readers, query: "?agents=vault"},

	"GET /v1/publications":               {allowed: anyKey},
	"POST /v1/publications":              {allowed: admins, status: 201, body: `{"name":"{fresh}"}`},
	"GET /v1/publications/{pub}":         {allowed: "monitor " + watchers},
	"PATCH /v1/publications/{pub}":       {allowed: admins, body: `{"agents":null}`},
	"DELETE /v1/publications/{pub}":      {allowed: admins, status: 204},
	"GET /v1/publications/{pub}/records": {allowed: watchers},
	"GET /v1/publications/{pub}/stream":  {allowed: slotOwners, hidden: slotOutsiders, query: "?slot={slot}"},

	"GET /v1/slots":                                 {allowed: anyKey},
	"GET /v1/publications/{pub}/slots":              {allowed: "monitor " + consumers},
	"POST /v1/publications/{pub}/slots":             {allowed: consumers, status: 201, body: `{"name":"{fresh}"}`},
	"GET /v1/publications/{pub}/slots/{slot}":       {allowed: monitors + " " + slotOwners, hidden: slotOutsiders},
	"PATCH /v1/publications/{pub}/slots/{slot}":     {allowed: slotOwners, hidden: slotOutsiders, body: `{"ack":"explicit"}`},
	"DELETE /v1/publications/{pub}/slots/{slot}":    {allowed: slotOwners, hidden: slotOutsiders, status: 204},
	"POST /v1/publications/{pub}/slots/{slot}/ack":  {allowed: slotOwners, hidden: slotOutsiders, body: `{"cursor":0}`},
	"POST /v1/publications/{pub}/slots/{slot}/seek": {allowed: slotOwners, hidden: slotOutsiders, body: `{"cursor_hlc":"current"}`},

	"GET /v1/me":                {allowed: anyKey},
	"GET /v1/keys":              {allowed: admins},
	"POST /v1/keys":             {allowed: admins, status: 201, body: `{"name":"{fresh}"}`},
	"GET /v1/keys/{key}":        {allowed: admins},
	"DELETE /v1/keys/{key}":     {allowed: admins, status: 204},
	"POST /v1/sessions":         {allowed: anyKey, status: 201, body: `{}`},
	"DELETE /v1/sessions/{key}": {allowed: "consumer" + admins, hidden: anyKey, status: 204},
}

// accessVariants are requests that need other rights than their route's entry in accessTable.
var accessVariants = map[string]access{
	"POST /v1/records":                {allowed: "relay" + admins, status: 201, body: `{"records":[{"agent_id":"vault","payload":1}]}`},
	"POST /v1/agents/{agent}/records": {allowed: "relay" + admins, status: 201, body: `{"payload":1}`},

	"GET /v1/publications/{pub}/records": {allowed: slotOwners, hidden: slotOutsiders, query: "?slot={slot}"},
	"GET /v1/publications/{pub}/stream":  {allowed: watchers, query: "?after_hlc=latest"},

	"PATCH /v1/publications/{pub}/slots/{slot}":     {allowed: admins, hidden: slotOutsiders, body: `{"all_parties":true}`},
	"POST /v1/publications/{pub}/slots/{slot}/seek": {allowed: admins, hidden: slotOutsiders, body: `{"cursor_hlc":"latest"}`},

	"DELETE /v1/keys/{key}": {allowed: admins, status: 204, query: "?cascade=true"},
}

func (a access) getExpectedStatus(caller string) int {
	includesCaller := func(callers string) bool { return slices.Contains(strings.Fields(callers), caller) }
	switch {
	case includesCaller(a.allowed):
		return cmp.Or(a.status, http.StatusOK)
	case includesCaller(badCallers):
		return http.StatusUnauthorized
	case includesCaller(a.hidden):
		return http.StatusNotFound
	}
	return http.StatusForbidden
}

// listRoutes returns the server's route patterns, in OpenAPI syntax.
func listRoutes() []string { return sortStrings(api.Patterns()...) }

func TestTheSpecDescribesExactlyTheServersRoutes(t *testing.T) {
	expectEqual(t, "the routes", sortStrings(probe.ListOperations()...), listRoutes())
}

// issueToken returns the token of a new key or session for a caller in anyKey.
func issueToken(root probe.Client, caller string, pub probe.Publication) string {
	root.T.Helper()
	vault, feeds := list("vault"), list(pub.ID)
	switch caller {
	case "root":
		return root.Token
	case "session":
		return root.CreateSession(M{"party": "oak", "read": vault, "consume": feeds}).Token
	case "slotSession":
		return root.CreateSession(M{"party": "oak", "consume": feeds, "slots": list("*")}).Token
	}
	rights, exists := map[string]M{
		"admin":        {"admin": true},
		"bare":         {"party": "oak", "read": list("other"), "write": list("other")},
		"partyless":    {},
		"reader":       {"party": "oak", "read": vault},
		"writer":       {"party": "oak", "write": vault},
		"relay":        {"party": "elm", "write": vault, "any_audience": true},
		"eraser":       {"party": "oak", "erase": vault},
		"watcher":      {"party": "oak", "watch": feeds},
		"consumer":     {"party": "oak", "consume": feeds},
		"slotKey":      {"party": "oak", "consume": feeds, "slots": list("consumer-*", "new-*")},
		"otherSlotKey": {"party": "oak", "consume": feeds, "slots": list("new-*")},
		"monitor":      {"monitor": true},
		"elm":          {"party": "elm", "read": vault, "write": vault, "consume": feeds},
		"elmMonitor":   {"party": "elm", "consume": feeds, "monitor": true},
		"auditor":      {"all_parties": true, "read": vault, "consume": feeds},
	}[caller]
	if !exists {
		root.T.Fatalf("caller %q has no rights defined", caller)
	}
	return root.CreateKey(rights).Token
}

func TestEveryRouteEnforcesEachCredentialsRights(t *testing.T) {
	expectEqual(t, "the table's routes", slices.Sorted(maps.Keys(accessTable)), listRoutes())
	root := startSingleNode(t)
	expired, revoked := root.CreateKey(M{"admin": true, "ttl_s": 1}), root.CreateKey(M{"admin": true})
	root.Delete(revoked.Path).ExpectStatus(204)
	root.WithToken(expired.Token).WaitForFields("/v1/me", M{"status": 401})

	checkRoute := func(route string, rule access) {
		var pub probe.Publication
		var fill *strings.Replacer
		tokens := map[string]string{"none": "", "wrong": revoked.Token + "x", "expired": expired.Token, "revoked": revoked.Token}
		// A successful mutation may delete its resource, so the resources are recreated after each.
		resetResources := func() {
			pub = root.CreatePublication("vault")
			tokens["consumer"] = issueToken(root, "consumer", pub)
			fill = strings.NewReplacer(
				"{agent}", "vault", "{pub}", pub.ID, "{name}", "heap", "{fresh}", newName("new"),
				"{record}", root.WriteRecord("vault", M{"audience": list("oak")}).Str("record_id"),
				"{slot}", root.CreateSlot(pub, M{"party": "oak"}).ID,
				"{key}", root.WithToken(tokens["consumer"]).CreateSession(M{}).Str("id"),
			)
		}
		resetResources()
		method, path, _ := strings.Cut(route, " ")
		for caller := range strings.FieldsSeq(anyone) {
			var body any
			if rule.body != "" {
				body = fill.Replace(rule.body)
			}
			token, exists := tokens[caller]
			if !exists {
				token = issueToken(root, caller, pub)
			}
			r := root.WithToken(token).Do(method, fill.Replace(path+rule.query), body)
			if expected := rule.getExpectedStatus(caller); r.Status != expected {
				t.Errorf("as %s, expected %d from %v", caller, expected, r)
			}
			if r.Status == http.StatusUnauthorized {
				expectHeader(t, r.Header, "WWW-Authenticate", "Bearer")
			}
			if method != http.MethodGet && r.Status < http.StatusBadRequest {
				resetResources()
			}
		}
	}
	for _, table := range []map[string]access{accessTable, accessVariants} {
		for route, rule := range table {
			checkRoute(route, rule)
		}
	}
}

func TestTheServerServesItsOwnSpec(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	a.WithToken("").Get("/openapi.json").ExpectOK().ExpectFields(M{"openapi": "3.1.0", "paths./v1/records.post.operationId": "writeBatch"})
}
