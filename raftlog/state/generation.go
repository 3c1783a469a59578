package state

import (
	"maps"

	"github.com/cespare/xxhash/v2"
)

// maxRetiredNames bounds retiredGenerations.ByName.
const maxRetiredNames = 100_000

// retiredGenerations keeps a slot's generation from being reused under its name. A consumer of a deleted
// slot could otherwise acknowledge records of its successor.
type retiredGenerations struct {
	// ByName maps the hash of a publication's id or name and a slot's name to the next unused generation.
	ByName map[uint64]uint64 `json:"by_name,omitzero"`
	// Floor applies to every name. It replaces the entries of ByName when that is full.
	Floor uint64 `json:"floor,omitzero"`
}

// hashSlotName covers both ways in which a request can name the publication.
func hashSlotName(p *Publication, name string) [2]uint64 {
	return [2]uint64{xxhash.Sum64String(PublicationPrefix.Format(p.ID) + "\x00" + name), xxhash.Sum64String(p.Name + "\x00" + name)}
}

func (r *retiredGenerations) retire(p *Publication, slot *Slot) {
	if len(r.ByName) >= maxRetiredNames {
		for _, next := range r.ByName {
			r.Floor = max(r.Floor, next)
		}
		r.ByName = nil
	}
	if r.ByName == nil {
		r.ByName = map[uint64]uint64{}
	}
	for _, hash := range hashSlotName(p, slot.Name) {
		r.ByName[hash] = max(r.ByName[hash], slot.Generation+1)
	}
}

// getFirstUnused returns the lowest generation that no earlier slot of this name has had.
func (r *retiredGenerations) getFirstUnused(p *Publication, name string) uint64 {
	hashes := hashSlotName(p, name)
	return max(r.Floor, r.ByName[hashes[0]], r.ByName[hashes[1]])
}

func (r *retiredGenerations) clone() retiredGenerations {
	return retiredGenerations{maps.Clone(r.ByName), r.Floor}
}
