package rows

import (
	"context"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/plait"
)

// asPlait returns the trial's server, for rows that run only on Plait.
func asPlait(t *load.Trial) *plait.Server {
	return t.Server.(*plait.Server)
}

// checkHistory verifies every record of group 0 through the paginated history API.
func checkHistory(ctx context.Context, t *load.Trial) error {
	server := asPlait(t)
	return t.CheckAllRecords(func(c *load.Checker) error { return server.Admin().ReadHistory(ctx, server.Publication(0), c) })
}

func newHistoryWorkload(records int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		written, err := t.Write(ctx, load.WriteOptions{BatchSize: batchRecords, RecordCount: t.ScaleCount(records)})
		if err != nil {
			return err
		}
		return reportRate(ctx, t, func() (int, error) {
			return written, checkHistory(ctx, t)
		})
	}
}

// newReconnectWorkload connects every stream to one follower, kills it, and measures the time
// until every stream has received the next record.
func newReconnectWorkload(streams int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		server := asPlait(t)
		if _, err := server.LocalCluster(); err != nil {
			return err
		}
		server.PinStreamsToFollower()
		if err := t.StartReaders(ctx, streams); err != nil {
			return err
		}
		singleRecord := load.WriteOptions{BatchSize: 1, RecordCount: 1}
		if _, err := writeAndWait(ctx, t, singleRecord); err != nil {
			return err
		}
		start := time.Now()
		if err := server.KillPinnedFollower(); err != nil {
			return err
		}
		_, err := writeAndWait(ctx, t, singleRecord)
		t.ReportMetric("", toMilliseconds(time.Since(start)))
		return err
	}
}
