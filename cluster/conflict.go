package cluster

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cluster/transport"
)

// foreignNodeTTL is how long a node of another cluster stays listed after its last handshake.
const foreignNodeTTL = 10 * time.Second

// mustYield reports whether the node that sent self stops when it meets other, a node of another cluster. Only a sole
// voter ever stops, since any single node can become one by mistake. Of two sole voters exactly one stops.
func mustYield(self, other transport.Hello) bool {
	a, b := self.Status, other.Status
	switch {
	case a.VoterCount != 1 || b.VoterCount == 0:
		return false
	case b.VoterCount > 1:
		// A node that bootstrapped at the address of a member has lost that member's data directory.
		return b.HasQuorum || !a.IsForced && slices.Contains(b.Peers, self.Addr)
	case (a.RecordCount == 0) != (b.RecordCount == 0):
		return a.RecordCount == 0
	case a.IsStarting != b.IsStarting:
		return a.IsStarting
	}
	return cmp.Or(cmp.Compare(a.RecordCount, b.RecordCount), cmp.Compare(self.Cluster, other.Cluster)) < 0
}

// conflictLog is the part of the log that a transport.ClusterStatus describes.
type conflictLog interface {
	memberLister
	metadataReader
	IsCaughtUp() bool
}

// Conflicts handles the nodes that have this cluster's secret, and belong to another cluster.
type Conflicts struct {
	self *localNode
	// log is nil while the log opens, during which it already dials its peers.
	log        atomic.Pointer[conflictLog]
	isStarting atomic.Bool
	// lastSeen maps the address of such a node to the time of its last handshake.
	lastSeen sync.Map
}

func (c *Conflicts) setLog(log conflictLog) {
	c.log.Store(&log)
	c.isStarting.Store(len(c.self.config.Join) > 0 && c.getStatus().VoterCount == 1)
}

func (c *Conflicts) getStatus() (status transport.ClusterStatus) {
	log := c.log.Load()
	if log == nil {
		return status
	}
	for _, m := range (*log).ListMembers() {
		if m.Voter {
			status.VoterCount++
		}
	}
	identity := c.self.dir.Identity()
	status.HasQuorum, status.Peers, status.IsForced, status.IsStarting = (*log).IsCaughtUp(), identity.Peers, identity.IsForced, c.isStarting.Load()
	// The query takes the replica's lock, which an ordinary handshake must not wait for.
	if status.VoterCount == 1 {
		status.RecordCount = (*log).GetMetadata().Records
	}
	return status
}

// handleForeignNode stops this node if it must yield. Once it has served, it must also stay stopped: the other cluster may not find it again in time.
func (c *Conflicts) handleForeignNode(self, other transport.Hello) {
	c.lastSeen.Store(other.Addr, time.Now())
	if !mustYield(self, other) {
		return
	}
	conflict := &datadir.Conflict{Cluster: other.Cluster, Addr: other.Addr, BlocksStart: !self.Status.IsStarting}
	c.self.fail(errors.Join(conflict, c.self.dir.Update(func(identity *datadir.Identity) error {
		identity.Conflict = conflict
		return nil
	})))
}

// ListForeignNodes returns the addresses of the nodes of other clusters that this node has recently met.
func (c *Conflicts) ListForeignNodes() []string {
	var addrs []string
	for addr, seenAt := range c.lastSeen.Range {
		if time.Since(seenAt.(time.Time)) < foreignNodeTTL {
			addrs = append(addrs, addr.(string))
		} else {
			c.lastSeen.CompareAndDelete(addr, seenAt)
		}
	}
	slices.Sort(addrs)
	return addrs
}
