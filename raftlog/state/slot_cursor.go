package state

import (
	"cmp"
	"fmt"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
)

// This file has the commands by which consumers move a slot.

// storeUsedSlot stores a copy of a slot that a consumer has changed.
func (s *State) storeUsedSlot(slot Slot) *Slot {
	s.Slots.markUsed(&slot, s.Time)
	s.checkUnsent(&slot, slot.ResumeCursor())
	return s.Slots.replace(slot)
}

// Ack records that a consumer has processed every record up to a position. Its result is the *Slot.
type Ack struct {
	Ref        SlotRef  `json:"ref"`
	Through    Position `json:"through,omitzero"`
	Generation *uint64  `json:"generation,omitzero"`
}

func (*Ack) kind() Kind { return KindAck }

func (op *Ack) apply(s *State, caller *Key) (any, error) {
	_, old, err := s.FindSlotToConsume(caller, op.Ref)
	switch generation := op.Generation; {
	case err != nil:
		return nil, err
	case generation != nil && *generation < old.Generation && !failpoint.IsDisabled(failpoint.Fencing):
		return nil, problem.New(problem.Superseded,
			"generation %d is over: another stream or a seek has raised it to %d, so stop consuming", *generation, old.Generation)
	case generation != nil && *generation > old.Generation:
		return nil, problem.New(problem.InvalidValue, "generation is %d, but the slot has only reached %d", *generation, old.Generation)
	case op.Through == Position{}:
		return old, nil
	}
	cursor, err := s.Resolve(op.Through)
	if err != nil || cursor <= old.Acked {
		return old, err
	}
	slot := *old
	slot.Acked, slot.Cursor, slot.LastAckMs = cursor, max(slot.Cursor, cursor), s.nowMs()
	if !slot.IsModeSet && !op.Through.Time {
		slot.Explicit, slot.IsModeSet = true, true
	}
	return s.storeUsedSlot(slot), nil
}

// Seek moves a slot forward or backward. Its result is the *Slot. A non-admin key can seek only to the slot's current
// position, which accepts a change of view.
type Seek struct {
	Ref SlotRef  `json:"ref"`
	To  Position `json:"to,omitzero"`
	// ToCurrent replaces To with the slot's resume position.
	ToCurrent bool `json:"to_current,omitzero"`
}

func (*Seek) kind() Kind { return KindSeek }

func (op *Seek) apply(s *State, caller *Key) (any, error) {
	p, old, err := s.FindSlot(caller, op.Ref)
	if !s.IsLevel2() {
		err = cmp.Or(caller.CheckAdmin(), err)
	}
	if err != nil {
		return nil, err
	}
	slot := *old
	switch {
	case op.ToCurrent || s.IsLevel2() && op.To == Position{At: old.ResumeCursor()}:
		slot.Start, slot.Acked, slot.Cursor = old.ResumeCursor(), old.ResumeCursor(), old.ResumeCursor()
		slot.Truncated, err = old.Truncated && slot.Start == old.Start, s.CheckRetained(p.Coverage, p.TrimBaseline, slot.Start)
	case caller.Admin || op.To == Position{At: old.Cursor} || op.To == Position{At: old.Acked}:
		err = s.setStart(p, &slot, op.To)
	default:
		err = problem.New(problem.Forbidden, "only an admin key can move a slot: this key may seek only to \"current\", which is %d", old.ResumeCursor())
	}
	if err != nil {
		return nil, err
	}
	slot.Generation, slot.Seeks, slot.IsSeekPending, slot.Holder = slot.Generation+1, slot.Seeks+1, true, Holder{}
	slot.ViewChanged, slot.UnsentFrom, slot.SentThrough, slot.Lost = false, 0, 0, 0
	s.sink.NotifyChanged(slot.ID)
	return s.storeUsedSlot(slot), nil
}

// Attach assigns a slot to a stream. Its result is an AttachResult.
type Attach struct {
	Ref         SlotRef `json:"ref"`
	Holder      Holder  `json:"holder"`
	LastEventID *uint64 `json:"last_event_id,omitzero"`
	View        string  `json:"view,omitzero"`
}

// AttachResult is the slot after the attach, and the cursor after which to deliver.
type AttachResult struct {
	Slot        *Slot
	Publication *Publication
	After       uint64
	// View is the slot's fingerprint.
	View string
}

func (*Attach) kind() Kind { return KindAttach }

// Check validates the attach without applying it. It returns the unchanged slot and the stream's start position.
func (op *Attach) Check(s *State, caller *Key) (AttachResult, error) {
	p, slot, err := s.FindSlotToConsume(caller, op.Ref)
	if err != nil {
		return AttachResult{}, err
	}
	return op.CheckStart(s, p, slot)
}

// CheckStart is Check for a slot that the caller has already resolved.
func (op *Attach) CheckStart(s *State, p *Publication, slot *Slot) (AttachResult, error) {
	after := slot.ResumeCursor()
	if op.LastEventID != nil && !slot.Explicit && !slot.IsSeekPending {
		after = max(*op.LastEventID, slot.Start)
	}
	return AttachResult{slot, p, after, s.GetSlotFingerprint(p, slot)},
		cmp.Or(p.CheckEnabled(), s.checkSlotView(p, slot, op.View), s.CheckCursor(after), s.CheckRetained(p.Coverage, p.TrimBaseline, after))
}

func (op *Attach) apply(s *State, caller *Key) (any, error) {
	attached, err := op.Check(s, caller)
	if err != nil {
		return nil, err
	}
	slot := *attached.Slot
	// A stream that starts before UnsentFrom sends that record.
	s.checkUnsent(&slot, attached.After)
	slot.Generation, slot.Holder, slot.UnsentFrom = slot.Generation+1, op.Holder, 0
	attached.Slot = s.storeUsedSlot(slot)
	s.sink.NotifyChanged(slot.ID)
	return attached, nil
}

// Detach releases a slot, if Holder is still attached to it.
type Detach struct {
	Slot   ID     `json:"slot"`
	Holder Holder `json:"holder"`
	// Delivered is the holder's last progress, if it made any.
	Delivered *uint64 `json:"delivered,omitzero"`
	// RewindTo is the position after which delivered events may have been left unread. It needs level 2.
	RewindTo *uint64 `json:"rewind_to,omitzero"`
}

func (*Detach) kind() Kind { return KindDetach }

func (op *Detach) apply(s *State, caller *Key) (any, error) {
	if old := s.Slots.Get(op.Slot); caller.Admin && old != nil && old.Holder == op.Holder {
		slot := *old
		if slot.Holder = (Holder{}); op.Delivered != nil {
			slot.markDelivered(*op.Delivered, s.Head)
		}
		if op.RewindTo != nil && !slot.Explicit {
			slot.Cursor = min(slot.Cursor, max(*op.RewindTo, slot.Acked, s.Trimmed))
		}
		if s.IsLevel2() {
			slot.SentThrough = s.Last
		}
		s.storeUsedSlot(slot)
		s.sink.NotifyChanged(slot.ID)
	}
	return nil, nil
}

// NewProgress returns the command which records that the slot's holder of this generation has delivered every record up
// to cursor.
func NewProgress(slot ID, generation, cursor uint64) Command {
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(newCommand(KindProgress, RootID, 24), uint64(slot)), generation), cursor)
}

func (s *State) applyProgress(body []byte) error {
	if len(body) != 24 {
		return fmt.Errorf("%w: progress has %d bytes", ErrUndecodable, len(body))
	}
	old := s.Slots.Get(ID(le.Uint64(body)))
	// Progress that arrives after its stream's Detach would undo a rewind.
	if old == nil || old.Generation != le.Uint64(body[8:]) || s.IsLevel2() && old.Holder == (Holder{}) {
		return nil
	}
	slot := *old
	slot.markDelivered(le.Uint64(body[16:]), s.Head)
	s.storeUsedSlot(slot)
	return nil
}

func (s *Slot) markDelivered(cursor, head uint64) {
	if !s.Explicit && cursor <= head {
		s.Cursor, s.IsSeekPending = max(s.Cursor, cursor), false
	}
}
