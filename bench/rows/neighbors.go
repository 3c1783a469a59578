package rows

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/cmd/e2e/neighbor"
)

func buildNeighborRows() (rows []Row) {
	for _, c := range neighbor.Cases {
		rows = append(rows, Row{
			Metric:       newMetric("beside-"+c.Name, "Write p99 beside "+c.Title, Milliseconds, newRelativeTarget(3, "quiet-"+c.Name)),
			ExtraMetrics: []Metric{newMetric("quiet-"+c.Name, "The same before they begin", Milliseconds)},
			Params:       load.Params{OpenFiles: c.OpenFiles}, WriterCount: 96, Run: newNeighborWorkload(c),
		})
	}
	return rows
}

// newNeighborWorkload measures writes through every node, first alone and then while one key repeats the case on a follower.
func newNeighborWorkload(c neighbor.Case) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		if _, err := asPlait(t).LocalCluster(); err != nil {
			return err
		}
		addr, token := asPlait(t).GetFirstNode()
		runRound, err := c.Prepare(ctx, neighbor.Client{Addr: addr, Token: token})
		if err != nil {
			return err
		}
		// The disk may still be busy with the files of Prepare or of the previous trial, which would raise the quiet figure.
		if err := errors.Join(exec.CommandContext(ctx, "sync").Run(), load.Sleep(ctx, t.ScaleDuration(time.Second))); err != nil {
			return err
		}
		if err := warmUp(ctx, t, load.WriteOptions{BatchSize: 1}); err != nil {
			return err
		}
		if err := reportWriteP99(ctx, t, "quiet-"+c.Name); err != nil {
			return err
		}
		roundCtx, stop := context.WithCancel(ctx)
		result := make(chan error)
		go func() {
			var err error
			for err == nil && roundCtx.Err() == nil {
				err = runRound(roundCtx)
			}
			if roundCtx.Err() != nil {
				err = nil
			}
			result <- err
		}()
		err = t.RunObserved(ctx, func() error { return reportWriteP99(ctx, t, "") })
		stop()
		return errors.Join(err, <-result, t.ReadFromStart(ctx))
	}
}

func reportWriteP99(ctx context.Context, t *load.Trial, metric string) error {
	latencies, err := measureScheduledWrites(ctx, t)
	if err == nil {
		t.ReportMetric(metric, load.QuantileMS(latencies, 0.99))
	}
	return err
}

// measureScheduledWrites writes 500 records per second, and returns the time from when each was due until its receipt.
func measureScheduledWrites(ctx context.Context, t *load.Trial) ([]time.Duration, error) {
	latencies := make([][]time.Duration, t.WriterCount())
	_, err := t.Write(ctx, load.WriteOptions{
		BatchSize: 1, Interval: 2 * time.Millisecond, Duration: t.ScaleDuration(measureDuration),
		OnAck: func(writer int, start time.Time) { latencies[writer] = append(latencies[writer], time.Since(start)) },
	})
	return slices.Concat(latencies...), err
}
