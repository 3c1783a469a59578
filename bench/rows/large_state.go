package rows

import (
	"context"
	"errors"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

func buildLargeStateRow() Row {
	return Row{
		Metric: newMetric("state-p99", "Write p99 during snapshots of 500,000 agents and a million idempotency keys", Milliseconds),
		ExtraMetrics: []Metric{
			newMetric("state-max", "The slowest of those writes", Milliseconds, Target{Factor: 500}),
			newMetric("state-restart", "Restart of a follower with that state, until ready", Milliseconds, Target{Factor: 3000}),
			newMetric("state-heap", "Largest heap of any node after a restart", Bytes),
		},
		Params: load.Params{AgentCount: 500_000, Idempotent: true}, WriterCount: 32, Run: measureLargeState,
	}
}

// measureLargeState takes backups, each of which captures and encodes the state as a snapshot does, on the leader.
func measureLargeState(ctx context.Context, t *load.Trial) error {
	server := asPlait(t)
	cluster, err := server.LocalCluster()
	if err != nil {
		return err
	}
	if _, err := t.Write(ctx, load.WriteOptions{BatchSize: 500, RecordCount: t.ScaleCount(1_000_000)}); err != nil {
		return err
	}
	follower, err := cluster.WaitForFollower(ctx)
	if err == nil {
		err = follower.Stop()
	}
	start := time.Now()
	if err = errors.Join(err, cluster.Start(ctx)); err != nil {
		return err
	}
	t.ReportMetric("state-restart", toMilliseconds(time.Since(start)))
	if err := errors.Join(server.Restart(ctx, func(*localcluster.Node) error { return nil }), t.ConnectWriters(ctx)); err != nil {
		return err
	}
	heap, err := server.Admin().ReadHeapBytes(ctx)
	if t.ReportMetric("state-heap", heap); err != nil {
		return err
	}
	return runWithSampling(time.Millisecond, func() error { return server.Admin().BeginBackup(ctx) }, func() error {
		latencies, err := measureScheduledWrites(ctx, t)
		if err == nil {
			t.ReportMetric("", load.QuantileMS(latencies, 0.99))
			t.ReportMetric("state-max", load.QuantileMS(latencies, 1))
		}
		return err
	})
}
