// Package view decides which records a reader receives.
//
// Every stream, history page and single read calls View.Contains or View.Filter, so a record's audience is enforced here
// and nowhere else.
package view

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/plaitlog/plait/raftlog/record"
)

// Party identifies the principal that filters records by audience. The zero value sees only public records.
type Party struct {
	Name string `json:"name,omitzero"`
	All  bool   `json:"all,omitzero"`
}

// CanSee reports whether the record's audience includes the party.
func (p Party) CanSee(d record.Draft) bool {
	if p.All || d.IsPublic() {
		return true
	}
	for party := range d.Audience() {
		if string(party) == p.Name {
			return true
		}
	}
	return false
}

// View is a source, a party and a selection.
type View struct {
	Coverage *Coverage
	Party    Party
	// Select is nil when everything is selected.
	Select *Selection
}

// Contains reports whether the record is in the view.
func (v *View) Contains(d record.Draft) bool {
	return v.Coverage.Covers(d.Agent()) && v.matchesPartyAndSelection(d)
}

func (v *View) matchesPartyAndSelection(d record.Draft) bool {
	return v.Party.CanSee(d) && (v.Select == nil || v.Select.matches(d))
}

// coversAll reports whether the chunk is known to have only covered agents, which saves a lookup for each record.
func (v *View) coversAll(c *record.Chunk, summary *chunkSummary) bool {
	if v.Coverage == AllAgents || summary == nil {
		return v.Coverage == AllAgents || c.IsCovered
	}
	if digest := summary.coveredBy.Load(); digest != nil && *digest == v.Coverage.Digest {
		return true
	}
	for i := range c.Len() {
		if !v.Coverage.Covers(c.At(i).Draft().Agent()) {
			return false
		}
	}
	summary.coveredBy.Store(&v.Coverage.Digest)
	return true
}

// Fingerprint identifies the view within the log that has logID.
func (v *View) Fingerprint(logID uint64) string {
	party := v.Party
	if party.All {
		party.Name = ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %x %t %q %s", logID, v.Coverage.Digest, party.All, party.Name, v.Select.formatCanonical()))
	return hex.EncodeToString(sum[:12])
}

// Limit bounds one call of Filter. A single record that exceeds it is still returned.
type Limit struct{ Records, Bytes int }

// eventOverheadBytes approximates the bytes that encoding a record as an event adds.
const eventOverheadBytes = 256

// Filter appends to matches the indexes in [first, end) of the records that are in the view. It also returns the index
// at which it stopped.
func (v *View) Filter(matches []int32, c *record.Chunk, first, end int, limit Limit) ([]int32, int) {
	var signatures []uint64
	summary := summaryKey.Get(c)
	agentMask, partyMask := v.Coverage.signatureMask, uint64(0)
	seesAll := v.Party.All || summary != nil && summary.isPublic.Get(c, isAllPublic)
	if !seesAll {
		partyMask = getPartySignature([]byte(v.Party.Name))
	}
	isCovered := v.coversAll(c, summary)
	if summary != nil && (!isCovered && agentMask != agentBits || partyMask != 0) {
		signatures = summary.signatures.Get(c, computeSignatures)
	}
	acceptsAll := seesAll && v.Select == nil
	for i := first; i < end; i++ {
		if signatures != nil && (signatures[i]&partyMask != partyMask || signatures[i]&agentMask == 0) {
			continue
		}
		if !isCovered && !v.Coverage.Covers(c.At(i).Draft().Agent()) || !acceptsAll && !v.matchesPartyAndSelection(c.At(i).Draft()) {
			continue
		}
		matches = append(matches, int32(i))
		if limit.Bytes -= c.SizeAt(i) + eventOverheadBytes; limit.Bytes <= 0 || len(matches) == limit.Records {
			return matches, i + 1
		}
	}
	return matches, end
}

// FindFirstWithAudience returns the index in [first, end) of the first covered record that has an audience, or end. Only
// the selection's types apply: the result must reveal nothing about a hidden key or payload.
func (v *View) FindFirstWithAudience(c *record.Chunk, first, end int) int {
	if summary := summaryKey.Get(c); summary != nil && summary.isPublic.Get(c, isAllPublic) {
		return end
	}
	for i := first; i < end; i++ {
		if d := c.At(i).Draft(); !d.IsPublic() && v.Coverage.Covers(d.Agent()) && (v.Select == nil || v.Select.matchesType(d)) {
			return i
		}
	}
	return end
}

// FindLastCovered returns the last record in [first, end) whose agent the view covers, or nil.
func (v *View) FindLastCovered(c *record.Chunk, first, end int) record.Record {
	if v.Coverage.Covers(c.At(end - 1).Draft().Agent()) {
		return c.At(end - 1)
	}
	var signatures []uint64
	if summary := summaryKey.Get(c); summary != nil && v.Coverage.signatureMask != agentBits {
		signatures = summary.signatures.Get(c, computeSignatures)
	}
	for i := end - 1; i >= first; i-- {
		if (signatures == nil || signatures[i]&v.Coverage.signatureMask != 0) && v.Coverage.Covers(c.At(i).Draft().Agent()) {
			return c.At(i)
		}
	}
	return nil
}
