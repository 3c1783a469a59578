package state

import (
	"slices"

	"github.com/plaitlog/plait/raftlog/problem"
)

// This file has the authorization rules. A rejection is the same whether or not the resource exists.

// CheckAdmin rejects a key that is not an admin.
func (k *Key) CheckAdmin() error {
	if !k.Admin {
		return problem.New(problem.Forbidden, "this needs an admin key")
	}
	return nil
}

// CheckWrite rejects a key that may not write to the agent.
func (k *Key) CheckWrite(agent []byte) error {
	if !k.WriteCoverage.Covers(agent) {
		return problem.New(problem.Forbidden, "this key may not write to %s: use one whose \"write\" covers it", agent)
	}
	return nil
}

// CheckRead rejects a key that may not read the agent.
func (k *Key) CheckRead(agent string) error {
	if !k.ReadCoverage.Covers([]byte(agent)) {
		return problem.New(problem.Forbidden, "this key may not read %s: use one whose \"read\" covers it", agent)
	}
	return nil
}

// CanConsume reports whether the key may use the publication.
func (k *Key) CanConsume(publication ID) bool {
	_, isGranted := slices.BinarySearch(k.Consume, publication)
	return k.Admin || isGranted
}

// CanWatch reports whether the key may read the publication without a slot.
func (k *Key) CanWatch(publication ID) bool {
	_, isGranted := slices.BinarySearch(k.Watch, publication)
	return isGranted || k.CanConsume(publication)
}

// CanDescribe reports whether the key may get the publication's settings and counts.
func (k *Key) CanDescribe(publication ID) bool { return k.Monitor || k.CanWatch(publication) }

// CanMonitor reports whether the key may see the names and lag of every slot.
func (k *Key) CanMonitor() bool { return k.Admin || k.Monitor }

// CheckStatusAccess rejects a key that may not read the metrics or the cluster's status.
func (m *Metadata) CheckStatusAccess(k *Key) error {
	if m.IsLevel2() && !k.CanMonitor() && (k.IsSession() || k.Party.Name != "") {
		return problem.New(problem.Forbidden, "a session or a key with a party needs \"monitor\" or \"admin\" to read the cluster's status and metrics")
	}
	return nil
}

// isConfined reports whether the key may write only for its own party.
func (k *Key) isConfined() bool { return k.Party.Name != "" && !k.Party.All && !k.AnyAudience }

// checkAudiences rejects a confined key's batch unless every record is for that key's party alone.
func (k *Key) checkAudiences(items []batchItem) error {
	for i, item := range items {
		isOwn := !item.draft.IsPublic()
		for party := range item.draft.Audience() {
			isOwn = isOwn && string(party) == k.Party.Name
		}
		if !isOwn {
			return problem.New(problem.Forbidden,
				"this key writes and deletes only records for its own party: set \"audience\" to [%q], or use a key with \"any_audience\"", k.Party.Name).WithIndex(i)
		}
	}
	return nil
}

// FindPublicationToConsume finds a publication, by id or by name, for a key that may consume it.
func (s *State) FindPublicationToConsume(caller *Key, ref string) (*Publication, error) {
	return s.Publications.findAllowed(ref, caller.CanConsume, `"consume"`)
}

// FindPublicationToWatch is FindPublicationToConsume for a read without a slot.
func (s *State) FindPublicationToWatch(caller *Key, ref string) (*Publication, error) {
	return s.Publications.findAllowed(ref, caller.CanWatch, `"watch" or "consume"`)
}

// FindPublicationToDescribe is FindPublicationToConsume for a request that returns no records.
func (s *State) FindPublicationToDescribe(caller *Key, ref string) (*Publication, error) {
	return s.Publications.findAllowed(ref, caller.CanDescribe, `"watch" or "consume"`)
}
