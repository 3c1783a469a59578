package retention

import (
	"testing"

	"github.com/plaitlog/plait/raftlog/state"
)

func TestTheLimitsInForceAreEveryVotersMostGenerous(t *testing.T) {
	type limits = state.RetentionLimits
	small, large := limits{AgeMs: 1, Bytes: 20}, limits{AgeMs: 2, Bytes: 10}
	metadata := state.Metadata{Level: state.MaxLevel, VoterLimits: map[string]limits{"down": large}}
	for name, test := range map[string]struct {
		reported        map[string]*limits
		expected        limits
		hasDisagreement bool
	}{
		"equal":                {map[string]*limits{"a": &small, "b": &small}, small, false},
		"different":            {map[string]*limits{"a": &small, "b": &large}, limits{AgeMs: 2, Bytes: 20}, true},
		"one has none":         {map[string]*limits{"a": &small, "b": {}}, limits{}, true},
		"one is down":          {map[string]*limits{"a": &large, "down": nil}, large, false},
		"one has not reported": {map[string]*limits{"a": &small, "new": nil}, limits{}, true},
	} {
		if actual := Agree(test.reported, metadata); actual.Limits != test.expected || actual.HasDisagreement != test.hasDisagreement {
			t.Errorf("%s: got %+v", name, actual)
		}
	}
}
