package consensus

import (
	"math"
	"slices"
	"sync"
	"time"
)

// maxCaughtUpAge is how recently the target of a leadership transfer must have had every committed entry.
const maxCaughtUpAge = 500 * time.Millisecond

// followerTracker records the followers' responses to this node as their leader.
type followerTracker struct {
	node *Node
	// Each maps a follower's id to a time: of its last response, and of the last that showed it to have every committed entry.
	lastResponse, lastCaughtUp sync.Map
}

func getAge(times *sync.Map, id string) time.Duration {
	if at, ok := times.Load(id); ok {
		return time.Since(at.(time.Time))
	}
	return math.MaxInt64
}

func (f *followerTracker) isCaughtUp(id string) bool {
	return getAge(&f.lastCaughtUp, id) < maxCaughtUpAge
}

// getQuorumContactAge returns the shortest period in which a majority of the voters, including this node, has responded.
func (f *followerTracker) getQuorumContactAge() time.Duration {
	var ages []time.Duration
	for _, voter := range f.node.listVoters() {
		if voter.ID == f.node.self.ID {
			ages = append(ages, 0)
		} else {
			ages = append(ages, getAge(&f.lastResponse, voter.ID))
		}
	}
	slices.Sort(ages)
	return ages[len(ages)/2]
}
