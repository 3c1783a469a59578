//go:build linux

package main

import "net/http"

const recreatedSlotName = "recreated"

// recreatedSlot repeatedly creates, attaches to and deletes a slot with one name, and checks that no generation is reused.
// It is used by one goroutine.
type recreatedSlot struct {
	report *reporter
	client *client
	// ackCursor is a valid cursor for an ACK.
	ackCursor uint64
	// id identifies the latest slot, and generation is the highest observed on it.
	id         string
	generation uint64
	// previousGeneration is the highest observed on any earlier slot, or nil.
	previousGeneration *uint64
}

// runLifeCycle runs one life cycle of the slot. After a failed request, the next call continues with the same slot.
func (s *recreatedSlot) runLifeCycle() {
	const slotsPath = emptyPublicationPath + "/slots"
	n := s.client.pickMember()
	created := s.client.send(n, http.MethodPost, slotsPath, object{"name": recreatedSlotName, "ack": "explicit"})
	if s.client.checkResponse("recreate slot", created, "name_taken"); created.isTransient() {
		return
	}
	id := created.Get("id").Str
	if id != s.id && s.id != "" {
		s.previousGeneration = new(s.generation)
	}
	s.id = id
	s.checkGeneration(created)
	s.checkGeneration(s.client.attachOnce(n, emptyPublicationPath+"/stream?slot="+id))
	if s.previousGeneration != nil {
		ack := s.client.send(n, http.MethodPost, slotsPath+"/"+recreatedSlotName+"/ack", object{"cursor": s.ackCursor, "generation": *s.previousGeneration})
		// not_found is allowed because an indeterminate deletion may take effect at any time.
		if s.client.checkResponse("ACK with a deleted slot's generation", ack, "superseded", "not_found"); ack.isSuccess() {
			s.report.fail(linearizability, "slot %s accepted an ACK with generation %d of an earlier slot", id, *s.previousGeneration)
		}
	}
	s.client.checkResponse("delete slot", s.client.send(n, http.MethodDelete, slotsPath+"/"+id, nil), "not_found")
}

func (s *recreatedSlot) checkGeneration(resp response) {
	if generation := resp.Get("generation"); resp.isSuccess() && generation.Exists() {
		if s.previousGeneration != nil && generation.Uint() <= *s.previousGeneration {
			s.report.fail(linearizability, "slot %s has generation %d, but an earlier slot named %s had reached %d", s.id, generation.Uint(), recreatedSlotName, *s.previousGeneration)
		}
		s.generation = max(s.generation, generation.Uint())
	}
}
