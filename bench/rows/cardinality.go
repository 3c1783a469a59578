package rows

import (
	"context"
	"fmt"
	"time"

	"github.com/plaitlog/plait/bench/load"
)

// buildCardinalityRow measures the operations whose cost depends on the number of slots,
// agents and publications. Each target is half of the rate in the row for baseSize.
func buildCardinalityRow(size, baseSize string, slots, streams int) Row {
	newRateMetric := func(name, title string, count int) Metric {
		metric := newMetric(name+"-"+size, fmt.Sprintf(title, count/1000), PerSecond)
		if baseSize != "" {
			metric.Targets = []Target{newRelativeTarget(0.5, name+"-"+baseSize)}
		}
		return metric
	}
	publications := slots / 10
	return Row{
		Metric: newRateMetric("slots", "Making %d,000 slots", slots),
		ExtraMetrics: []Metric{
			newRateMetric("open", "Opening streams on 15%% of %d,000 slots", slots),
			newRateMetric("writes", "Batch writes beside them, over %d,000 publications", publications),
			newRateMetric("list-slots", "Listing %d,000 slots with their lag", slots),
			newRateMetric("list-agents", "Listing %d,000 agents", slots),
			newRateMetric("list-pubs", "Listing %d,000 publications", publications),
		},
		Params: load.Params{AgentCount: slots, GroupCount: publications}, WriterCount: batchWriters, Run: newCardinalityWorkload(size, slots, streams),
	}
}

func newCardinalityWorkload(size string, slots, streams int) load.Workload {
	return func(ctx context.Context, t *load.Trial) error {
		server := asPlait(t)
		if _, err := server.LocalCluster(); err != nil {
			return err
		}
		var readers []*load.Reader
		err := reportRate(ctx, t, func() (_ int, err error) {
			readers, err = t.Subscribe(ctx, slots)
			return len(readers), err
		})
		if err != nil {
			return err
		}
		newListStep := func(path string, expected int) func() (int, error) {
			return func() (int, error) {
				actual, err := server.Admin().CountItems(ctx, path)
				if err == nil && actual != expected {
					err = fmt.Errorf("%s returned %d items, expected %d", path, actual, expected)
				}
				return actual, err
			}
		}
		steps := []struct {
			name string
			run  func() (int, error)
		}{
			{"open", func() (int, error) { return streams, t.OpenReaders(ctx, readers[:streams]) }},
			// The record count is large enough to write to every agent.
			{"writes", func() (int, error) {
				return writeAndWait(ctx, t, load.WriteOptions{BatchSize: batchRecords, RecordCount: max(t.ScaleCount(200_000), 2*t.Params.AgentCount)})
			}},
			{"list-slots", newListStep("/v1/slots", len(readers))},
			{"list-agents", newListStep("/v1/agents", t.Params.AgentCount)},
			{"list-pubs", newListStep("/v1/publications", t.Params.GroupCount)},
		}
		for _, step := range steps {
			start := time.Now()
			count, err := step.run()
			if err != nil {
				return fmt.Errorf("%s: %w", step.name, err)
			}
			t.ReportMetric(step.name+"-"+size, float64(count)/time.Since(start).Seconds())
		}
		return nil
	}
}
