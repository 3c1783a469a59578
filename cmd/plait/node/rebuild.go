package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/raftlog/snapshot"
)

type rebuildCommand struct {
	dataFlag
	Force bool `help:"Rebuild even if the other nodes seem to have no quorum."`
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	quarantineDir, err := datadir.Rebuild(c.Data, func(identity datadir.Identity) error { return c.checkQuorum(ctx, identity) })
	if errors.Is(err, datadir.ErrNoPeers) {
		return fmt.Errorf("%w, so nothing was changed: \"plait verify --data %s\" says what to do", err, quoteShellWord(c.Data))
	} else if err == nil {
		fmt.Printf("The old data is in %s: delete it once this node is a voter again.\nStart the node as before, and it copies its peers' data.\n", quarantineDir)
	}
	return err
}

// checkQuorum rejects a rebuild unless the other voters can admit the new node, which needs a majority without this one.
func (c *rebuildCommand) checkQuorum(ctx context.Context, identity datadir.Identity) error {
	if c.Force || identity.Conflict != nil || len(identity.Peers) == 0 {
		return nil
	}
	log, _ := snapshot.SummarizeLog(c.Data) // the log may be corrupt
	voterCount, otherVoterCount := 0, 0
	for _, server := range log.Members.Servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		if voterCount++; string(server.ID) != identity.ID {
			otherVoterCount++
		}
	}
	if voterCount == 0 {
		voterCount, otherVoterCount = len(identity.Peers)+1, len(identity.Peers)
	}
	switch _, stopped := probePeers(ctx, identity.Peers); {
	case 2*otherVoterCount <= voterCount:
		return errors.New("the other voters are no majority without this node, so nothing was changed: stop them, and run \"plait recover\" on one. Then add --force here")
	case 2*(otherVoterCount-len(stopped)) <= voterCount:
		return fmt.Errorf("the cluster has no quorum without this node, so nothing was changed: start the nodes at %s. If they run at other addresses, add --force",
			strings.Join(stopped, ", "))
	}
	return nil
}
