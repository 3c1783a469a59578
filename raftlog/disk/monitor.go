package disk

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/raftlog/async"
)

const (
	// reservedBytes stays free for ACKs and the records already in flight, on top of the size of one snapshot.
	reservedBytes   = 256 << 20
	monitorInterval = 50 * time.Millisecond
)

var freeBytesGauge = promauto.NewGauge(prometheus.GaugeOpts{Name: "plait_disk_free_bytes", Help: "Free space for the data directory."})

// Monitor tracks the free space of a directory's file system.
type Monitor struct {
	dir                       string
	freeBytes                 atomic.Int64
	isLow                     atomic.Bool
	totalBytes, snapshotBytes atomic.Int64
}

// NewMonitor returns a monitor that has taken its first measurement.
func NewMonitor(dir string) *Monitor {
	m := &Monitor{dir: dir}
	m.measure()
	return m
}

// Run measures periodically until ctx is cancelled.
func (m *Monitor) Run(ctx context.Context) {
	for async.Sleep(ctx, monitorInterval) {
		m.measure()
	}
}

// FreeBytes is the last measurement.
func (m *Monitor) FreeBytes() int64 { return m.freeBytes.Load() }

// IsLow reports whether records must be rejected for lack of space.
func (m *Monitor) IsLow() bool { return m.isLow.Load() }

// TotalBytes is the size of the file system, or 0 if that is unknown.
func (m *Monitor) TotalBytes() int64 { return m.totalBytes.Load() }

// SetSnapshotBytes adds the size of a snapshot to the reserve, so that the next one fits.
func (m *Monitor) SetSnapshotBytes(size int64) { m.snapshotBytes.Store(size) }

// GetReserve returns the free space below which records are rejected.
func (m *Monitor) GetReserve() int64 { return m.getBaseReserve() + m.snapshotBytes.Load() }

func (m *Monitor) getBaseReserve() int64 { return min(reservedBytes, m.TotalBytes()/4) }

// GetAvailableBytes measures how much a snapshot or a copied segment may write now, so that the raft log can still grow.
func (m *Monitor) GetAvailableBytes() int64 {
	free, _, err := GetSpace(m.dir)
	if err != nil {
		return math.MaxInt64
	}
	return int64(free) - m.getBaseReserve()/8
}

func (m *Monitor) measure() {
	free, total, err := GetSpace(m.dir)
	if err != nil {
		return
	}
	freeBytesGauge.Set(float64(free))
	m.freeBytes.Store(int64(free))
	m.totalBytes.Store(int64(total))
	threshold := m.GetReserve()
	// The margin keeps a few freed blocks from admitting records again.
	if m.IsLow() {
		threshold += threshold / 32
	}
	switch isLow := int64(free) < threshold; {
	case m.isLow.Swap(isLow) == isLow:
	case isLow:
		slog.Warn("disk space is low, so records are rejected", "free_bytes", free)
	default:
		slog.Info("disk space is sufficient again", "free_bytes", free)
	}
}
