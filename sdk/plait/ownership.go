package plait

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// slotClient is the part of Client that slotOwnership calls.
type slotClient interface {
	Slot(ctx context.Context, publication, slot string) (Slot, error)
	CreateSlot(ctx context.Context, publication string, spec SlotSpec) (Slot, error)
	SetAckMode(ctx context.Context, publication, slot string, mode AckMode) (Slot, error)
}

// slotOwnership tracks a slot's generation, to distinguish a competing consumer
// from the subscription's own reconnects. It is not safe for concurrent use.
type slotOwnership struct {
	client slotClient
	// The ids are set once, before the first stream.
	publicationID, slotID string
	// generation and seekCount are from the last ready event, and 0 before the first.
	generation, seekCount uint64
	// requestCount counts the stream requests since the last ready event. Each
	// may have incremented the generation.
	requestCount uint64
	// hasAbandonedRequest is set once a stream request has been abandoned, and
	// outlasts later ready events: a slow node may still serve that request.
	hasAbandonedRequest bool
}

const supersededDetail = "another consumer has taken the slot"

func (o *slotOwnership) recordRequest() { o.requestCount++ }

func (o *slotOwnership) recordReady(ready readyEvent) {
	o.hasAbandonedRequest = o.hasAbandonedRequest || o.requestCount > 1
	o.generation, o.seekCount, o.requestCount = ready.Generation, ready.Seeks, 0
}

// prepareSlot returns the slot, in explicit mode and validated against source.
// It fails with ErrSuperseded if another consumer attached during a disconnect.
func (o *slotOwnership) prepareSlot(ctx context.Context, source Source) (Slot, error) {
	slot, err := o.client.Slot(ctx, source.Publication, source.Slot)
	// An id cannot be the name of a new slot.
	if o.slotID == "" && errors.Is(err, ErrNotFound) && !isSlotID(source.Slot) {
		slot, err = o.createSlot(ctx, source)
	}
	switch {
	case err != nil:
		return slot, err
	case source.Select != nil && !source.Select.equal(slot.Select):
		return slot, &Error{Code: ErrViewChanged, Detail: fmt.Sprintf("slot %q has another selection: delete it, or use a new name", source.Slot)}
	case source.PublicOnly && (slot.Party != "" || slot.AllParties):
		return slot, &Error{Code: ErrViewChanged, Detail: fmt.Sprintf("slot %q is not public_only and delivers records with an audience: update it, or use a new name", source.Slot)}
	case o.hasCompetitor(slot):
		// The result is final, so reclaimFromAbandonedRequest must not read the slot again.
		o.hasAbandonedRequest = false
		return slot, &Error{Code: ErrSuperseded, Detail: supersededDetail}
	case o.slotID == "":
		o.publicationID, o.slotID = slot.PublicationID, slot.ID
	}
	if slot.Ack != AckExplicit {
		return o.client.SetAckMode(ctx, o.publicationID, o.slotID, AckExplicit)
	}
	return slot, nil
}

func isSlotID(name string) bool {
	digits, ok := strings.CutPrefix(name, "slot_")
	_, err := strconv.ParseUint(digits, 16, 64)
	return ok && len(digits) == 16 && err == nil
}

func (o *slotOwnership) createSlot(ctx context.Context, source Source) (Slot, error) {
	slot, err := o.client.CreateSlot(ctx, source.Publication, SlotSpec{Name: source.Slot, From: source.From, Select: source.Select, PublicOnly: source.PublicOnly})
	if errors.Is(err, ErrNameTaken) {
		return o.client.Slot(ctx, source.Publication, asError(err).ID)
	}
	return slot, err
}

// hasCompetitor reports whether the generation has increased by more than the
// slot's seeks and this subscription's own requests account for.
func (o *slotOwnership) hasCompetitor(slot Slot) bool {
	return o.generation != 0 && slot.Generation > o.generation+(slot.Seeks-o.seekCount)+o.requestCount
}

// reclaimFromAbandonedRequest reports whether the stream was superseded by an
// abandoned request of this subscription, and if so counts that generation as
// its own. Such a stream has no reader, so it disconnects quickly.
func (o *slotOwnership) reclaimFromAbandonedRequest(ctx context.Context) bool {
	if !o.hasAbandonedRequest || !sleep(ctx, time.Second) {
		return false
	}
	slot, err := o.client.Slot(ctx, o.publicationID, o.slotID)
	if err != nil || slot.Connected {
		return false
	}
	o.requestCount = slot.Generation - o.generation
	return true
}

// fetchOwnGeneration returns the slot's current generation, if only this
// subscription's interrupted reconnects can have incremented it.
func (o *slotOwnership) fetchOwnGeneration(ctx context.Context) (generation uint64, ok bool) {
	if o.requestCount == 0 {
		return 0, false
	}
	slot, err := o.client.Slot(ctx, o.publicationID, o.slotID)
	return slot.Generation, err == nil && slot.Seeks == o.seekCount && !o.hasCompetitor(slot)
}
