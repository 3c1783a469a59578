//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
)

// changeView adds an agent to a publication whose slot has been sent a later record than one of that agent.
// The consumer must receive view_changed, and after its recovery every record of the new view.
func changeView(in *injection) {
	firstAgent, addedAgent := agents[0], agents[1]
	name := fmt.Sprint("view-", in.random.Uint64())
	publicationPath := publicationsPath + "/" + name
	in.client.createResource(publicationsPath, object{"name": name, "agents": []string{firstAgent}})
	// A session's slot does not block retention, so it can remain for the final comparison of replicas.
	session := in.client.createSession(object{"consume": []string{name}, "all_parties": true})
	slot, slotPath := in.client.createSlot(publicationPath, object{"name": "viewer", "ack": "explicit", "cursor_hlc": "latest"}, session...)
	startCursor := slot.Get("cursor_hlc").Uint()

	batch := in.workload.writer.newWriteTo(addedAgent, firstAgent)
	in.workload.writer.sendUntilAcknowledged(batch)
	skippedCursor, lastCursor := batch.receipts[0].cursor, batch.receipts[1].cursor
	readSlot := func(slot response) ([]record, response) {
		return readStreamThrough(in, fmt.Sprintf("%s/stream?slot=%s&view=%s", publicationPath, slot.Get("id").Str, slot.Get("view").Str), lastCursor)
	}
	if _, rejection := readSlot(slot); rejection.status != 0 {
		in.report.abort(apiConformance, "slot %s was rejected before its view changed: %v", slotPath, rejection)
	}
	isAcknowledged := in.pickBool()
	if isAcknowledged {
		in.client.applyChange(http.MethodPost, slotPath+"/ack", object{"cursor": lastCursor})
	}
	in.client.applyChange(http.MethodPatch, publicationPath, object{"agents": []string{firstAgent, addedAgent}})
	in.holdFault()

	if _, rejection := readSlot(slot); rejection.getErrorCode() != "view_changed" {
		in.report.abort(lossReporting, "slot %s was sent %d without the record at %d, but a request with its old view returned %v", slotPath, lastCursor, skippedCursor, rejection)
	}
	slot = in.client.getWithRetry(anyMember, slotPath)
	if isAcknowledged && !slot.Get("view_changed").Bool() {
		in.report.abort(lossReporting, "slot %s acknowledged %d without the record at %d, but view_changed is false: %v", slotPath, lastCursor, skippedCursor, slot)
	}
	if slot.Get("view_changed").Bool() {
		slot = in.client.applyChange(http.MethodPost, slotPath+"/seek", object{"cursor_hlc": startCursor})
	}
	records, rejection := readSlot(slot)
	expected := filterByAgent(sliceRange(in.workload.archive.fetchRecords(), startCursor, lastCursor), firstAgent, addedAgent)
	if diff := diffRecords(expected, records); diff != "" {
		in.report.fail(orderedDelivery, "slot %s after recovery from view_changed: %s (%v)", slotPath, diff, rejection)
	}
	// This leaves view_changed set.
	in.client.applyChange(http.MethodPost, slotPath+"/ack", object{"cursor": lastCursor})
	in.client.applyChange(http.MethodPatch, publicationPath, object{"agents": agents})
}

// readStreamThrough opens streams on any member until one delivers the record at through, and returns that
// stream's records. It returns early on a rejection that is not transient.
func readStreamThrough(in *injection, path string, through uint64) (records []record, rejection response) {
	in.report.waitUntil(availability, fmt.Sprint(path, " to reach ", through), func() bool {
		ctx, cancel := context.WithTimeout(in.report.ctx, requestTimeout)
		defer cancel()
		records = nil
		for event, data := range in.client.streamEvents(ctx, in.cluster.pickMember(), path) {
			switch {
			case event == "" && !data.isTransient():
				rejection = data
				return true
			case event == "record.written":
				if records = append(records, parseRecord(data.Result)); data.Get("cursor").Uint() >= through {
					return true
				}
			}
		}
		return false
	})
	return records, rejection
}
