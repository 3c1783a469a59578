package snapshot

import (
	"context"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

const collectInterval = 250 * time.Millisecond

// segmentCollector deletes the files of trimmed segments once no snapshot lists them and no copy needs them.
// What is left at shutdown goes at the next start.
type segmentCollector struct {
	segments *segment.Store
	// releasedThrough is the trim point of the newest durable snapshot.
	releasedThrough atomic.Uint64

	mu   sync.Mutex
	pins map[*pin]state.CursorRange
}

// pin defers the deletion of the segments that a caller has yet to copy.
type pin struct{ collector *segmentCollector }

// pinSegments pins every segment, until the caller narrows or releases the pin.
func (c *segmentCollector) pinSegments() *pin {
	p := &pin{c}
	p.setRange(state.CursorRange{Through: math.MaxUint64})
	return p
}

func (p *pin) setRange(r state.CursorRange) {
	p.collector.mu.Lock()
	defer p.collector.mu.Unlock()
	if p.collector.pins[p] = r; r.Through == 0 {
		delete(p.collector.pins, p)
	}
}

func (p *pin) release() { p.setRange(state.CursorRange{}) }

// exportSegments writes segments, which are in order. It narrows the pin to those that remain, and then calls beforeEach.
func (p *pin) exportSegments(w io.Writer, segments []segment.Info, beforeEach func()) error {
	defer p.release()
	for _, info := range segments {
		p.setRange(state.CursorRange{From: info.First - 1, Through: segments[len(segments)-1].First})
		beforeEach()
		if err := p.collector.segments.Export(w, info); err != nil {
			return err
		}
	}
	return nil
}

func (c *segmentCollector) isPinned(info segment.Info) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.pins {
		if r.From < info.First && info.First <= r.Through {
			return true
		}
	}
	return false
}

// collect deletes what it can. On a disk that is low it waits neither for a snapshot, which may not fit, nor for a copy, which then fails.
func (c *segmentCollector) collect(ctx context.Context, isDiskLow bool) error {
	dropped := c.segments.ListDropped()
	if isDiskLow && len(dropped) > 0 {
		return c.segments.Discard(dropped[len(dropped)-1].First)
	}
	for _, info := range dropped {
		if ctx.Err() == nil && info.Last <= c.releasedThrough.Load() && !c.isPinned(info) {
			if err := c.segments.Unlink(info); err != nil {
				return err
			}
		}
	}
	return nil
}

// CountPinnedBytes returns the size of the trimmed segments that a backup or a lagging follower keeps on the disk.
func (m *Manager) CountPinnedBytes() (total int64) {
	for _, info := range m.config.Segments.ListDropped() {
		if m.collector.isPinned(info) {
			total += info.Bytes
		}
	}
	return total
}
