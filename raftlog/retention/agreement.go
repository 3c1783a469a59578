package retention

import (
	"cmp"

	"github.com/plaitlog/plait/raftlog/state"
)

// Agreement is the result of comparing the voters' limits.
type Agreement struct {
	// Limits are those in force: of each kind the most generous, so that no single node's flags can remove records.
	Limits state.RetentionLimits
	// HasDisagreement is set if the voters' limits differ.
	HasDisagreement bool
	// byVoter has those of the voters that have any.
	byVoter map[string]state.RetentionLimits
}

// Agree compares the limits of the voters. reported has each voter's id, with nil if it has not reported its
// limits to this node. Those in the state then apply, and without them it counts as having none.
func Agree(reported map[string]*state.RetentionLimits, metadata state.Metadata) Agreement {
	a, isFirst := Agreement{byVoter: map[string]state.RetentionLimits{}}, true
	for id, current := range reported {
		// The first release reports none, and uses its own limits when it leads.
		if current == nil && !metadata.IsLevel2() {
			continue
		}
		limits := *cmp.Or(current, new(metadata.VoterLimits[id]))
		if limits != (state.RetentionLimits{}) {
			a.byVoter[id] = limits
		}
		if isFirst {
			a.Limits, isFirst = limits, false
		}
		a.HasDisagreement = a.HasDisagreement || limits != a.Limits
		a.Limits = state.RetentionLimits{AgeMs: getHigherLimit(a.Limits.AgeMs, limits.AgeMs), Bytes: getHigherLimit(a.Limits.Bytes, limits.Bytes)}
	}
	return a
}

func getHigherLimit(a, b int64) int64 {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}
