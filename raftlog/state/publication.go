package state

import (
	"slices"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/view"
)

// Publication is a named feed.
type Publication struct {
	ID   ID     `json:"id"`
	Name string `json:"name"`
	// Agents has names and, from level 2, globs. It is nil for all of them.
	Agents    []string `json:"agents,omitzero"`
	Enabled   bool     `json:"enabled"`
	CreatedMs int64    `json:"created_ms"`

	// Events are counted on demand, so that a write costs the same however many publications cover it. Settled is the count
	// up to the last update, and Baseline is the covered agents' record count at that update.
	Settled  Events `json:"settled"`
	Baseline uint64 `json:"baseline"`

	TrimBaseline TrimBaseline `json:"trim_baseline,omitzero"`
	// LastCovered is an upper bound on the cursors that it delivered under its earlier sets of agents.
	LastCovered uint64 `json:"last_covered,omitzero"`

	Coverage *view.Coverage `json:"-"`
}

func (p *Publication) compileCoverage() {
	if p.Coverage = view.AllAgents; p.Agents != nil {
		p.Coverage = view.NewGlobCoverage(p.Agents)
	}
}

// Events is a count of records, and the cursor of the newest.
type Events struct {
	Count uint64 `json:"count"`
	Last  uint64 `json:"last"`
}

// PublicationStats is a publication with its events at one moment.
type PublicationStats struct {
	*Publication
	Events Events
}

// CountEvents counts the records written while p covered their agent and was enabled.
func (s *Strands) CountEvents(p *Publication) PublicationStats {
	if p.Enabled {
		if count, last := s.CountRecords(p.Coverage); count > p.Baseline {
			return PublicationStats{p, Events{p.Settled.Count + count - p.Baseline, last}}
		}
	}
	return PublicationStats{p, p.Settled}
}

// CheckEnabled rejects a read of a disabled publication.
func (p *Publication) CheckEnabled() error {
	if !p.Enabled {
		return problem.New(problem.PublicationDisabled, "the publication %q is disabled: PATCH it with {\"enabled\":true} to go on", p.Name)
	}
	return nil
}

// PublicationChanges are the fields of a publication that a request sets.
type PublicationChanges struct {
	Name    *string `json:"name,omitzero"`
	Enabled *bool   `json:"enabled,omitzero"`
	// Agents applies only with SetAgents, and is then nil for all of them.
	Agents    []string `json:"agents,omitzero"`
	SetAgents bool     `json:"set_agents,omitzero"`
}

// Check validates the fields that do not depend on the state.
func (c *PublicationChanges) Check() error {
	switch {
	case c.Agents != nil && len(c.Agents) == 0:
		return problem.New(problem.InvalidValue, "agents is an empty list, which covers nothing: name some, or give null for all")
	case len(c.Agents) > MaxPublicationAgents:
		return problem.New(problem.LimitExceeded, "agents has %d names; the limit is %d", len(c.Agents), MaxPublicationAgents)
	}
	patternCount := 0
	for _, agent := range c.Agents {
		if err := record.CheckAgentGlob(agent); err != nil {
			return err
		} else if view.IsPattern(agent) {
			patternCount++
		}
	}
	if patternCount > MaxPublicationPatterns {
		return problem.New(problem.LimitExceeded, "agents has %d globs with a * before their end; the limit is %d", patternCount, MaxPublicationPatterns)
	}
	if c.Name != nil {
		return checkName(*c.Name)
	}
	return nil
}

// applyPublicationChanges applies c to p, which is the caller's copy, and stores it.
func (s *State) applyPublicationChanges(p Publication, c *PublicationChanges) (any, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Name != nil && *c.Name != p.Name {
		if err := s.Publications.checkNameFree(*c.Name); err != nil {
			return nil, err
		}
		p.Name = *c.Name
	}
	if c.Enabled != nil {
		p.Enabled = *c.Enabled
	}
	if c.SetAgents {
		seen := make(map[string]bool, len(c.Agents))
		p.Agents = slices.DeleteFunc(c.Agents, func(agent string) bool {
			defer func() { seen[agent] = true }()
			return seen[agent]
		})
		p.compileCoverage()
	}
	s.trackCoverage(p.Coverage)
	if old := s.Publications.Get(p.ID); old != nil && s.IsLevel2() {
		defer s.globTotals.remove(old.Coverage)
		if old.Coverage.Digest != p.Coverage.Digest {
			s.applyCoverageChange(old, &p)
		}
		if old.Name != p.Name {
			for slot := range s.ListSlots(p.ID, 0) {
				s.generations.retire(old, slot)
			}
		}
	}
	p.Baseline, _ = s.CountRecords(p.Coverage)
	s.Publications.store(&p)
	s.sink.NotifyChanged(p.ID)
	return s.CountEvents(&p), nil
}

// CreatePublication creates a publication. Its result is a PublicationStats.
type CreatePublication struct {
	Changes PublicationChanges `json:"changes"`
}

func (*CreatePublication) kind() Kind { return KindCreatePublication }

func (op *CreatePublication) apply(s *State, caller *Key) (any, error) {
	switch {
	case !caller.Admin:
		return nil, caller.CheckAdmin()
	case op.Changes.Name == nil:
		return nil, problem.New(problem.InvalidValue, "a publication needs a name")
	case s.Publications.Len() >= MaxPublications:
		return nil, newLimitError("publications", MaxPublications)
	}
	return s.applyPublicationChanges(Publication{ID: s.newID(), Enabled: true, CreatedMs: s.nowMs(), Coverage: view.AllAgents}, &op.Changes)
}

// UpdatePublication changes a publication. Its result is a PublicationStats.
type UpdatePublication struct {
	Publication string             `json:"publication"`
	Changes     PublicationChanges `json:"changes"`
}

func (*UpdatePublication) kind() Kind { return KindUpdatePublication }

func (op *UpdatePublication) apply(s *State, caller *Key) (any, error) {
	old, err := s.findPublicationToModify(caller, op.Publication)
	if err != nil {
		return nil, err
	}
	p := *old
	p.Settled = s.CountEvents(old).Events
	return s.applyPublicationChanges(p, &op.Changes)
}

// DeletePublication removes a publication and its slots.
type DeletePublication struct {
	Publication string `json:"publication"`
}

func (*DeletePublication) kind() Kind { return KindDeletePublication }

func (op *DeletePublication) apply(s *State, caller *Key) (any, error) {
	p, err := s.findPublicationToModify(caller, op.Publication)
	if err != nil {
		return nil, err
	}
	for _, slot := range slices.Collect(s.ListSlots(p.ID, 0)) {
		s.removeSlot(slot)
	}
	s.Publications.remove(p)
	s.globTotals.remove(p.Coverage)
	s.sink.NotifyChanged(p.ID)
	return nil, nil
}

func (s *State) findPublicationToModify(caller *Key, ref string) (*Publication, error) {
	if err := caller.CheckAdmin(); err != nil {
		return nil, err
	}
	return s.FindPublicationToConsume(caller, ref)
}
