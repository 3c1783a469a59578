//go:build linux

package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// forceTrim pauses the consumers that can resume, and trims past them as --retain-bytes does.
// It trims only archived records, so the other checks still cover every record.
func forceTrim(in *injection) {
	archive, writer := in.workload.archive, in.workload.writer
	for _, c := range in.workload.consumers {
		if c.canResume() {
			c.isPaused.Store(true)
			defer c.isPaused.Store(false)
			in.report.waitUntil(harnessHealth, c.name+" to pause", c.isIdle.Load)
		}
	}
	slot, slotPath := in.client.createSlot(fullPublicationPath, object{"name": fmt.Sprint("expiring-", in.random.Uint64()), "ack": "explicit", "cursor_hlc": "latest"})
	batch := writer.newWriteTo(slices.Concat(agents, agents)...)
	writer.sendUntilAcknowledged(batch)
	in.holdFault()

	through := archive.prepareForcedTrim()
	// Any node can become the leader.
	for _, n := range in.cluster.nodes {
		in.cluster.setFailpoints(n, func(settings *failpoint.Settings) { settings.ForcedTrimCursor = through })
	}
	// One consumer races with the trim.
	pickSeeded(in.random, in.workload.consumers...).isPaused.Store(false)
	in.report.waitUntil(availability, fmt.Sprint("a forced trim through ", through), func() bool {
		return in.client.get(anyMember, clusterPath).Get("earliest").Uint() >= through
	})
	archive.checkLostRecords(in.client.getWithRetry(anyMember, slotPath), through)
	in.report.waitUntil(lossReporting, clusterPath+" to list the expired slot", func() bool {
		return in.client.get(anyMember, clusterPath).Get(`expired_slots.#(slot_id=="` + slot.Get("id").Str + `")`).Exists()
	})
	in.client.applyChange(http.MethodDelete, slotPath, nil, "not_found")
	// The writer compares these receipts with the original ones.
	writer.sendUntilAcknowledged(batch)
}
