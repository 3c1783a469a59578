package node

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cmd/plait/client"
	"github.com/plaitlog/plait/raftlog/snapshot"
	"github.com/plaitlog/plait/raftlog/state"
)

type restoreCommand struct {
	File string `arg:"" help:"A file from plait backup, or - for standard input."`
	dataFlag
}

func (c *restoreCommand) Run(ctx context.Context) (err error) {
	input := os.Stdin
	if c.File != "-" {
		if input, err = os.Open(c.File); err != nil {
			return err
		}
		defer input.Close()
	}
	stat, err := input.Stat()
	if err != nil {
		return err
	}
	bar := client.NewProgress("restoring", stat.Size(), true)
	// The pipe lets Ctrl-C abort a restore whose input has stalled, so that it still cleans up its directory.
	backup, pipeWriter := io.Pipe()
	defer backup.Close()
	context.AfterFunc(ctx, func() { pipeWriter.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.CopyBuffer(pipeWriter, io.TeeReader(input, progressWriter{ctx, bar}), make([]byte, 1<<20))
		pipeWriter.CloseWithError(err)
	}()
	summary, err := datadir.Restore(backup, c.Data)
	_ = bar.Clear()
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.File, err)
	}
	printRestoreSummary(summary, c.Data)
	return nil
}

func printRestoreSummary(summary snapshot.Summary, dataDir string) {
	fmt.Printf("Restored %d records in %d bytes, %d publications, %d slots and %d keys.\n", summary.Records, summary.Bytes, summary.Publications, summary.Slots, len(summary.Keys))
	if len(summary.Keys) > 0 {
		fmt.Println("These keys work again, even if they were revoked after the backup:")
	}
	slices.SortFunc(summary.Keys, func(a, b *state.Key) int { return cmp.Compare(a.ID, b.ID) })
	for _, k := range summary.Keys {
		role := ""
		if k.Admin {
			role = "  admin"
		}
		fmt.Printf("  %s  %q%s\n", state.KeyPrefix.Format(k.ID), k.Name, role)
	}
	fmt.Printf("Start the new cluster with \"plait serve --data %s\". It has a new root key, and other nodes join it with empty data directories.\n", quoteShellWord(dataDir))
}
