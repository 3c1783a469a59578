package state

import (
	"cmp"
	"crypto/sha256"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/view"
)

// FeedRequest specifies what a stream or a history page reads. It names a publication or an agent, or has IsLive set.
type FeedRequest struct {
	Key               *Key
	Publication, Slot string
	Agent             string
	// IsLive selects the change stream: what is written from now on to Agents, or to all that the key may read.
	IsLive bool
	Agents []string
	// The first of these positions that is set applies.
	LastEventID, AfterSeq *uint64
	After                 Position
	Select                *view.Selection
	// IsCompact omits the records that have been replaced.
	IsCompact bool
	// View is the fingerprint under which the position was saved, or empty.
	View string
}

// EstimateBytes approximates the memory that a reader holds for the request's lists.
func (r *FeedRequest) EstimateBytes() int {
	return r.Select.EstimateBytes() + 4*view.EstimateListBytes(r.Agents)
}

// CheckCompactable rejects a compact read whose selection could match a record and not its replacement.
func (r *FeedRequest) CheckCompactable(s *view.Selection) error {
	if r.IsCompact && s.TestsContent() {
		return problem.New(problem.InvalidValue, "compact cannot be combined with a selection by types or where, which could match a record and not its replacement")
	}
	return nil
}

// StartsAtSeq reports whether AfterSeq specifies the start position.
func (r *FeedRequest) StartsAtSeq() bool { return r.AfterSeq != nil && r.LastEventID == nil }

// StartsAtEarliest reports whether the start position is the alias "earliest".
func (r *FeedRequest) StartsAtEarliest() bool {
	return r.Slot == "" && r.LastEventID == nil && r.AfterSeq == nil && r.After == Position{}
}

// CloseReason is the reason for the end of a stream.
type CloseReason string

// The reasons in a closed event.
const (
	ReasonSuperseded    CloseReason = "superseded"
	ReasonSeeked        CloseReason = "seeked"
	ReasonDisabled      CloseReason = "disabled"
	ReasonDeleted       CloseReason = "deleted"
	ReasonRevoked       CloseReason = "revoked"
	ReasonExpired       CloseReason = "expired"
	ReasonViewChanged   CloseReason = "view_changed"
	ReasonCursorExpired CloseReason = "cursor_expired"
	ReasonPartyRequired CloseReason = "party_required"
	ReasonShutdown      CloseReason = "shutdown"
	ReasonUnavailable   CloseReason = "unavailable"
)

func (r CloseReason) Error() string { return string(r) }

// IsRetryable reports whether the same request may succeed again.
func (r CloseReason) IsRetryable() bool {
	return r == ReasonSeeked || r == ReasonShutdown || r == ReasonUnavailable
}

// Feed is an authorized request with its start position. It does not change once reading has begun.
type Feed struct {
	Key *Key
	// Publication is 0, and Slot nil, if the request has none. Slot and View are as they were at the start.
	Publication ID
	Slot        *Slot
	View        view.View
	Fingerprint string
	// A strand's Start is complete only once the reader package has resolved it against the stored records.
	Start            RecordPosition
	SeqsValidThrough uint64
	// IsStrand is set if positions have a seq. IsLive and IsCompact are as in FeedRequest.
	IsStrand, IsLive, IsCompact bool
	// IsTruncated is set for a read from the earliest position after retention has removed covered records.
	IsTruncated bool
	// IsPinned is set if the feed must end when its view changes, and HoldsSlot if its stream has attached to Slot.
	IsPinned, HoldsSlot bool

	slotViewDigest [sha256.Size]byte
}

// Scope is the part of a feed that can change while it is read.
type Scope struct {
	Coverage     *view.Coverage
	TrimBaseline TrimBaseline
	// StopsAtAudience is set if the reader must stop before a record that has an audience.
	StopsAtAudience bool
}

// NewSlotFeed returns the feed of a slot, from the position that an attach or its check returned.
func NewSlotFeed(r *FeedRequest, attached AttachResult) *Feed {
	return &Feed{
		Key: r.Key, Publication: attached.Publication.ID, Slot: attached.Slot, View: attached.Slot.View(attached.Publication), Fingerprint: attached.View,
		Start: RecordPosition{Cursor: NormalizeCursor(attached.After)}, IsTruncated: attached.Slot.Truncated && attached.After == attached.Slot.Start, IsPinned: r.View != "",
		IsCompact: r.IsCompact, slotViewDigest: attached.Slot.GetViewDigest(attached.Publication),
	}
}

// OpenFeed authorizes a request and resolves its start. It does not attach to a slot.
func (s *State) OpenFeed(r *FeedRequest) (*Feed, error) {
	if r.Slot != "" {
		return s.openSlotFeed(r)
	}
	f := &Feed{Key: r.Key, View: view.View{Party: r.Key.Party, Select: r.Select}, IsStrand: r.Agent != "", IsLive: r.IsLive, IsCompact: r.IsCompact, IsPinned: r.View != ""}
	var err error
	if f.Publication, f.View.Coverage, err = s.findSource(r); err != nil {
		return nil, err
	}
	f.Fingerprint = s.GetFingerprint(&f.View)
	if f.SeqsValidThrough, err = s.CheckView(&f.View, r.View); err != nil || r.StartsAtSeq() {
		return f, err
	}
	if r.LastEventID != nil {
		f.Start.Cursor, err = *r.LastEventID, s.CheckCursor(*r.LastEventID)
	} else {
		f.Start.Cursor, err = s.Resolve(r.After)
	}
	f.Start.Cursor, f.IsTruncated = NormalizeCursor(f.Start.Cursor), r.StartsAtEarliest() && s.IsTruncated(f.View.Coverage)
	return f, cmp.Or(err, s.CheckRetained(f.View.Coverage, TrimBaseline{}, f.Start.Cursor))
}

func (s *State) openSlotFeed(r *FeedRequest) (*Feed, error) {
	p, slot, err := s.FindSlot(r.Key, SlotRef{Publication: r.Publication, Slot: r.Slot})
	if err != nil {
		return nil, err
	}
	attached, err := (&Attach{View: r.View}).CheckStart(s, p, slot)
	if err = cmp.Or(r.CheckCompactable(slot.Selection), err); err != nil {
		return nil, err
	}
	return NewSlotFeed(r, attached), nil
}

func (s *State) findSource(r *FeedRequest) (publication ID, _ *view.Coverage, _ error) {
	switch {
	case r.Publication != "":
		p, err := s.FindPublicationToWatch(r.Key, r.Publication)
		if err != nil {
			return 0, nil, err
		}
		return p.ID, p.Coverage, p.CheckEnabled()
	case r.Agent != "":
		return 0, view.NewCoverage([]string{r.Agent}), r.Key.CheckRead(r.Agent)
	case r.Agents == nil && !r.Key.Admin && len(r.Key.Read) == 0:
		return 0, nil, problem.New(problem.Forbidden, "this key may read no agent: use one with \"read\"")
	case r.Agents == nil:
		return 0, r.Key.ReadCoverage, nil
	}
	for _, agent := range r.Agents {
		if err := r.Key.CheckRead(agent); err != nil {
			return 0, nil, err
		}
	}
	return 0, view.NewCoverage(r.Agents), nil
}

// ListDependencies returns the ids of the key, publication and slot whose changes can affect the feed.
func (f *Feed) ListDependencies() []ID {
	ids := make([]ID, 0, 3)
	if f.Key != Root {
		ids = append(ids, f.Key.ID)
	}
	if f.Publication != 0 {
		ids = append(ids, f.Publication)
	}
	if f.Slot != nil {
		ids = append(ids, f.Slot.ID)
	}
	return ids
}

// CheckFeed returns the feed's current scope, or its CloseReason. now matters only for a key that expires.
func (s *State) CheckFeed(f *Feed, now uint64) (scope Scope, err error) {
	if f.Key.IsExpired(max(now, s.Time)) {
		return scope, ReasonExpired
	} else if f.Key != Root && s.Keys.Get(f.Key.ID) == nil {
		return scope, ReasonRevoked
	}
	if f.Publication == 0 {
		return Scope{Coverage: f.View.Coverage}, nil
	}
	p := s.Publications.Get(f.Publication)
	if p == nil {
		return scope, ReasonDeleted
	}
	scope = Scope{Coverage: p.Coverage, TrimBaseline: p.TrimBaseline}
	isSameView := p.Coverage == f.View.Coverage || p.Coverage.Digest == f.View.Coverage.Digest
	if f.Slot != nil {
		slot := s.Slots.Get(f.Slot.ID)
		if err := s.checkFeedSlot(f, slot); err != nil {
			return scope, err
		}
		if scope.StopsAtAudience = s.StopsAtAudience(slot); f.HoldsSlot {
			isSameView = !slot.ViewChanged && slot.GetViewDigest(p) == f.slotViewDigest
		}
	}
	switch {
	case !p.Enabled:
		return scope, ReasonDisabled
	case f.IsPinned && !isSameView:
		return scope, ReasonViewChanged
	}
	return scope, nil
}

func (s *State) checkFeedSlot(f *Feed, slot *Slot) error {
	switch {
	case slot == nil:
		return ReasonDeleted
	case slot.Party != f.Slot.Party:
		return ReasonViewChanged
	case !s.IsInNamespace(f.Key, slot):
		return ReasonRevoked
	case !f.HoldsSlot || slot.Generation == f.Slot.Generation:
		return nil
	// After a seek and then a takeover, a retry would supersede the slot's new holder.
	case slot.Generation-f.Slot.Generation == slot.Seeks-f.Slot.Seeks:
		return ReasonSeeked
	}
	return ReasonSuperseded
}

// ReadsLike reports whether a reader treats every record alike under both scopes.
func (s Scope) ReadsLike(other Scope) bool {
	return s.Coverage == other.Coverage && s.StopsAtAudience == other.StopsAtAudience
}
