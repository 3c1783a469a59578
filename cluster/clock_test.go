package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
)

type staticMembers []consensus.Member

func (m staticMembers) ListMembers() []consensus.Member { return m }

func newTestClock(voterIDs ...string) *clock {
	members := staticMembers{{ID: "non-voter"}}
	for _, id := range voterIDs {
		members = append(members, consensus.Member{ID: id, Voter: true})
	}
	c := &clock{selfID: "self", warnings: new(warningLog)}
	c.setMembers(members)
	return c
}

func checkClock(t *testing.T, c *clock, expectedOffset time.Duration, expectedTrust bool) {
	t.Helper()
	now, isTrusted := c.now()
	if offset := now.Sub(wallClock()); offset != expectedOffset || isTrusted != expectedTrust {
		t.Fatalf("offset=%v trusted=%v, expected offset=%v trusted=%v", offset, isTrusted, expectedOffset, expectedTrust)
	}
}

func TestClockUsesVotersMedianOnlyBeyondMaxSkew(t *testing.T) {
	type offsets = map[string]time.Duration
	for name, test := range map[string]struct {
		peerOffsets    offsets
		expectedOffset time.Duration
		expectedTrust  bool
	}{
		"no majority":                   {nil, 0, false},
		"a non-voter does not count":    {offsets{"non-voter": time.Hour}, 0, false},
		"skew at the limit":             {offsets{"a": maxSkew, "b": maxSkew}, 0, true},
		"the local clock is slow":       {offsets{"a": maxSkew + 1, "b": time.Hour}, maxSkew + 1, true},
		"the local clock is fast":       {offsets{"a": -time.Hour, "b": -time.Minute}, -time.Minute, true},
		"one peer is skewed":            {offsets{"a": -time.Hour, "b": 0}, 0, true},
		"the lower median is the local": {offsets{"a": time.Hour}, 0, true},
		"the lower median is the peer":  {offsets{"a": -time.Hour}, -time.Hour, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newTestClock("self", "a", "b")
				for id, offset := range test.peerOffsets {
					c.recordSample(id, wallClock().Add(offset))
				}
				checkClock(t, c, test.expectedOffset, test.expectedTrust)
				// Samples advance with the monotonic clock.
				time.Sleep(time.Hour)
				checkClock(t, c, test.expectedOffset, test.expectedTrust)
			})
		})
	}
}

func TestClockIsUntrustedUntilLogIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &clock{selfID: "self"}
		checkClock(t, c, 0, false)
		c.setMembers(staticMembers{{ID: "self", Voter: true}})
		checkClock(t, c, 0, true)
	})
}

func TestClockCachesMedianForItsTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestClock("self", "a")
		c.recordSample("a", wallClock())
		checkClock(t, c, 0, true)
		c.recordSample("a", wallClock().Add(-time.Hour))
		time.Sleep(medianTTL)
		checkClock(t, c, 0, true)
		time.Sleep(time.Nanosecond)
		checkClock(t, c, -time.Hour, true)
	})
}
