package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/sdk/plait"
)

// buildCatalogRows returns the rows for a cluster with n agents of one record each, n slots
// that lag by that record, and n/10 publications.
func buildCatalogRows(n int) []row {
	return []row{
		{"Go SDK lists agents", "", n, func(r *round, ctx context.Context) (time.Duration, int, error) {
			return countItems(r.client.Agents(ctx))
		}},
		{"Go SDK lists slots", "", n, func(r *round, ctx context.Context) (time.Duration, int, error) {
			return countItems(r.client.Slots(ctx, ""))
		}},
		{"TypeScript SDK lists agents", "Go SDK lists agents", n, newNodeJob("agents")},
		{"TypeScript SDK lists slots", "Go SDK lists slots", n, newNodeJob("slots")},
		{"plait pub list", "", n / 10, newTableCommandJob("pub", "list")},
		{"plait slot list", "Go SDK lists slots", n, newTableCommandJob("slot", "list")},
		{"plait slot list --json", "Go SDK lists slots", n, (*round).listSlotsAsJSON},
		{"plait slot show", "", 1, newTableCommandJob("slot", "show", "p0", "s0")},
		{"Go SDK opens subscriptions", "", n / 100, newGoJob("subscribe", fmt.Sprint(n/100))},
		{"TypeScript SDK opens subscriptions", "Go SDK opens subscriptions", n / 100, newNodeJob("subscribe", fmt.Sprint(n/100))},
	}
}

func (r *round) fillCatalog(ctx context.Context, n int) error {
	entries := make([]plait.Entry, n)
	for i := range entries {
		entries[i] = plait.Entry{Agent: fmt.Sprint("a", i), Payload: map[string]int{"order": i + 1}}
	}
	for batch := range slices.Chunk(entries, 5000) {
		if _, err := r.client.AppendBatch(ctx, batch); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for i := range n / 10 {
		group.Go(func() error {
			p, err := r.client.CreatePublication(ctx, plait.PublicationSpec{Name: fmt.Sprint("p", i), Agents: []string{entries[i].Agent}})
			for slot := 0; slot < 10 && err == nil; slot++ {
				_, err = r.client.CreateSlot(ctx, p.ID, plait.SlotSpec{Name: fmt.Sprint("s", slot)})
			}
			return err
		})
	}
	return group.Wait()
}

func countItems[T any](all iter.Seq2[T, error]) (elapsed time.Duration, itemCount int, err error) {
	start := time.Now()
	for _, err := range all {
		if err != nil {
			return 0, 0, err
		}
		itemCount++
	}
	return time.Since(start), itemCount, nil
}

func newTableCommandJob(args ...string) job {
	return func(r *round, ctx context.Context) (time.Duration, int, error) {
		var out bytes.Buffer
		elapsed, err := r.runCommand(ctx, &out, r.binary, args...)
		return elapsed, bytes.Count(out.Bytes(), []byte("\n")) - 1, err
	}
}

func (r *round) listSlotsAsJSON(ctx context.Context) (time.Duration, int, error) {
	var out bytes.Buffer
	var slots []struct{}
	elapsed, err := r.runCommand(ctx, &out, r.binary, "slot", "list", "--json")
	err = errors.Join(err, json.Unmarshal(out.Bytes(), &slots))
	return elapsed, len(slots), err
}
