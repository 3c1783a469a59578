package upgrade

import (
	"net/http"
	"slices"
	"strings"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// storedState is what was created at feature level 1, apart from the load.
type storedState struct {
	cluster *mixedCluster
	// publication covers one agent, with a public record, one for acme and another public one.
	publication probe.Publication
	records     []probe.Doc
	view        string

	tenantKey, partylessKey, revokedKey, session probe.Key
	tenantSlot                                   probe.Slot
	partylessSlots                               []probe.Slot
	keyedWrites                                  []keyedWrite
}

// keyedWrite is a request with an idempotency key, and its first response.
type keyedWrite struct {
	token, path, key string
	body             M
	response         probe.Doc
}

func createStoredState(f *mixedCluster) *storedState {
	root := f.newVersionedClient(f.Nodes[0])
	s := &storedState{cluster: f, publication: root.CreatePublication("orders")}
	s.records = []probe.Doc{root.WriteRecord("orders"), root.WriteRecord("orders", M{"audience": []string{"acme"}}), root.WriteRecord("orders")}
	s.view = root.Get(s.publication.RecordsPath).ExpectOK().Str("view")
	root.Patch(root.CreatePublication().Path, M{"enabled": false}).ExpectOK()

	consume := []string{s.publication.ID}
	s.tenantKey = root.CreateKey(M{"party": "acme", "write": []string{"notes"}, "consume": consume})
	s.partylessKey = root.CreateKey(M{"write": []string{"notes"}, "consume": consume})
	s.revokedKey = root.CreateKey(M{"admin": true})
	root.Delete(s.revokedKey.Path).ExpectStatus(http.StatusNoContent)
	s.session = root.WithToken(s.tenantKey.Token).CreateSession(M{"consume": consume})
	s.tenantSlot = root.WithToken(s.tenantKey.Token).CreateSlot(s.publication, M{"ack": "explicit"})
	root.AckSlot(s.tenantSlot, s.records[0].Cursor())
	s.addThroughNode(f.Nodes[0])
	return s
}

// addThroughNode creates a slot without a party and writes with each kind of idempotency key.
func (s *storedState) addThroughNode(node *localcluster.Node) {
	client := s.cluster.newVersionedClient(node)
	slot := client.WithToken(s.partylessKey.Token).CreateSlot(s.publication, M{"ack": "explicit", "cursor_hlc": s.records[0].Cursor()})
	s.partylessSlots = append(s.partylessSlots, slot)

	record := M{"agent_id": "notes", "payload": 1, "audience": []string{"acme"}}
	for _, token := range []string{s.cluster.RootKey, s.tenantKey.Token, s.partylessKey.Token} {
		for _, write := range []keyedWrite{
			{path: probe.RecordsPath("notes"), key: probe.NewName("single"), body: M{"payload": 1, "audience": []string{"acme"}}},
			{path: "/v1/records", key: probe.NewName("batch"), body: M{"records": []M{record, record}}},
			{path: "/v1/records", key: probe.NewName("auto:batch"), body: M{"records": []M{record}}},
		} {
			write.token = token
			write.response = write.send(client).ExpectStatus(http.StatusCreated).Doc
			s.keyedWrites = append(s.keyedWrites, write)
		}
	}
}

func (w keyedWrite) send(client probe.Client) probe.Response {
	client.T.Helper()
	return client.WithToken(w.token).WithHeader("Idempotency-Key", w.key).Post(w.path, w.body)
}

// verifyOnNode checks what holds at both feature levels.
func (s *storedState) verifyOnNode(node *localcluster.Node) {
	t, root := s.cluster.T, s.cluster.newVersionedClient(node)
	for _, write := range s.keyedWrites {
		if response := write.send(root).ExpectOK(); response.Raw != write.response.Raw {
			t.Fatalf("%s: the resend under key %s returned %v, expected %v", node.Name, write.key, response, write.response)
		}
	}
	root.WithToken(s.revokedKey.Token).Get("/v1/me").ExpectProblem("unauthorized")
	root.Get(probe.AddQuery(s.publication.RecordsPath, "view", s.view)).ExpectOK().ExpectFields(M{"records.#": len(s.records)})
	root.WithToken(s.session.Token).Get(s.publication.RecordsPath).ExpectOK().ExpectFields(M{"records.#": len(s.records)})
	root.WithToken(s.tenantKey.Token).Get(s.tenantSlot.RecordsPath).ExpectOK().ExpectFields(M{"records.#.seq": []int{2, 3}})
	for _, slot := range s.partylessSlots {
		root.WithToken(s.partylessKey.Token).Get(slot.RecordsPath).ExpectOK().ExpectFields(M{"records.#.seq": []int{3}})
	}
}

// getListings returns the state that the load does not change, in the fields that both releases have.
func (s *storedState) getListings(node *localcluster.Node) []string {
	root := s.cluster.newVersionedClient(node)
	return []string{
		root.Get("/v1/keys").ExpectOK().Get("keys.#.[id,name,admin,party,all_parties,write,read,consume,session,parent_id,expires_at_ms]").Raw,
		root.Get("/v1/publications").ExpectOK().Get("publications.#.[id,name,agents,enabled]").Raw,
		root.Get(s.publication.SlotsPath).ExpectOK().Get("slots.#.[id,name,party,all_parties,ack,cursor_hlc,acked_hlc,generation,seeks]").Raw,
		root.Get("/v1/agents/notes").ExpectOK().Raw,
	}
}

func (s *storedState) verifyListings(expected []string) {
	for _, node := range s.cluster.Nodes {
		if actual := s.getListings(node); !slices.Equal(actual, expected) {
			s.cluster.T.Fatalf("%s lists\n%s\nexpected\n%s", node.Name, strings.Join(actual, "\n"), strings.Join(expected, "\n"))
		}
	}
}

// verifyLevel1 checks a cluster that has nodes of both releases, through each of them.
func (s *storedState) verifyLevel1() {
	for _, node := range s.cluster.Nodes {
		s.addThroughNode(node)
	}
	for _, node := range s.cluster.Nodes {
		s.verifyOnNode(node)
		s.verifyLevel1Rules(node)
		if s.cluster.isUpgraded(node) {
			s.verifyUpgradeRequired(node)
			s.verifyMembers(node, 1)
		}
	}
	s.verifyListings(s.getListings(s.cluster.Nodes[0]))
}

// verifyLevel1Rules makes requests that level 2 would reject or apply differently.
func (s *storedState) verifyLevel1Rules(node *localcluster.Node) {
	root := s.cluster.newVersionedClient(node)
	tenant := root.WithToken(s.tenantKey.Token)
	tenant.WriteRecord("notes")
	tenant.Get("/v1/cluster").ExpectOK()
	root.WithToken(s.session.Token).Get(s.tenantSlot.Path).ExpectOK()
	root.Post(s.publication.SlotsPath+"/"+s.tenantSlot.Str("name")+"/ack", M{"cursor": s.records[0].Cursor()}).ExpectOK()

	fields := M{"name": probe.NewName("recreated"), "ack": "explicit", "cursor_hlc": s.records[0].Cursor()}
	slot := root.CreateSlot(s.publication, fields)
	root.Post(slot.SeekPath, M{"cursor_hlc": s.records[1].Cursor()}).ExpectOK()
	root.Delete(slot.Path).ExpectStatus(http.StatusNoContent)
	root.CreateSlot(s.publication, fields).ExpectFields(M{"generation": 0})
}

// newFeatureRequest is a request that needs feature level 2.
type newFeatureRequest struct {
	method, path string
	body         any
}

func (s *storedState) listNewFeatureRequests(node *localcluster.Node) []newFeatureRequest {
	root := s.cluster.newVersionedClient(node)
	slot := root.CreateSlot(s.publication, M{"cursor_hlc": s.records[0].Cursor()})
	return []newFeatureRequest{
		{http.MethodPost, "/v1/keys", M{"name": "watcher", "watch": []string{s.publication.ID}}},
		{http.MethodPost, "/v1/keys", M{"name": "monitor", "monitor": true}},
		{http.MethodPost, "/v1/keys", M{"name": "broadcaster", "party": "acme", "any_audience": true}},
		{http.MethodPost, "/v1/keys", M{"name": "eraser", "erase": []string{"notes"}}},
		{http.MethodPost, "/v1/sessions", M{"consume": []string{s.publication.ID}, "slots": []string{"tab-*"}}},
		{http.MethodDelete, root.CreateKey(M{}).Path + "?cascade=true", nil},
		{http.MethodPost, s.publication.SlotsPath, M{"name": probe.NewName("public"), "public_only": true}},
		{http.MethodPost, slot.SeekPath, M{"cursor_hlc": "current"}},
		{http.MethodPatch, slot.Path, M{"party": "acme"}},
		{http.MethodPost, "/v1/publications", M{"name": probe.NewName("globs"), "agents": []string{"notes*"}}},
		{http.MethodPost, probe.RecordsPath("filler"), M{"payload": 1, "headers": M{"a": "b"}}},
		{http.MethodPost, "/v1/records?atomic=false", M{"records": []M{{"agent_id": "filler", "payload": 1}}}},
	}
}

func (s *storedState) verifyUpgradeRequired(node *localcluster.Node) {
	f := s.cluster
	for _, request := range s.listNewFeatureRequests(node) {
		response := f.newVersionedClient(node).Do(request.method, request.path, request.body).ExpectProblem("upgrade_required")
		for _, member := range f.Nodes {
			if strings.Contains(response.Str("detail"), member.Name) == f.isUpgraded(member) {
				f.T.Fatalf("expected the names of exactly the first-release members, but %s has upgraded=%t: %v", member.Name, f.isUpgraded(member), response)
			}
		}
	}
}

// verifyMembers waits until an upgraded node reports the committed level, and each member's own.
func (s *storedState) verifyMembers(node *localcluster.Node, featureLevel int) {
	f := s.cluster
	expected := M{"feature_level": featureLevel, "members.#": len(f.Nodes)}
	for _, member := range f.Nodes {
		path := fixture.BuildMemberPath(member) + "."
		if expected[path+"feature_level"] = 2; !f.isUpgraded(member) {
			expected[path+"feature_level"], expected[path+"release"] = 1, nil
		}
	}
	f.newVersionedClient(node).WaitForFields("/v1/cluster", expected)
}

// verifyLevel2 checks the migrated state and the new rules through each node.
func (s *storedState) verifyLevel2() {
	for _, node := range s.cluster.Nodes {
		s.verifyMembers(node, 2)
		s.verifyOnNode(node)
		root := s.cluster.newVersionedClient(node)
		for _, slot := range s.partylessSlots {
			root.Get(slot.Path).ExpectOK().ExpectFields(M{"public_only": true})
		}
		root.Get(s.tenantSlot.Path).ExpectOK().ExpectFields(M{"public_only": false, "party": "acme"})
		root.WithToken(s.tenantKey.Token).Post(probe.RecordsPath("notes"), M{"payload": 1}).ExpectProblem("forbidden", "any_audience")

		partyless := root.WithToken(s.partylessKey.Token)
		partyless.Get(partyless.CreateSlot(s.publication, M{"cursor_hlc": s.records[0].Cursor()}).RecordsPath).ExpectProblem("party_required")
		for _, request := range s.listNewFeatureRequests(node) {
			if response := root.Do(request.method, request.path, request.body); response.Status >= http.StatusBadRequest {
				s.cluster.T.Fatalf("a new feature was rejected at level 2: %v", response)
			}
		}
	}
	s.verifyListings(s.getListings(s.cluster.Nodes[0]))
}
