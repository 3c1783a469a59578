package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plaitlog/plait/raftlog/problem"
)

// levelLog is the part of the log that has the committed feature level.
type levelLog interface {
	memberLister
	FeatureLevel() int
	GetMemberLevel(id string) int
	ReadBarrier(ctx context.Context) error
}

// FeatureLevels compares the feature levels that nodes support with the one that the cluster has committed.
type FeatureLevels struct {
	// log is nil while the log opens, during which it already dials its peers.
	log atomic.Pointer[levelLog]
	// peerLevels maps a node's id to the highest level that it supports. An entry stays valid while the
	// node is down, because a release cannot open a data directory that a later one has used.
	peerLevels sync.Map
}

func (f *FeatureLevels) setLog(log levelLog) { f.log.Store(&log) }

// setPeerLevel records an advertised level. The first release advertises none, and supports level 1.
func (f *FeatureLevels) setPeerLevel(id string, level int) { f.peerLevels.Store(id, max(1, level)) }

// getPeerLevel returns 0 for an unknown node.
func (f *FeatureLevels) getPeerLevel(id string) int {
	stored, _ := f.peerLevels.Load(id)
	level, _ := stored.(int)
	return level
}

// checkPeerLevel rejects a node that cannot apply this cluster's log. It accepts every node until the log is open.
func (f *FeatureLevels) checkPeerLevel(id string) error {
	log := f.log.Load()
	if log == nil {
		return nil
	}
	if supported, committed := f.getPeerLevel(id), (*log).FeatureLevel(); supported < committed {
		return fmt.Errorf("it supports feature level %d, and this cluster is at level %d: upgrade it", supported, committed)
	}
	return nil
}

// RequireLevel returns an upgrade_required problem unless the cluster has committed the feature level.
func (f *FeatureLevels) RequireLevel(ctx context.Context, level int) error {
	log := *f.log.Load()
	if log.FeatureLevel() >= level {
		return nil
	}
	if err := log.ReadBarrier(ctx); err != nil || log.FeatureLevel() >= level {
		return err
	}
	var outdatedNames []string
	for _, m := range log.ListMembers() {
		if log.GetMemberLevel(m.ID) < level {
			outdatedNames = append(outdatedNames, m.Name)
		}
	}
	if len(outdatedNames) == 0 {
		return problem.New(problem.Unavailable, "the cluster is about to commit feature level %d, which this request needs; nothing was written: try again", level)
	}
	return problem.New(problem.UpgradeRequired, "this request needs feature level %d: upgrade, or remove, the members %s", level, strings.Join(outdatedNames, ", "))
}
