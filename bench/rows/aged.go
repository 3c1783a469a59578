package rows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// steadyWrites writes 50,000 records per second.
var steadyWrites = load.WriteOptions{BatchSize: batchRecords, Interval: 2 * time.Millisecond}

// newAgedClusterWorkload fills one cluster, which takes minutes and about 25 GB of disk, and
// measures the costs that must be independent of the stored size.
func newAgedClusterWorkload(records int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		cluster, err := asPlait(t).LocalCluster()
		if err != nil {
			return err
		}
		fill := func(ctx context.Context, t *load.Trial) error {
			return reportRate(ctx, t, func() (int, error) {
				return t.Write(ctx, load.WriteOptions{BatchSize: 1000, RecordCount: t.ScaleCount(records)})
			})
		}
		a := &agedWorkload{cluster: cluster}
		steps := []load.Workload{
			a.withHeapSampling(fill), a.measureRestart, a.withHeapSampling(a.measureCatchUp),
			a.limitRetainedBytes, a.withHeapSampling(a.measureMaintenanceLatency),
		}
		for _, step := range steps {
			if err := step(ctx, t); err != nil {
				return err
			}
		}
		t.ReportMetric("heap", a.maxHeapBytes)
		return nil
	}
}

type agedWorkload struct {
	cluster      *localcluster.Cluster
	maxHeapBytes float64
}

func (a *agedWorkload) withHeapSampling(step load.Workload) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		sample := func() error {
			heap, err := asPlait(t).Admin().ReadHeapBytes(ctx)
			a.maxHeapBytes = max(a.maxHeapBytes, heap)
			return err
		}
		return runWithSampling(500*time.Millisecond, sample, func() error { return step(ctx, t) })
	}
}

// runWithSampling calls sample at the start of f and at intervals until f returns.
func runWithSampling(interval time.Duration, sample, f func() error) error {
	stop, sampled := make(chan struct{}), make(chan error)
	go func() {
		for {
			if err := sample(); err != nil {
				sampled <- err
				return
			}
			select {
			case <-stop:
				sampled <- nil
				return
			case <-time.After(interval):
			}
		}
	}()
	err := f()
	close(stop)
	return errors.Join(err, <-sampled)
}

// measureRestart kills a follower, since crash recovery is slower than a clean restart, times
// its startup, and then reads every record through it.
func (a *agedWorkload) measureRestart(ctx context.Context, t *load.Trial) error {
	follower, err := a.cluster.WaitForFollower(ctx)
	if err != nil {
		return err
	}
	if err := follower.Kill(); err != nil {
		return err
	}
	start := time.Now()
	if err := a.cluster.Start(ctx); err != nil {
		return err
	}
	t.ReportMetric("restart", toMilliseconds(time.Since(start)))
	if err := checkHistory(ctx, t); err != nil {
		return err
	}
	return t.ConnectWriters(ctx)
}

// measureCatchUp reports a new node's stored bytes divided by its time to readiness.
func (a *agedWorkload) measureCatchUp(ctx context.Context, t *load.Trial) error {
	var stop atomic.Bool
	options := steadyWrites
	options.Stop = &stop
	written := make(chan error)
	go func() {
		_, err := t.Write(ctx, options)
		written <- err
	}()
	start := time.Now()
	node, err := a.cluster.Add("--non-voter")
	if err == nil {
		err = node.WaitReady(ctx)
	}
	elapsed := time.Since(start)
	stop.Store(true)
	if err := errors.Join(err, <-written); err != nil {
		return err
	}
	stored, err := asPlait(t).Admin().ReadStoredBytes(ctx)
	if err != nil {
		return err
	}
	t.ReportMetric("catch-up", float64(stored)/elapsed.Seconds())
	// Remove the node, so that the next step runs three nodes on these cores like every other row.
	a.cluster.Nodes = a.cluster.Nodes[:len(a.cluster.Nodes)-1]
	return errors.Join(node.Stop(), asPlait(t).Admin().RemoveMember(ctx, node.Name))
}

// limitRetainedBytes restarts the nodes with --retain-bytes set to their stored size, so that
// later writes trigger trimming.
func (a *agedWorkload) limitRetainedBytes(ctx context.Context, t *load.Trial) error {
	stored, err := asPlait(t).Admin().ReadStoredBytes(ctx)
	if err != nil {
		return err
	}
	err = asPlait(t).Restart(ctx, func(n *localcluster.Node) error {
		n.Args = append(n.Args, "--retain-bytes", strconv.FormatInt(stored, 10))
		return nil
	})
	if err != nil {
		return err
	}
	return t.ConnectWriters(ctx)
}

// measureMaintenanceLatency reports the p99 write latency during and between snapshots and
// trims. Both end by replacing or removing files, so a write counts as concurrent with one if
// any node did that up to 1 s after or 250 ms before the write's scheduled time.
func (a *agedWorkload) measureMaintenanceLatency(ctx context.Context, t *load.Trial) error {
	const before, after = time.Second, 250 * time.Millisecond
	type write struct {
		scheduled time.Time
		latency   time.Duration
	}
	writes := make([][]write, t.WriterCount())
	options := steadyWrites
	options.Duration = 30 * time.Second // several snapshots, at any scale
	options.OnAck = func(w int, scheduled time.Time) {
		writes[w] = append(writes[w], write{scheduled, time.Since(scheduled)})
	}

	var events []time.Time
	listings := make([]fileListing, len(a.cluster.Nodes))
	detectFileChanges := func() error {
		for i, n := range a.cluster.Nodes {
			current := listFiles(n.Dir)
			if current.isMissingAnyOf(listings[i]) {
				events = append(events, time.Now())
			}
			listings[i] = current
		}
		return nil
	}
	err := runWithSampling(100*time.Millisecond, detectFileChanges, func() error {
		_, err := t.Write(ctx, options)
		return err
	})
	if err != nil {
		return err
	}
	var baselineLatencies, maintenanceLatencies []time.Duration
	for _, w := range slices.Concat(writes...) {
		if slices.ContainsFunc(events, func(e time.Time) bool { return w.scheduled.After(e.Add(-before)) && w.scheduled.Before(e.Add(after)) }) {
			maintenanceLatencies = append(maintenanceLatencies, w.latency)
		} else {
			baselineLatencies = append(baselineLatencies, w.latency)
		}
	}
	if len(baselineLatencies) == 0 || len(maintenanceLatencies) == 0 {
		return fmt.Errorf("%d writes during snapshots or trims and %d between them; both counts must be positive", len(maintenanceLatencies), len(baselineLatencies))
	}
	t.ReportMetric("p99-quiet", load.QuantileMS(baselineLatencies, 0.99))
	t.ReportMetric("p99-upkeep", load.QuantileMS(maintenanceLatencies, 0.99))
	return nil
}
