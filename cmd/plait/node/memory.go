package node

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
)

const (
	liveHeapMetric = "/gc/heap/live:bytes"
	memoryInterval = 500 * time.Millisecond
	// minHeadroomBytes is the minimum garbage that may accumulate between collections.
	minHeadroomBytes = 48 << 20
	// A node that allocates under idleAllocationBytes in an interval is idle. It then releases memory to the
	// operating system, if it has allocated minReleaseBytes since the last release.
	idleAllocationBytes = 256 << 10
	minReleaseBytes     = 16 << 20
)

// tuneMemory prevents a busy node with a small heap from collecting many times a
// second, and releases that headroom once the node is idle. Setting GOGC disables it.
func tuneMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	tuneAfterEachCollection(ctx, 0)
	for previousTotal, totalAtRelease := uint64(0), uint64(0); async.Sleep(ctx, memoryInterval); {
		total := readRuntimeMetric("/gc/heap/allocs:bytes")
		if total-previousTotal < idleAllocationBytes && total-totalAtRelease > max(minReleaseBytes, readRuntimeMetric(liveHeapMetric)/2) {
			totalAtRelease = total
			debug.FreeOSMemory()
		}
		previousTotal = total
	}
}

// tuneAfterEachCollection does not use a timer, since a percentage chosen for a small heap would multiply one that has just grown.
func tuneAfterEachCollection(ctx context.Context, previousPercent int) {
	// Each change stops the world, so the percentage moves in steps.
	percent := int(max(100, 100*minHeadroomBytes/max(readRuntimeMetric(liveHeapMetric), 8<<20))) / 50 * 50
	if percent != previousPercent {
		debug.SetGCPercent(percent)
	}
	if ctx.Err() == nil {
		runtime.AddCleanup(new(*byte), func(percent int) { tuneAfterEachCollection(ctx, percent) }, percent)
	}
}

func readRuntimeMetric(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
