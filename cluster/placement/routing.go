package placement

import (
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/cespare/xxhash/v2"
)

// Member is a run of a node that can own actors.
type Member struct {
	Name string
	// NodeID seeds the hash. It survives a restart, so a restarted node owns the same actors again.
	NodeID string
	// Addr is the address of its actor system. It is ignored for this node.
	Addr string
}

// SetMembers replaces the members that own actors, and reports whether any was added or removed.
// Calls must not overlap.
func (s *System) SetMembers(members []Member) (added, removed bool) {
	routes := make([]route, len(members))
	for i, m := range members {
		routes[i] = route{member: m.Name, seed: xxhash.Sum64String(m.NodeID)}
		if m.Name == s.self {
			continue
		}
		for _, k := range s.kinds {
			routes[i].hosts = append(routes[i].hosts, actor.NewPID(m.Addr, qualifyName(m.Name, k.name)))
		}
	}
	previous := s.routes.load()
	s.routes.current.Store(&routes)
	return !containsAll(previous, routes), !containsAll(routes, previous)
}

type route struct {
	member string
	seed   uint64
	// hosts has the member's host for each kind, by Kind.index. It is nil for this node.
	hosts []*actor.PID
}

func containsAll(routes, subset []route) bool {
	for _, r := range subset {
		if !slices.ContainsFunc(routes, func(other route) bool { return other.member == r.member }) {
			return false
		}
	}
	return true
}

// routingTable maps an actor's identity to its owner. While it is empty, this node owns every actor.
type routingTable struct{ current atomic.Pointer[[]route] }

func (t *routingTable) load() []route {
	if routes := t.current.Load(); routes != nil {
		return *routes
	}
	return nil
}

// findOwnerHosts returns the hosts of the member that owns identity, or nil if this node does.
// It uses rendezvous hashing, so a membership change moves only the actors of the member that changed.
func (t *routingTable) findOwnerHosts(identity string) (hosts []*actor.PID) {
	hash, bestScore := xxhash.Sum64String(identity), uint64(0)
	for _, r := range t.load() {
		score := (hash ^ r.seed) * 0x9e3779b97f4a7c15
		if score = (score ^ score>>32) * 0xd6e8feb86659fd93; score >= bestScore {
			bestScore, hosts = score, r.hosts
		}
	}
	return hosts
}
