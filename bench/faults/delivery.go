//go:build linux

package main

import (
	"cmp"
	"slices"
)

// deliveryHistory is everything that one consumer received.
type deliveryHistory struct {
	streams []*stream
	// gaps holds the ranges that the consumer skipped after cursor_expired.
	gaps []gap
	// seekTargets maps the generation that each successful seek began to its target cursor.
	seekTargets map[uint64]uint64
}

// stream is what one connection received: every visible record with start < cursor <= end.
type stream struct {
	nodeName              string
	start, end            uint64
	generation, seekCount uint64
	records               []record
}

// gap is the range after < cursor <= through.
type gap struct{ after, through uint64 }

func (g gap) contains(cursor uint64) bool { return g.after < cursor && cursor <= g.through }

// checkStreams compares the history with visible, the log's records that the consumer may receive.
func (h *deliveryHistory) checkStreams(report *reporter, config consumerConfig, visible []record) {
	slices.SortStableFunc(h.streams, func(a, b *stream) int { return cmp.Compare(a.generation, b.generation) })
	isReceived, previous := map[uint64]bool{}, &stream{}
	for _, s := range h.streams {
		if diff := diffRecords(sliceRange(visible, s.start, s.end), s.records); diff != "" {
			report.fail(orderedDelivery, "stream of %s from %s after cursor %d: %s", config.name, s.nodeName, s.start, diff)
		}
		for _, rec := range s.records {
			isReceived[rec.cursor] = true
		}
		switch seekTarget, followsSeek := h.seekTargets[s.generation-1]; {
		case config.hasSlot() && s.generation == previous.generation:
			report.fail(linearizability, "two streams of %s had generation %d", config.name, s.generation)
		case followsSeek && s.start != seekTarget:
			report.fail(orderedDelivery, "%s resumed at %d after a seek to %d", config.name, s.start, seekTarget)
		case !config.sendsPosition && s.seekCount == previous.seekCount && s.start < previous.start:
			report.fail(cursorMonotonicity, "%s resumed at %d in generation %d, then at %d in generation %d", config.name, previous.start, previous.generation, s.start, s.generation)
		}
		previous = s
		report.updateResult(func(total *result) { total.DeliveredRecords += len(s.records) })
	}
	for _, rec := range visible {
		if !isReceived[rec.cursor] && !slices.ContainsFunc(h.gaps, func(g gap) bool { return g.contains(rec.cursor) }) {
			report.fail(orderedDelivery, "%s received neither %+v nor an error", config.name, rec)
		}
	}
}
