package node

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cmd/plait/client"
	"github.com/plaitlog/plait/raftlog/snapshot"
)

type verifyCommand struct{ dataFlag }

func (c *verifyCommand) Run(ctx context.Context) error {
	dir, err := datadir.OpenExisting(c.Data)
	if err != nil {
		return addRecoveryHint(err, c.Data)
	}
	defer dir.Close()
	summary, err := verifyDirectory(ctx, c.Data)
	if err = cmp.Or(err, dir.CheckCorruptionMarker()); err != nil {
		return addRecoveryHint(err, c.Data)
	}
	if summary.RepairableErr != nil {
		return fmt.Errorf("%w. Nothing is lost: the next start writes that part again from the raft log. Unless there was a power failure, suspect the disk", summary.RepairableErr)
	}
	fmt.Printf("%s is valid: %d records in %d bytes.\n", c.Data, summary.Records, summary.Bytes)
	return nil
}

func verifyDirectory(ctx context.Context, dir string) (snapshot.Summary, error) {
	bar := client.NewProgress("verifying", 0, true)
	defer func() { _ = bar.Clear() }()
	return snapshot.Verify(dir, func(total int64) io.Writer {
		bar.ChangeMax64(total + 1)
		return progressWriter{ctx, bar}
	})
}
