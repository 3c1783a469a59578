package model

import (
	"net/http"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// This file has the operations that move or replace a slot.

func (r *slotReader) createSlot(position string) {
	fields := M{"name": r.slotName, "ack": "explicit", "cursor_hlc": position}
	if r.mode == autoStream {
		fields["ack"] = "auto"
	}
	if r.recordType != "" {
		fields["select"] = r.getSelection()
	}
	r.isStrict = r.party == "" && !r.allParties
	r.trimmedBeforeStart = r.s.getTrimmed()
	r.slot = r.client.CreateSlot(r.publication.Publication, fields)
	r.restartFrom(r.slot.Doc, position)
}

// recreateSlot deletes the slot, and requires its successor to reject the previous consumer.
func (r *slotReader) recreateSlot() {
	staleAck := M{"cursor": r.position, "generation": r.generation}
	r.client.Delete(r.slot.Path).ExpectStatus(http.StatusNoContent)
	r.log("delete the slot")
	r.createSlot(pickRandom(r.s, "earliest", "latest"))
	r.client.Post(r.publication.SlotsPath+"/"+r.slotName+"/ack", staleAck).ExpectProblem("superseded")
}

func (r *slotReader) verifyNewGeneration(response probe.Doc) {
	generation := response.Int("generation")
	if generation <= r.generation {
		r.fail("generation %d is not above the previous one, %d", generation, r.generation)
	}
	r.generation = generation
}

// restartFrom takes the slot that a creation or a seek to target has returned.
func (r *slotReader) restartFrom(slot probe.Doc, target any) {
	r.closeStream()
	start := slot.Int("cursor_hlc")
	r.log("start at %v, which is %d, view=%s", target, start, slot.Str("view"))
	r.verifyNewGeneration(slot)
	if cursor, isCursor := target.(int64); isCursor && start != cursor || slot.Get("view_changed").Bool() {
		r.fail("a seek to %v returned %v", target, slot)
	}
	if target == "earliest" {
		if skipped, found := r.s.findRecord(r.s.getTrimmed(), start, r.publication.getCoverage().covers); found {
			r.fail("SKIPPED %v in a start at earliest", skipped)
		}
	}
	// A seek to the present position may leave the slot at its start.
	r.startsAtEarliest = target == "earliest"
	r.mayBeTruncated = r.startsAtEarliest || r.mayBeTruncated && start == r.start
	r.restartAt(start)
	r.view, r.acked, r.startPeriod = slot.Str("view"), start, len(r.publication.history)-1
	r.sentThrough, r.highestPosition, r.mayHaveHiddenRecords = 0, start, false
	r.verifyStatus()
}

// seek reports whether the slot has moved. Only "current" is open to the consumer's own key.
func (r *slotReader) seek(target any) bool {
	client := r.s.root
	if target == "current" {
		client = r.client
	}
	trimmedBefore := r.s.getTrimmed()
	response := client.Post(r.slot.SeekPath, M{"cursor_hlc": target})
	if response.Status == http.StatusOK {
		r.trimmedBeforeStart = trimmedBefore
		r.restartFrom(response.Doc, target)
		return true
	}
	r.log("a seek to %v failed", target)
	response.ExpectProblem("cursor_expired")
	position, isCursor := target.(int64)
	if !isCursor {
		position = r.client.Get(r.slot.Path).ExpectOK().Int("cursor_hlc")
	}
	r.verifyExpired(position, r.publication.history[r.startPeriod:].everCovers)
	return false
}

func (r *slotReader) seekToRandomPosition() {
	recent := r.s.records[max(0, len(r.s.records)-100):]
	r.seek(pickRandom[any](r.s, "earliest", "latest", "current", pickRandom(r.s, recent...).cursor))
}

// recoverFrom requires an error to be justified, and then performs the documented recovery.
func (r *slotReader) recoverFrom(code string) {
	r.log("error %s", code)
	r.s.outcomeCounts["slot "+code]++
	r.disconnect()
	switch code {
	case "cursor_expired":
		r.verifyStatus()
		position := r.position
		if r.mode == autoStream {
			// After a seek, an auto slot may start from there and not from Last-Event-ID.
			position = min(position, r.client.Get(r.slot.Path).ExpectOK().Int("cursor_hlc"))
		}
		r.verifyExpired(position, r.publication.history[r.startPeriod:].everCovers)
		r.seek("earliest")
	case "view_changed":
		r.recoverFromViewChange()
	case "party_required":
		r.recoverFromAudience()
	default:
		r.fail("NEEDLESS %s at position %d", code, r.position)
	}
}

func (r *slotReader) recoverFromViewChange() {
	if !r.mayHaveHiddenRecords {
		r.fail("NEEDLESS view_changed: the publication gained no record that the slot can have passed")
	}
	slot := r.client.Get(r.slot.Path).ExpectOK()
	switch {
	case !slot.Get("view_changed").Bool():
		// The slot itself has passed nothing, so a new request gets the new records.
		r.view = slot.Str("view")
		if r.mode != autoStream {
			r.rewindTo(r.acked)
		}
		r.log("continue with view=%s", r.view)
	case r.s.random.IntN(2) == 0 || !r.seek("current"):
		r.seek("earliest")
	}
}

func (r *slotReader) recoverFromAudience() {
	periods := r.getRequestPeriods()
	isRequired := r.getRequirement(periods)
	next, found := r.s.findRecord(r.position, endOfLog, func(candidate record) bool {
		return isRequired(candidate) || candidate.audience != "" && r.selects(candidate) && periods.everCovers(candidate)
	})
	if !r.isStrict || !found || next.audience == "" {
		r.fail("NEEDLESS party_required at position %d: the next record is %v", r.position, next)
	}
	if r.s.random.IntN(5) > 0 {
		if !r.seek(next.cursor) {
			r.seek("earliest")
		}
		return
	}
	r.client.Patch(r.slot.Path, M{"public_only": true}).ExpectOK()
	r.isStrict = false
	r.log("set public_only")
}
