package cluster

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/state"
)

// fakeMembershipLog has only the methods that planning calls.
type fakeMembershipLog struct {
	membershipLog
	members    []consensus.Member
	removedIDs []string
}

func (l fakeMembershipLog) PlanLevelChange() state.Op   { return nil }
func (l fakeMembershipLog) GetMetadata() state.Metadata { return state.Metadata{Removed: l.removedIDs} }

func (l fakeMembershipLog) FindMember(id string) (consensus.Member, bool) {
	for _, m := range l.members {
		if m.ID == id {
			return m, true
		}
	}
	return consensus.Member{}, false
}

func TestReconcilerPlansNextChange(t *testing.T) {
	// A peer without a status is dead.
	type peerState struct {
		id, name string
		status   *Status
	}
	voter := func(id string) consensus.Member { return consensus.Member{ID: id, Name: id, Voter: true} }
	nonVoter := consensus.Member{ID: "a", Name: "a"}
	for name, test := range map[string]struct {
		members    []consensus.Member
		removedIDs []string
		peers      []peerState
		expected   *change
	}{
		"admits a new node as a non-voter": {peers: []peerState{{"a", "a", &Status{}}}, expected: &change{member: nonVoter}},
		"ignores a leaving node":           {peers: []peerState{{"a", "a", &Status{Leaving: true}}}},
		"ignores a removed node":           {peers: []peerState{{"a", "a", &Status{}}}, removedIDs: []string{"a"}},
		"waits for a non-voter":            {members: []consensus.Member{nonVoter}, peers: []peerState{{"a", "a", &Status{}}}},
		"keeps a dead member":              {members: []consensus.Member{voter("a")}, peers: []peerState{{"a", "a", nil}}},
		"promotes a caught-up non-voter": {
			members: []consensus.Member{nonVoter}, peers: []peerState{{"a", "a", &Status{Current: true}}}, expected: &change{member: voter("a")},
		},
		"renames a member": {
			members: []consensus.Member{voter("a")}, peers: []peerState{{"a", "new", &Status{}}},
			expected: &change{member: consensus.Member{ID: "a", Name: "new", Voter: true}},
		},
		"replaces a dead member of the same name": {
			members: []consensus.Member{voter("a")}, peers: []peerState{{"a", "a", nil}, {"b", "a", &Status{}}}, expected: &change{op: &state.RemoveMember{ID: "a"}},
		},
		"keeps a running member of the same name": {
			members: []consensus.Member{voter("a")}, peers: []peerState{{"a", "a", &Status{}}, {"b", "a", &Status{}}},
		},
		"applies a committed removal": {
			members: []consensus.Member{voter("a"), voter("b")}, removedIDs: []string{"a"}, peers: []peerState{{"b", "b", &Status{}}}, expected: &change{removeID: "a"},
		},
		"defers a removal that would lose the quorum": {
			members: []consensus.Member{voter("a"), voter("b")}, removedIDs: []string{"a"}, peers: []peerState{{"a", "a", &Status{}}, {"b", "b", nil}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				peers := newPeerTable("self.1")
				for _, s := range test.peers {
					p := newTestPeer(s.id, 1)
					p.Name, p.isAlive, p.status, p.pingedAt = s.name, s.status != nil, s.status, time.Now()
					peers.update(p)
				}
				log := fakeMembershipLog{members: append(test.members, voter("self")), removedIDs: test.removedIDs}
				r := &reconciler{&localNode{id: "self", name: "self", warnings: new(warningLog)}, peers, new(FeatureLevels), log, nil}
				actual := r.planChange(log.members)
				if actual != nil {
					actual.message = ""
				}
				if !reflect.DeepEqual(actual, test.expected) {
					t.Fatalf("planned %+v, expected %+v", actual, test.expected)
				}
			})
		})
	}
}
