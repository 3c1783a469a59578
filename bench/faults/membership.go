//go:build linux

package main

import (
	"net/http"
	"os"
	"slices"

	"github.com/tidwall/gjson"
)

// membership observes and changes the raft configuration through the API.
type membership struct {
	report  *reporter
	cluster *cluster
	client  *client
}

// waitForLeader returns the member that a random member reports as the leader.
func (m *membership) waitForLeader() (leader *node) {
	m.report.waitUntil(availability, "a leader", func() bool {
		members := m.cluster.listMembers()
		name := m.client.get(pickRandom(members), clusterPath).Get("leader").Str
		index := slices.IndexFunc(members, func(n *node) bool { return n.Name == name })
		if index >= 0 {
			leader = members[index]
		}
		return index >= 0
	})
	return leader
}

// waitForVoters waits until each member is ready and lists exactly the members as live voters.
func (m *membership) waitForVoters() {
	m.report.waitUntil(availability, "every member to be a voter", func() bool {
		members := m.cluster.listMembers()
		return !slices.ContainsFunc(members, func(n *node) bool {
			m.cluster.requireRunning(n)
			listed := m.client.get(n, clusterPath).Get("members").Array()
			return !m.client.get(n, "/readyz").isSuccess() || len(listed) != len(members) || slices.ContainsFunc(listed, func(member gjson.Result) bool {
				return !member.Get("voter").Bool() || member.Get("status").Str != "alive"
			})
		})
	})
}

// joinNode starts a node without a log and waits until it has replicated one.
// That has no guaranteed duration, because it grows with the log.
func (m *membership) joinNode(n *node) {
	m.cluster.startNodes(n)
	m.report.waitUntil(availability, n.Name+" to join", func() bool {
		m.cluster.requireRunning(n)
		isVoter := m.client.get(n, clusterPath).Get(`members.#(name=="` + n.Name + `").voter`).Bool()
		return m.client.get(n, "/readyz").isSuccess() && isVoter != slices.Contains(n.Args, "--non-voter")
	})
	n.isMember.Store(true)
}

// removeNode removes a running or killed member, which becomes the spare node.
func (m *membership) removeNode(n *node) {
	n.isMember.Store(false)
	m.report.waitUntil(availability, "the removal of "+n.Name, func() bool {
		resp := m.client.send(anyMember, http.MethodDelete, clusterPath+"/members/"+n.Name, nil)
		m.client.checkResponse("remove member", resp, "membership_conflict", "not_found")
		return resp.status == http.StatusNotFound
	})
	m.report.waitUntil(apiConformance, "the removed node "+n.Name+" to exit", n.hasExited)
	m.report.abortOnError(os.RemoveAll(n.Dir))
}
