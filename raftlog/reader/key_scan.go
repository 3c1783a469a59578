package reader

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

var indexedReads = promauto.NewCounterVec(prometheus.CounterOpts{Name: "plait_indexed_reads_total", Help: "Pages and streams that used the key indexes."}, []string{"kind"})

var compactReads, keyReads = indexedReads.WithLabelValues("compact"), indexedReads.WithLabelValues("keys")

// keyScan is the first phase of a read that is compact or selects keys. It covers what was stored when the read began.
type keyScan struct {
	hasBegun bool
	// scanner is nil outside that phase.
	scanner *segment.KeyScanner
	// head is the newest covered record at its beginning, which the scanner may skip.
	head state.RecordPosition
}

// beginKeyScan is also called if the scope changes during the phase.
func (r *Reader) beginKeyScan() {
	keys := r.view.Select.GetKeys()
	// A record of any key can stop such a reader.
	if r.stopsAtAudience {
		keys = nil
	}
	switch r.keyScan = (keyScan{hasBegun: true}); {
	case r.feed == nil || r.feed.IsLive:
		return
	case r.feed.IsCompact:
		compactReads.Inc()
	case keys != nil:
		keyReads.Inc()
	default:
		return
	}
	head, last := r.replica.Agents.GetHead(r.view.Coverage)
	r.keyScan.head, r.keyScan.scanner = head, r.scanner.Store.NewKeyScanner(r.view.Coverage.Names, keys, last, r.feed.IsCompact)
}

func (r *Reader) endKeyScan() {
	if r.keyScan.scanner, r.HasCompacted = nil, r.feed.IsCompact; r.keyScan.head.Cursor > r.LastCovered.Cursor {
		r.LastCovered = r.keyScan.head
	}
}
