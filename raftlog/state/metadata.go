package state

import "cmp"

// Metadata is the part of the state that is not a table.
type Metadata struct {
	// Level is the feature level, or 0 for level 1.
	Level int `json:"level,omitzero"`
	// Head is the hybrid logical clock, in microseconds. Every command raises it.
	Head uint64 `json:"head"`
	// Time is the leader's clock at the latest command. It can be lower than Head.
	Time uint64 `json:"time"`
	// ID is the log's identity. A restore clears it, and the next command generates a new one.
	ID uint64 `json:"id"`
	// Salt is mixed into record ids. A restore preserves it.
	Salt uint64 `json:"salt"`
	// Discarded lists the cursor ranges that restores have dropped.
	Discarded []CursorRange `json:"discarded,omitzero"`
	// Recoveries has Head as it was at each recovery from a lost quorum. Seqs after it have been assigned twice.
	Recoveries []uint64 `json:"recoveries,omitzero"`
	// HasDiscontinuity is set when commands after Head may have been lost. The next command adds them to Discarded.
	HasDiscontinuity bool `json:"broken,omitzero"`

	// Records counts every record ever written, and Last is the newest one's cursor.
	Records uint64 `json:"records"`
	Last    uint64 `json:"last"`
	// Trimmed is the cursor of the newest record that retention has removed.
	Trimmed uint64 `json:"trimmed"`

	// SegmentBytes is the size at which a segment is sealed. ActiveBytes is 0 when none is active.
	SegmentBytes int64  `json:"segment_bytes"`
	ActiveBytes  int64  `json:"active_bytes"`
	ActiveFirst  uint64 `json:"active_first"`

	// RootHolder names the node whose root.key has RootHash. It is empty if the key came from the environment.
	RootHash   Hash   `json:"root_hash"`
	RootHolder string `json:"root_holder"`
	// Removed lists the members that an operator has removed, so that they are not added again.
	Removed []string `json:"removed,omitzero"`
	// VoterLimits has, by id, the last known retention limits of each voter that has any. It is replaced, and never modified.
	VoterLimits map[string]RetentionLimits `json:"voter_limits,omitempty"`
	// Horizon is the highest LastUsed of any evicted origin.
	Horizon uint64 `json:"horizon"`
}

// CursorRange is the half-open interval (From, Through].
type CursorRange struct {
	From    uint64 `json:"from"`
	Through uint64 `json:"through"`
}

// beginHistory assigns the log's identity from random if it has none, and records the cursors that were skipped since
// Head as discarded.
func (m *Metadata) beginHistory(random, now uint64) {
	m.ID, m.HasDiscontinuity = cmp.Or(m.ID, random|1), false
	m.Salt = cmp.Or(m.Salt, m.ID)
	if m.Head > 0 && now > m.Head {
		m.Discarded = append(m.Discarded, CursorRange{m.Head, now - 1})
	}
}

func (m *Metadata) nowMs() int64 { return int64(m.Time / 1000) }
