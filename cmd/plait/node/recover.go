package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/snapshot"
)

type recoverCommand struct {
	dataFlag
	AcceptLoss bool `help:"Accept the loss of writes that only the lost nodes had."`
	Force      bool `help:"Recover even if its former peers seem to be running."`
}

func (c *recoverCommand) Run(ctx context.Context) error {
	err := datadir.Recover(c.Data, func(identity datadir.Identity) error {
		if _, err := verifyDirectory(ctx, c.Data); err != nil {
			return err
		}
		log, err := snapshot.SummarizeLog(c.Data)
		switch {
		case err != nil:
			return err
		case log.LastIndex == 0:
			return errors.New("this node has not had a cluster's data yet: recover from another node, or restore a backup")
		case !c.AcceptLoss:
			return fmt.Errorf("this permanently separates the node from its cluster, and loses any write that only the other nodes had. "+
				"Its log ends at term %d, index %d: on the survivor with the highest term, and then index, add --accept-loss", log.LastTerm, log.LastIndex)
		case c.Force:
			return nil
		}
		if running, _ := probePeers(ctx, identity.Peers); len(running) > 0 {
			return fmt.Errorf("the nodes at %s are running, so nothing was changed: start this node to give them a quorum, or stop them first. "+
				"If those addresses belong to other programs now, add --force", strings.Join(running, ", "))
		}
		return nil
	})
	if errors.Is(err, record.ErrCorrupt) {
		return fmt.Errorf("%w: recover from another node, or restore a backup", err)
	} else if err == nil {
		fmt.Println("Start the node as before: it is now a cluster of one. Other nodes join it with empty data directories.")
	}
	return err
}
