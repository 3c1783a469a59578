package rows

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/bench/load"
)

const (
	warmUpDuration  = 500 * time.Millisecond
	measureDuration = 3 * time.Second
)

// warmUp writes for warmUpDuration, so that connections, actors and files exist before
// measurement.
func warmUp(ctx context.Context, t *load.Trial, options load.WriteOptions) error {
	options.Duration = t.ScaleDuration(warmUpDuration)
	_, err := writeAndWait(ctx, t, options)
	return err
}

// writeAndWait writes, and waits until the open readers have received every record.
func writeAndWait(ctx context.Context, t *load.Trial, options load.WriteOptions) (int, error) {
	written, err := t.Write(ctx, options)
	if err != nil {
		return 0, err
	}
	return written, t.WaitForReaders(ctx)
}

// reportRate reports the rate of f as the row's primary metric.
func reportRate(ctx context.Context, t *load.Trial, f func() (int, error)) error {
	rate, err := t.MeasureRate(ctx, f)
	t.ReportMetric("", rate)
	return err
}

func toMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// newFanOutWorkload measures deliveries per second, from the first write until the last reader
// has received the last record.
func newFanOutWorkload(readers, records, batchSize int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		records := t.ScaleCount(records)
		if err := t.StartReaders(ctx, readers); err != nil {
			return err
		}
		if _, err := writeAndWait(ctx, t, load.WriteOptions{BatchSize: batchSize, RecordCount: max(records/20, 1)}); err != nil {
			return err
		}
		return reportRate(ctx, t, func() (int, error) {
			written, err := writeAndWait(ctx, t, load.WriteOptions{BatchSize: batchSize, RecordCount: records})
			return written * readers, err
		})
	}
}

// newBackfillWorkload measures the log records per second that a reader of group 0 scans, from
// connecting until it has received its last record.
func newBackfillWorkload(records int, prepare load.Workload) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		readers, err := t.Subscribe(ctx, 1)
		if err != nil {
			return err
		}
		written, err := t.Write(ctx, load.WriteOptions{BatchSize: batchRecords, RecordCount: t.ScaleCount(records)})
		if err != nil {
			return err
		}
		if prepare != nil {
			if err := prepare(ctx, t); err != nil {
				return err
			}
		}
		// Wait for background work that the writes triggered.
		if err := load.Sleep(ctx, t.ScaleDuration(time.Second)); err != nil {
			return err
		}
		return reportRate(ctx, t, func() (int, error) {
			if err := t.OpenReaders(ctx, readers); err != nil {
				return 0, err
			}
			return written, t.WaitForReaders(ctx)
		})
	}
}

// newWriteRateWorkload measures acknowledged records per second. With live readers, the
// measurement lasts until they have received every record; otherwise a reader verifies the
// records afterwards.
func newWriteRateWorkload(batchSize, readers int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		if readers > 0 {
			if err := t.StartReaders(ctx, readers); err != nil {
				return err
			}
		}
		if err := warmUp(ctx, t, load.WriteOptions{BatchSize: batchSize}); err != nil {
			return err
		}
		err := reportRate(ctx, t, func() (int, error) {
			return writeAndWait(ctx, t, load.WriteOptions{BatchSize: batchSize, Duration: t.ScaleDuration(measureDuration)})
		})
		if err != nil || readers > 0 {
			return err
		}
		return t.ReadFromStart(ctx)
	}
}

func measureNodeAppends(ctx context.Context, t *load.Trial) error {
	rate, err := t.WriteFromNode(ctx, t.ScaleCount(50_000))
	if err != nil {
		return err
	}
	t.ReportMetric("", rate)
	return t.ReadFromStart(ctx)
}

func measureWriteLatency(ctx context.Context, t *load.Trial) error {
	if err := warmUp(ctx, t, load.WriteOptions{BatchSize: 1}); err != nil {
		return err
	}
	var latencies []time.Duration
	onAck := func(_ int, start time.Time) { latencies = append(latencies, time.Since(start)) }
	_, err := t.MeasureRate(ctx, func() (int, error) {
		return t.Write(ctx, load.WriteOptions{BatchSize: 1, Duration: t.ScaleDuration(2 * time.Second), OnAck: onAck})
	})
	if err != nil {
		return err
	}
	t.ReportMetric("", load.QuantileMS(latencies, 0.5))
	return t.ReadFromStart(ctx)
}

func newDeliveryLatencyWorkload(readers int) load.Workload {
	const interval = 10 * time.Millisecond
	return func(ctx context.Context, t *load.Trial) error {
		if err := t.StartReaders(ctx, readers); err != nil {
			return err
		}
		if _, err := t.MeasureLatencies(ctx, t.ScaleCount(100), interval); err != nil {
			return err
		}
		var latencies []time.Duration
		_, err := t.MeasureRate(ctx, func() (_ int, err error) {
			latencies, err = t.MeasureLatencies(ctx, t.ScaleCount(500), interval)
			return len(latencies), err
		})
		if err == nil {
			t.ReportMetric("", load.QuantileMS(latencies, 0.99))
		}
		return err
	}
}

// newIdleMemoryWorkload measures the growth of resident memory per stream. It includes the
// slots, and one record that verifies that each stream is connected.
func newIdleMemoryWorkload(readers int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		readSettledMemory := func() (int, error) {
			if _, err := writeAndWait(ctx, t, load.WriteOptions{BatchSize: 1, RecordCount: 1}); err != nil {
				return 0, err
			}
			if err := load.Sleep(ctx, t.ScaleDuration(2*time.Second)); err != nil {
				return 0, err
			}
			return t.ReadResidentBytes()
		}
		before, err := readSettledMemory()
		if err != nil {
			return err
		}
		return t.RunObserved(ctx, func() error {
			if err := t.StartReaders(ctx, readers); err != nil {
				return err
			}
			after, err := readSettledMemory()
			t.ReportMetric("", float64(after-before)/float64(readers))
			return err
		})
	}
}

// measureFailover measures the longest time that any writer waited for an acknowledgement, and
// then reads every record from the surviving nodes.
func measureFailover(ctx context.Context, t *load.Trial) error {
	server, ok := t.Server.(load.Replicated)
	if !ok {
		return load.ErrUnsupported
	}
	// A writer has recovered after this many writes, which cover every agent.
	const recoveryWriteCount = 200
	var killed, stop atomic.Bool
	var recovered atomic.Int64
	writers := t.WriterCount()
	gaps, writesSinceKill := make([]time.Duration, writers), make([]int, writers)
	onAck := func(writer int, start time.Time) {
		if !killed.Load() {
			return
		}
		gaps[writer] = max(gaps[writer], time.Since(start))
		if writesSinceKill[writer]++; writesSinceKill[writer] == recoveryWriteCount && recovered.Add(1) == int64(writers) {
			stop.Store(true)
		}
	}
	killErr := make(chan error, 1)
	go func() {
		err := load.Sleep(ctx, t.ScaleDuration(time.Second))
		if err == nil {
			err = server.KillLeader(ctx)
		}
		killed.Store(true)
		killErr <- err
	}()
	_, err := t.Write(ctx, load.WriteOptions{BatchSize: 1, Stop: &stop, OnAck: onAck})
	if err := errors.Join(err, <-killErr); err != nil {
		return err
	}
	t.ReportMetric("", toMilliseconds(slices.Max(gaps)))
	return t.ReadFromStart(ctx)
}

// measureStaggeredBackfill subscribes the readers 2,000 records apart, then opens them all
// while writing 10,000 records per second.
func measureStaggeredBackfill(ctx context.Context, t *load.Trial) error {
	var readers []*load.Reader
	for range 100 {
		next, err := t.Subscribe(ctx, 1)
		if err != nil {
			return err
		}
		readers = append(readers, next...)
		if _, err := t.Write(ctx, load.WriteOptions{BatchSize: batchRecords, RecordCount: 2000}); err != nil {
			return err
		}
	}
	return reportRate(ctx, t, func() (int, error) {
		before := load.CountReceived(readers)
		if err := t.OpenReaders(ctx, readers); err != nil {
			return 0, err
		}
		_, err := writeAndWait(ctx, t, load.WriteOptions{BatchSize: batchRecords, Interval: 10 * time.Millisecond, Duration: t.ScaleDuration(time.Second)})
		return load.CountReceived(readers) - before, err
	})
}
