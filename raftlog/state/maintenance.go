package state

import "slices"

// This file has the commands that maintain the log and the cluster's membership.

// SetSegmentBytes changes the size at which segments are sealed.
type SetSegmentBytes struct {
	Bytes int64 `json:"bytes"`
}

func (*SetSegmentBytes) kind() Kind { return KindSetSegmentBytes }

func (op *SetSegmentBytes) apply(s *State, caller *Key) (any, error) {
	if caller == Root {
		s.SegmentBytes = min(op.Bytes, DefaultSegmentBytes)
	}
	return nil, nil
}

// RetentionLimits are a node's retention settings. Zero means no limit.
type RetentionLimits struct {
	// AgeMs removes only records that no slot needs. Bytes overrides slots.
	AgeMs int64 `json:"age_ms,omitzero"`
	Bytes int64 `json:"bytes,omitzero"`
}

// SetVoterLimits replaces Metadata.VoterLimits, so that any leader knows the limits of a voter that is down. It needs level 2.
type SetVoterLimits struct {
	Limits map[string]RetentionLimits `json:"limits"`
}

func (*SetVoterLimits) kind() Kind { return KindSetVoterLimits }

func (op *SetVoterLimits) apply(s *State, caller *Key) (any, error) {
	if caller == Root {
		s.VoterLimits = op.Limits
	}
	return nil, nil
}

// RemoveMember excludes a member permanently. The leader then removes it from the raft configuration.
type RemoveMember struct {
	ID string `json:"id"`
}

func (*RemoveMember) kind() Kind { return KindRemoveMember }

func (op *RemoveMember) apply(s *State, caller *Key) (any, error) {
	if caller.Admin && !slices.Contains(s.Removed, op.ID) {
		s.Removed = append(s.Removed, op.ID)
	}
	return nil, caller.CheckAdmin()
}
