package wal

import (
	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

const (
	maxCacheBytes   = 16 << 20
	maxCacheEntries = 8192 >> failpoint.SizeShift
)

// entryCache holds the newest entries, with consecutive indexes.
type entryCache struct {
	entries   []*raft.Log
	sizeBytes int
}

// add stores a copy of entry. Raft's own is part of a larger object, which the cache must not keep alive.
func (c *entryCache) add(entry *raft.Log) {
	c.entries, c.sizeBytes = append(c.entries, new(*entry)), c.sizeBytes+len(entry.Data)
}

// get returns the entry with this index, or nil.
func (c *entryCache) get(index uint64) *raft.Log {
	if len(c.entries) == 0 || index < c.entries[0].Index || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return nil
	}
	return c.entries[index-c.entries[0].Index]
}

// getNewest returns the last count entries, or all of them if there are fewer.
func (c *entryCache) getNewest(count int) []*raft.Log {
	return c.entries[max(0, len(c.entries)-count):]
}

// evict drops the oldest entries until the cache is within its limits. It keeps the newest entry whatever its size.
func (c *entryCache) evict() {
	for len(c.entries) > maxCacheEntries || c.sizeBytes > maxCacheBytes && len(c.entries) > 1 {
		c.evictThrough(c.entries[0].Index)
	}
}

func (c *entryCache) evictThrough(index uint64) {
	for len(c.entries) > 0 && c.entries[0].Index <= index {
		c.sizeBytes -= len(c.entries[0].Data)
		c.entries[0], c.entries = nil, c.entries[1:]
	}
}
