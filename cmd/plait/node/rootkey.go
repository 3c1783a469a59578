package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/raftlog"
	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/state"
)

// rootKeyManager replicates the hash of the cluster's root key.
type rootKeyManager struct {
	log      *raftlog.Log
	nodeName string
	// envKey is PLAIT_ROOT_KEY. If it is empty, the first leader generates a key and stores it at path.
	envKey, path string
}

// run makes the leader replicate the hash of envKey until ctx ends. Without an envKey, it returns once the cluster has a root key.
func (m *rootKeyManager) run(ctx context.Context) (err error) {
	pollUntil(ctx, func() (isDone bool) {
		isDone, err = m.reconcile(ctx)
		return isDone || err != nil
	})
	return err
}

func (m *rootKeyManager) reconcile(ctx context.Context) (isDone bool, err error) {
	if !m.log.Node.IsLeader() || !m.log.Health.IsReady() {
		return false, nil
	}
	op := &state.SetRoot{Hash: state.HashToken(m.envKey)}
	switch hash := m.log.Replica.GetMetadata().RootHash; {
	case m.envKey != "" && hash == op.Hash:
		return false, nil
	case m.envKey == "" && hash != state.Hash{}:
		return true, nil
	case m.envKey == "":
		token, err := loadOrCreateToken(m.path, auth.RootPrefix)
		if err != nil {
			return false, fmt.Errorf("cannot store the root key: %w", err)
		}
		op = &state.SetRoot{Hash: state.HashToken(token), Holder: m.nodeName}
	}
	_, _ = m.log.Proposer.ProposeOp(ctx, op) // the next call retries
	return false, nil
}

// formatUsage says where the root key is and how to use it at url. It never includes the key.
func (m *rootKeyManager) formatUsage(url string) string {
	metadata := m.log.Replica.GetMetadata()
	localKey, _ := readTextFile(m.path)
	switch {
	case m.envKey != "":
		return formatQuickStartWithEnv(url)
	case state.HashToken(strings.TrimSpace(string(localKey))) == metadata.RootHash:
		return formatQuickStartWithFile(m.path, url)
	case metadata.RootHolder != "":
		return fmt.Sprintf("The root key is in %s in the data directory of %s.\n", datadir.RootKeyFile, metadata.RootHolder)
	default:
		return "The root key is the last one that a node of this cluster had in PLAIT_ROOT_KEY.\n"
	}
}

// loadOrCreateToken reads a token from path, or generates one and stores it there.
func loadOrCreateToken(path, prefix string) (string, error) {
	text, err := readTextFile(path)
	if errors.Is(err, os.ErrNotExist) {
		token := auth.NewToken(prefix)
		return token, disk.WriteFile(path, []byte(token+"\n"))
	}
	token := strings.TrimSpace(string(text))
	if err == nil && len(token) < minRootKeyLength {
		err = fmt.Errorf("%s holds fewer than %d characters: delete it to have a new one generated", path, minRootKeyLength)
	}
	return token, err
}
