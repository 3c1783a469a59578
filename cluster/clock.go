package cluster

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

const (
	// maxSkew is how far this node's clock may be from the voters' median and still be used.
	maxSkew = time.Second
	// medianTTL is how long a computed median is cached.
	medianTTL = 100 * time.Millisecond
)

// wallClock is the server's only source of the time of day.
func wallClock() time.Time { return time.Now().Round(0).Add(failpoint.GetClockSkew()) }

// clockSample is a wall clock's value at a local monotonic time.
type clockSample struct{ wall, sampledAt time.Time }

// extrapolate returns the sampled clock's current value.
func (s clockSample) extrapolate() time.Time { return s.wall.Add(time.Since(s.sampledAt)) }

// memberLister has raft's current configuration.
type memberLister interface{ ListMembers() []consensus.Member }

// clock is the cluster's time. It prevents one skewed clock from affecting cursors, expiry and retention.
type clock struct {
	selfID   string
	warnings *warningLog
	// members is nil while the log opens, during which it already reads the time.
	members atomic.Pointer[memberLister]
	median  atomic.Pointer[clockSample]
	// peerSamples maps a node's id to its latest clockSample.
	peerSamples sync.Map
}

func (c *clock) setMembers(members memberLister) { c.members.Store(&members) }

func (c *clock) recordSample(id string, wall time.Time) {
	c.peerSamples.Store(id, clockSample{wall, time.Now()})
}

// now returns the local time, or the voters' median if they differ by more than maxSkew.
// The result is trusted once the clocks of a majority are known.
func (c *clock) now() (_ time.Time, isTrusted bool) {
	local, median := wallClock(), c.median.Load()
	if median == nil || time.Since(median.sampledAt) > medianTTL {
		if median = c.computeMedian(local); median == nil {
			return local, false
		}
		c.median.Store(median)
	}
	if medianTime := median.extrapolate(); local.Sub(medianTime).Abs() > maxSkew {
		c.warnings.warnOnce("this node's clock is over a second from the other voters', so theirs is used: check its time service")
		return medianTime, true
	}
	return local, true
}

// computeMedian returns nil unless a majority of the voters' clocks are known.
func (c *clock) computeMedian(local time.Time) *clockSample {
	members := c.members.Load()
	if members == nil {
		return nil
	}
	var times []time.Time
	voterCount := 0
	for _, m := range (*members).ListMembers() {
		if !m.Voter {
			continue
		}
		if voterCount++; m.ID == c.selfID {
			times = append(times, local)
		} else if sample, ok := c.peerSamples.Load(m.ID); ok {
			times = append(times, sample.(clockSample).extrapolate())
		}
	}
	if 2*len(times) <= voterCount {
		return nil
	}
	// The lower median is the safe one: a slow clock only causes delay, while the effects of a fast one are irreversible.
	slices.SortFunc(times, time.Time.Compare)
	return &clockSample{times[(len(times)-1)/2], time.Now()}
}
