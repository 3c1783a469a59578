//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
)

// admin creates, disables and deletes publications and keys. It is used by one goroutine at a time.
type admin struct {
	report      *reporter
	client      *client
	createCount int
	// shouldExist holds the path of each resource whose state a response has determined.
	shouldExist    map[string]bool
	deletablePaths []string
}

func (a *admin) runRandomOperation() {
	switch choice := rand.IntN(10); {
	case choice == 0:
		// This publication has consumers.
		a.client.checkResponse("disable publication", a.client.send(anyMember, http.MethodPatch, partialPublicationPath, object{"enabled": false}))
		a.enablePublication()
	case choice < 5 && len(a.deletablePaths) > 0:
		a.deleteResource(a.client.pickMember())
	default:
		a.createResource()
	}
}

func (a *admin) enablePublication() {
	a.client.applyChange(http.MethodPatch, partialPublicationPath, object{"enabled": true})
}

// createResource creates a publication or a key, and reads it through any member.
func (a *admin) createResource() {
	a.createCount++
	collectionPath, body := publicationsPath, object{}
	if rand.IntN(2) == 0 {
		collectionPath, body = "/v1/keys", object{"party": "alice", "any_audience": true, "monitor": true, "watch": []string{"some"}, "slots": []string{"tab-*"}, "erase": agents}
	}
	body["name"] = fmt.Sprint("resource", a.createCount)
	resp := a.client.send(anyMember, http.MethodPost, collectionPath, body)
	if a.client.checkResponse("POST "+collectionPath, resp); !resp.isSuccess() {
		return
	}
	path := collectionPath + "/" + resp.Get("id").Str
	a.shouldExist[path], a.deletablePaths = true, append(a.deletablePaths, path)
	a.checkExistence(path, a.client.get(anyMember, path))
}

// deleteResource deletes the oldest resource through n, and reads it through any member.
func (a *admin) deleteResource(n *node) {
	path := a.deletablePaths[0]
	a.deletablePaths = a.deletablePaths[1:]
	resp := a.client.send(n, http.MethodDelete, path, nil)
	if resp.status == http.StatusNotFound {
		a.report.fail(durability, "%s was created, but %s returns 404", path, n.Name)
	}
	if a.client.checkResponse("DELETE "+path, resp); resp.isSuccess() {
		a.shouldExist[path] = false
	} else if !resp.isRejected() {
		delete(a.shouldExist, path)
		return
	}
	a.checkExistence(path, a.client.get(anyMember, path))
}

func (a *admin) checkExistence(path string, resp response) {
	if expected := a.shouldExist[path]; !resp.isTransient() && resp.isSuccess() != expected {
		a.report.fail(durability, "GET %s returned %v, expected exists=%t", path, resp, expected)
	}
}

// replicatedListings select the state, other than records, that must be identical on every member.
var replicatedListings = []struct{ path, selector string }{
	{"/v1/agents", "agents"},
	{publicationsPath, "publications"},
	{"/v1/keys", "keys"},
	{"/v1/slots", "slots.#.[id,name,ack,party,cursor_hlc,all_parties,public_only,session,acked_hlc,generation,seeks,view,view_changed,expired,lost_records]"},
}

func (a *admin) checkResources(members []*node) {
	for path := range a.shouldExist {
		a.checkExistence(path, a.client.getWithRetry(anyMember, path))
	}
	// Consumers still advance their slots, so a consistent comparison can take several attempts.
	for _, listing := range replicatedListings {
		a.report.waitUntil(replicaConsistency, "all members to agree on "+listing.path, func() bool {
			var bodies []string
			for _, n := range members {
				bodies = append(bodies, a.client.getWithRetry(n, listing.path+"?limit=10000").Get(listing.selector).Raw)
			}
			return bodies[0] != "" && len(slices.Compact(bodies)) == 1
		})
	}
}
