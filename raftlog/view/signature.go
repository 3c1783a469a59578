package view

import (
	"crypto/sha256"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/plaitlog/plait/raftlog/record"
)

// A signature is a 64-bit Bloom filter of a record's agent and audience. It lets a selective view skip the records of a
// shared chunk without reading them.
const (
	agentBits uint64 = 1<<32 - 1
	partyBits        = ^agentBits
)

// chunkSummary is what the first reader of a shared chunk computes for all others.
type chunkSummary struct {
	signatures record.Lazy[[]uint64]
	isPublic   record.Lazy[bool]
	// coveredBy is the digest of some coverage that has all of the chunk's agents.
	coveredBy atomic.Pointer[[sha256.Size]byte]
}

var summaryKey = record.NewAttachmentKey[chunkSummary]()

func getAgentSignature(agent []byte) uint64 { return 1 << (xxhash.Sum64(agent) % 32) }

func getPartySignature(party []byte) uint64 {
	h := xxhash.Sum64(party)
	return (1<<(h%32) | 1<<(h>>8%32) | 1<<(h>>16%32)) << 32
}

func computeSignatures(c *record.Chunk) []uint64 {
	signatures := make([]uint64, c.Len())
	for i := range signatures {
		d := c.At(i).Draft()
		signatures[i] = getAgentSignature(d.Agent())
		if d.IsPublic() {
			signatures[i] |= partyBits
		}
		for party := range d.Audience() {
			signatures[i] |= getPartySignature(party)
		}
	}
	return signatures
}

func isAllPublic(c *record.Chunk) bool {
	for i := range c.Len() {
		if !c.At(i).Draft().IsPublic() {
			return false
		}
	}
	return true
}
