package rows

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/plaitlog/plait/bench/load"
)

const fewKeys, manyKeys = 10_000, 10_000_000

func buildKeyRows() []Row {
	newBatchRow := func(name, title string, keyCount int, targets ...Target) Row {
		return Row{
			Metric: newMetric(name, "Batch writes to one agent, "+title, PerSecond, targets...),
			Params: load.Params{AgentCount: 1, KeyCount: keyCount}, WriterCount: batchWriters, Run: newWriteRateWorkload(batchRecords, 0),
		}
	}
	return []Row{
		newBatchRow("unkeyed", "without keys", 0),
		newBatchRow("keyed-10k", "over 10,000 keys", fewKeys, newRelativeTarget(0.85, "unkeyed")),
		newBatchRow("keyed-10m", "each with a new key", manyKeys, newRelativeTarget(0.85, "unkeyed")),
		{
			Metric: newMetric("load-state", "Loading the state of 10,000 keys from 2 million records", Milliseconds, newPeerTarget(0.5, NATSLazy)),
			Peers:  []string{NATSLazy}, Params: load.Params{AgentCount: 1, KeyCount: fewKeys}, WriterCount: batchWriters,
			Run: func(ctx context.Context, t *load.Trial) error {
				if _, err := t.Write(ctx, load.WriteOptions{BatchSize: 1000, RecordCount: max(t.ScaleCount(2_000_000), 2*fewKeys)}); err != nil {
					return err
				}
				return reportStateLoad(ctx, t, "")
			},
		},
		buildKeyReadRow("10k", "10,000", fewKeys), buildKeyReadRow("10m", "10 million", manyKeys),
	}
}

func buildKeyReadRow(size, title string, keyCount int) Row {
	state := newMetric("state-"+size, "Loading their state, the first time", Milliseconds)
	if keyCount == fewKeys {
		state.Targets = []Target{newRelativeTarget(0.02, "replay-"+size)}
	}
	return Row{
		Metric: newMetric("newest-"+size, "A key's newest record among 20 million, over "+title+" keys, p50", Milliseconds,
			newRelativeTarget(2, "by-id-"+size), newRelativeTarget(2, "newest-2m-"+size)),
		ExtraMetrics: []Metric{
			newMetric("newest-2m-"+size, "The same among the first 2 million", Milliseconds), newMetric("by-id-"+size, "Those records by id", Milliseconds),
			state, newMetric("replay-"+size, "Reading all 20 million", Milliseconds), newMetric("heap-"+size, "Largest heap of any node, throughout", Bytes, Target{Factor: 300e6}),
		},
		Params: load.Params{AgentCount: 1, KeyCount: keyCount}, WriterCount: batchWriters,
		Run: func(ctx context.Context, t *load.Trial) error {
			a := new(agedWorkload)
			err := a.withHeapSampling(func(ctx context.Context, t *load.Trial) error { return measureKeyReads(ctx, t, size) })(ctx, t)
			t.ReportMetric("heap-"+size, a.maxHeapBytes)
			return err
		},
	}
}

func measureKeyReads(ctx context.Context, t *load.Trial, size string) error {
	storedCount := 0
	for _, stage := range []struct {
		recordCount int
		metric      string
	}{{2_000_000, "newest-2m-" + size}, {18_000_000, ""}} {
		written, err := t.Write(ctx, load.WriteOptions{BatchSize: 1000, RecordCount: max(t.ScaleCount(stage.recordCount)/8000, 1) * 8000})
		if storedCount += written; err != nil {
			return err
		}
		byKey, byID := make([]time.Duration, 2000), make([]time.Duration, 2000)
		for i := range byKey {
			if byKey[i], byID[i], err = asPlait(t).TimeKeyReads(ctx, 1+rand.IntN(min(storedCount, t.Params.KeyCount))); err != nil {
				return err
			}
		}
		t.ReportMetric(stage.metric, load.QuantileMS(byKey, 0.5))
		t.ReportMetric("by-id-"+size, load.QuantileMS(byID, 0.5))
	}
	t.Params.KeyCount = min(storedCount, t.Params.KeyCount)
	if err := t.RunObserved(ctx, func() error { return reportStateLoad(ctx, t, "state-"+size) }); err != nil {
		return err
	}
	return reportReadTime(t, "replay-"+size, storedCount, func(handle func([]byte)) error { return asPlait(t).ReadToHead(ctx, false, handle) })
}

func reportStateLoad(ctx context.Context, t *load.Trial, metric string) error {
	loader, ok := t.Server.(load.StateLoader)
	if !ok {
		return load.ErrUnsupported
	}
	// Wait for background work that the writes triggered.
	if err := load.Sleep(ctx, t.ScaleDuration(time.Second)); err != nil {
		return err
	}
	return reportReadTime(t, metric, t.Params.KeyCount, func(handle func([]byte)) error { return loader.LoadState(ctx, handle) })
}

func reportReadTime(t *load.Trial, metric string, expectedCount int, read func(handle func([]byte)) error) error {
	count, start := 0, time.Now()
	if err := read(func([]byte) { count++ }); err != nil {
		return err
	}
	if t.ReportMetric(metric, toMilliseconds(time.Since(start))); count != expectedCount {
		return fmt.Errorf("read %d records, expected %d", count, expectedCount)
	}
	return nil
}
