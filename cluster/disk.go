package cluster

import (
	"sync/atomic"

	"github.com/plaitlog/plait/raftlog/problem"
)

// diskMonitor measures this node's disk.
type diskMonitor interface {
	IsLow() bool
	FreeBytes() int64
}

// DiskGuard tracks whether any serving member is low on disk space.
type DiskGuard struct {
	selfName string
	disk     diskMonitor
	// lowPeer is the name of a peer that is low on disk space, or nil.
	lowPeer atomic.Pointer[string]
}

func (g *DiskGuard) setLowPeer(name *string) { g.lowPeer.Store(name) }

// CheckDiskSpace returns a disk_full problem while any member's disk is nearly full, because each stores every record.
func (g *DiskGuard) CheckDiskSpace() error {
	name := g.lowPeer.Load()
	if name == nil {
		if !g.disk.IsLow() {
			return nil
		}
		name = &g.selfName
	}
	return problem.New(problem.DiskFull, "the disk of %s is nearly full, so records are rejected: free space there, or set --retain-bytes; writes then resume", *name)
}
