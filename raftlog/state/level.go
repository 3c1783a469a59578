package state

import "fmt"

// MaxLevel is the highest feature level that this release supports.
//
// The level is replicated state, so every replica applies a given command under the same rules. The leader raises
// it once all members support the next one. Until then no command, snapshot or message may contain anything newer.
const MaxLevel = 2

// FeatureLevel is the committed feature level.
func (m *Metadata) FeatureLevel() int { return max(1, m.Level) }

// IsLevel2 reports whether the rules of level 2 apply.
func (m *Metadata) IsLevel2() bool { return m.Level >= 2 }

// SetLevel raises the feature level. It never lowers it.
type SetLevel struct {
	Level int `json:"level"`
}

func (*SetLevel) kind() Kind { return KindSetLevel }

func (op *SetLevel) apply(s *State, caller *Key) (any, error) {
	if op.Level > MaxLevel {
		return nil, fmt.Errorf("%w: it sets feature level %d, and the maximum is %d", ErrUndecodable, op.Level, MaxLevel)
	}
	if caller == Root && op.Level > s.FeatureLevel() {
		s.migrateFromLevel1()
	}
	return nil, nil
}
