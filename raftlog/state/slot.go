package state

import (
	"cmp"
	"crypto/sha256"
	"iter"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/view"
)

// Slot is one consumer's position in a publication.
type Slot struct {
	ID          ID         `json:"id"`
	Publication ID         `json:"publication"`
	Name        string     `json:"name"`
	Party       view.Party `json:"party,omitzero"`
	Select      *view.Spec `json:"select,omitzero"`
	CreatedMs   int64      `json:"created_ms"`
	// Owner is the key whose quota it counts against, or 0 if it was created at level 1.
	Owner ID `json:"owner,omitzero"`
	// PublicOnly lets a slot without a party skip the records that have an audience.
	PublicOnly bool `json:"public_only,omitzero"`
	// Session puts the slot in the sessions' namespace. Only such a slot has UsedMs.
	Session bool  `json:"session,omitzero"`
	UsedMs  int64 `json:"used_ms,omitzero"`

	// IsModeSet is true once a request has set the ACK mode. Until then the first ACK of a cursor selects Explicit.
	Explicit  bool `json:"explicit,omitzero"`
	IsModeSet bool `json:"mode_given,omitzero"`

	// Start <= Acked <= Cursor. Only a seek lowers the resume position of a slot with IsModeSet.
	Start     uint64 `json:"start"`
	Acked     uint64 `json:"acked"`
	Cursor    uint64 `json:"cursor"`
	LastAckMs int64  `json:"last_ack_ms,omitzero"`

	Generation uint64 `json:"generation,omitzero"`
	Seeks      uint64 `json:"seeks,omitzero"`
	// IsSeekPending is set from a seek until a client is known to have received the new position.
	IsSeekPending bool   `json:"sought,omitzero"`
	Holder        Holder `json:"holder,omitzero"`

	// Truncated is set if Start was requested as "earliest" after retention had removed covered records.
	Truncated bool `json:"truncated,omitzero"`
	// Lost counts the unread records that retention has removed. It is valid only while the slot is expired.
	Lost uint64 `json:"lost,omitzero"`

	// ViewChanged is set from when the view gains a record at or before the slot's position until a seek.
	ViewChanged bool `json:"view_changed,omitzero"`
	// ViewDigest replaces the publication's digest in the fingerprint, unless it is nil.
	ViewDigest *[sha256.Size]byte `json:"view_digest,omitzero"`
	// SentThrough is an upper bound on the cursors that ended streams have sent since the last seek.
	SentThrough uint64 `json:"sent_through,omitzero"`
	// UnsentFrom, unless 0, is the cursor of a record that joined the view since the last attach, among unread records.
	UnsentFrom uint64 `json:"unsent_from,omitzero"`

	Selection *view.Selection `json:"-"`
}

// Holder identifies the stream that is attached to a slot. The zero value is none.
type Holder struct {
	// Node is the node's name, Member its process, and Edge the stream within that.
	Node   string `json:"node"`
	Member string `json:"member"`
	Edge   uint64 `json:"edge"`
}

// ResumeCursor is the cursor after which the next stream starts.
func (s *Slot) ResumeCursor() uint64 {
	if s.Explicit {
		return s.Acked
	}
	return s.Cursor
}

// HasParty reports whether the slot has one party or all.
func (s *Slot) HasParty() bool { return s.Party != view.Party{} }

// StopsAtAudience reports whether the slot must stop before a record that has an audience.
func (m *Metadata) StopsAtAudience(slot *Slot) bool {
	return m.IsLevel2() && !slot.HasParty() && !slot.PublicOnly
}

// View returns the slot's view of p.
func (s *Slot) View(p *Publication) view.View {
	return view.View{Coverage: p.Coverage, Party: s.Party, Select: s.Selection}
}

// ListSlots yields a publication's slots after an id, in order.
func (s *State) ListSlots(publication, after ID) iter.Seq[*Slot] {
	return s.Slots.iteratePublication(publication, after)
}

func (s *State) removeSlot(slot *Slot) {
	if s.IsLevel2() {
		s.generations.retire(s.Publications.Get(slot.Publication), slot)
	}
	s.Slots.remove(slot)
	s.sink.NotifyChanged(slot.ID)
}

// CreateSlot creates a slot. Its result is the *Slot.
type CreateSlot struct {
	Publication string     `json:"publication"`
	Name        string     `json:"name"`
	Start       Position   `json:"start,omitzero"`
	Explicit    *bool      `json:"explicit,omitzero"`
	Select      *view.Spec `json:"select,omitzero"`
	Party       *string    `json:"party,omitzero"`
	PublicOnly  bool       `json:"public_only,omitzero"`
}

func (*CreateSlot) kind() Kind { return KindCreateSlot }

// Check validates the fields that do not depend on the state.
func (op *CreateSlot) Check() error {
	if _, err := op.Select.Compile(); err != nil {
		return err
	}
	if op.Party != nil {
		if err := record.CheckLabel("party", *op.Party); err != nil {
			return err
		}
	}
	return checkName(op.Name)
}

func (op *CreateSlot) apply(s *State, caller *Key) (any, error) {
	p, err := s.FindPublicationToConsume(caller, op.Publication)
	if err = cmp.Or(err, op.Check(), caller.checkSlotName(op.Name)); err != nil {
		return nil, err
	}
	party := caller.Party
	switch {
	case op.Party == nil && party.All:
		party.Name = ""
	case op.Party == nil:
	case caller.Admin || *op.Party == party.Name:
		party = view.Party{Name: *op.Party}
	default:
		return nil, problem.New(problem.Forbidden, "only an admin can make a slot for another party: leave party out")
	}
	if op.PublicOnly {
		if party.Name != "" || caller.Party.Name != "" && !caller.Admin {
			return nil, errPublicOnlyWithParty
		}
		party.All = false
	}
	slot := &Slot{
		ID: s.newID(), Publication: p.ID, Name: op.Name, Party: party, PublicOnly: op.PublicOnly, Select: op.Select, CreatedMs: s.nowMs(),
		Explicit: op.Explicit != nil && *op.Explicit, IsModeSet: op.Explicit != nil, Generation: s.generations.getFirstUnused(p, op.Name),
	}
	if s.IsLevel2() {
		slot.Owner = caller.GetOwnerID()
	}
	if s.usesSessionSlots(caller) {
		slot.Session, slot.UsedMs = true, s.nowMs()
	}
	if err := s.setStart(p, slot, op.Start); err != nil {
		return nil, err
	}
	if s.Slots.Len() >= MaxSlots {
		return nil, newLimitError("slots", MaxSlots)
	}
	// A retry of a creation must learn that the name is taken, whatever the quota.
	if err := cmp.Or(s.Slots.checkNameFree(slot), s.CheckQuota(caller, op)); err != nil {
		return nil, err
	}
	return slot, s.Slots.add(slot)
}

var errPublicOnlyWithParty = problem.New(problem.InvalidValue, "public_only applies only to a slot without a party: a slot with one passes other parties' records anyway")

// setStart sets every cursor of slot, which is the caller's copy, to start. It rejects a position that retention has
// passed.
func (s *Strands) setStart(p *Publication, slot *Slot, start Position) error {
	cursor, err := s.Resolve(start)
	slot.Start, slot.Acked, slot.Cursor = cursor, cursor, cursor
	slot.Truncated = s.IsLevel2() && start == Position{} && s.IsTruncated(p.Coverage)
	return cmp.Or(err, s.CheckRetained(p.Coverage, TrimBaseline{}, cursor))
}

// SlotRef identifies a slot as in the request: each part is an id or a name.
type SlotRef struct {
	Publication string `json:"publication"`
	Slot        string `json:"slot"`
}

// DeleteSlot removes a slot.
type DeleteSlot struct {
	Ref SlotRef `json:"ref"`
}

func (*DeleteSlot) kind() Kind { return KindDeleteSlot }

func (op *DeleteSlot) apply(s *State, caller *Key) (any, error) {
	_, slot, err := s.FindSlot(caller, op.Ref)
	if err == nil {
		s.removeSlot(slot)
	}
	return nil, err
}
