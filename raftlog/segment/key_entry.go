package segment

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/plaitlog/plait/raftlog/record"
)

// location is a record that has a key, or a run of adjacent records that have none.
type location struct {
	// cursor is that of its last record.
	cursor       uint64
	offset, size uint32
	// For a run, agentHash has the getAgentBit of each of its agents.
	keyHash, agentHash uint32
}

// keyEntry is a location with what decides whether it has been replaced.
type keyEntry struct {
	location
	// groupHash is cryptographic, so that no writer can make its records replace those of another agent or audience.
	groupHash uint64
	// Of the entries of one group, the one with the highest rank is its head and replaces the others. A tombstone
	// ranks just above its target. A run has rank 0, and no group.
	rank uint64
}

// groupID identifies the records that have the same agent, key and audience.
type groupID [2]uint64

func hashName(name []byte) uint32 { return uint32(xxhash.Sum64(name)) }

func getAgentBit(agentHash uint32) uint32 { return 1 << (agentHash % 32) }

func newKeyEntry(r record.Record, offset int64) keyEntry {
	var group [128]byte
	d := r.Draft()
	sum := sha256.Sum256(d.AppendGroup(group[:0]))
	e := keyEntry{location{r.Cursor(), uint32(offset), uint32(len(r)), hashName(d.Key()), hashName(d.Agent())}, binary.LittleEndian.Uint64(sum[:]), 2 * r.Cursor()}
	if d.IsTombstone() {
		e.rank = 2*d.TargetID().Cursor() + 1
	}
	return e
}

func (e *keyEntry) isRun() bool { return e.rank == 0 }

func (e *keyEntry) getGroup() groupID {
	return groupID{e.groupHash, uint64(e.keyHash)<<32 | uint64(e.agentHash)}
}

// replaces takes an entry of the same group.
func (e *keyEntry) replaces(other *keyEntry) bool {
	return e.rank > other.rank || e.rank == other.rank && e.cursor > other.cursor
}

// keyIndex finds one segment's records by key. It is in memory until the segment is sealed, and then in a file.
type keyIndex interface {
	// visitKey passes visit the records with this hash of their key, newest first, until it returns false.
	visitKey(keyHash uint32, visit func(location) bool) error
	// listHeads returns, in file order, the runs and the entries that no other entry of the segment replaces.
	listHeads() ([]keyEntry, error)
}
