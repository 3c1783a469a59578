package node

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/raftlog/record"
)

// newFatalHandler returns a function that exits immediately. A graceful shutdown could write or send more invalid data.
func newFatalHandler(dir *datadir.Directory) func(error) {
	var once sync.Once
	return func(err error) {
		once.Do(func() {
			if errors.Is(err, record.ErrCorrupt) {
				dir.MarkCorrupt(err)
			}
			fmt.Fprintln(os.Stderr, "plait:", addRecoveryHint(err, dir.Dir))
			os.Exit(1)
		})
	}
}

// addRecoveryHint appends the procedure that applies to this directory to a corruption or a conflict.
func addRecoveryHint(err error, dir string) error {
	rebuildLine, recoverLine := "\"plait rebuild --data "+quoteShellWord(dir)+"\"", "\"plait recover --accept-loss --data "+quoteShellWord(dir)+"\""
	conflict, isConflict := errors.AsType[*datadir.Conflict](err)
	switch {
	case isConflict && conflict.BlocksStart:
		return fmt.Errorf("%w. To join that cluster, run %s, which keeps this node's records in a subdirectory, and start it again. "+
			"To keep it separate, give it another PLAIT_CLUSTER_SECRET and run %s", err, rebuildLine, recoverLine)
	case isConflict:
		return fmt.Errorf("%w. To join that cluster, run %s, which keeps this node's records in a subdirectory, and start it again. "+
			"To keep it separate, correct --join", err, rebuildLine)
	case !errors.Is(err, record.ErrCorrupt):
		return err
	case datadir.HasPeers(dir):
		return fmt.Errorf("%w. This node will not serve it. To copy valid data from its peers, run %s and start it again", err, rebuildLine)
	case errors.Is(err, datadir.ErrIdentityCorrupt):
		return fmt.Errorf("%w. That file has no records. To write a new one, run %s, which on a cluster of one loses nothing, and start it again", err, recoverLine)
	}
	return fmt.Errorf("%w. This node will not serve it, and has no peers to copy from: restore a backup into a new directory with \"plait restore\"", err)
}
