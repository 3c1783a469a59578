package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"
)

// runTail discards its output, as the SDKs' handlers do.
func (r *round) runTail(ctx context.Context) (time.Duration, int, error) {
	elapsed, err := r.runTailWithOutput(ctx, nil)
	if err != nil {
		return 0, 0, err
	}
	slot, err := r.client.Slot(ctx, publication, r.name)
	return elapsed, len(r.payloads) - int(slot.LagRecords), err
}

func (r *round) runTailWithOutput(ctx context.Context, out io.Writer) (time.Duration, error) {
	return r.runCommand(ctx, out, r.binary, "tail", publication, "--slot", r.name, "--no-follow")
}

func (r *round) runTailToFile(ctx context.Context) (time.Duration, int, error) {
	out, err := os.Create(filepath.Join(r.dir, "tail.jsonl"))
	if err != nil {
		return 0, 0, err
	}
	defer os.Remove(out.Name())
	defer out.Close()
	elapsed, err := r.runTailWithOutput(ctx, out)
	if err != nil {
		return 0, 0, err
	}
	text, err := os.ReadFile(out.Name())
	return elapsed, bytes.Count(text, []byte("\n")), err
}
