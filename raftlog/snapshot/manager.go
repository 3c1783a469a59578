package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/wal"
)

var (
	snapshotsTaken     = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_snapshots_total", Help: "Snapshots taken by this node."})
	snapshotsInstalled = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_snapshots_installed_total", Help: "Snapshots that this node received from a leader."})
)

// Config has a replica's storage.
type Config struct {
	Store    *wal.SnapshotStore
	Log      *wal.Store
	Segments *segment.Store
	Applier  *replica.Applier
	Disk     *disk.Monitor
	// ExpendablePattern matches files that may be deleted to make space for the leader's segments, which replace them.
	ExpendablePattern string
	// IntervalBytes is how much is applied between snapshots.
	IntervalBytes int64
	// Fail stops the process.
	Fail func(error)
}

// Manager saves and restores the snapshots of a running node.
type Manager struct {
	Scheduler *Scheduler

	config    Config
	collector *segmentCollector
}

// NewManager returns a manager, which takes no snapshot until Run.
func NewManager(c Config) *Manager {
	return &Manager{Scheduler: newScheduler(c.IntervalBytes), config: c, collector: &segmentCollector{segments: c.Segments, pins: map[*pin]state.CursorRange{}}}
}

// Run calls takeSnapshot when one is due, and deletes the segments that no snapshot lists, until ctx is cancelled.
func (m *Manager) Run(ctx context.Context, takeSnapshot func() error) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { m.freeSpace(ctx) })
	m.Scheduler.run(ctx, takeSnapshot)
}

// freeSpace deletes trimmed segments. On a disk that is low it also requests snapshots, which empty the raft log.
func (m *Manager) freeSpace(ctx context.Context) {
	for wasLow := false; async.Sleep(ctx, collectInterval); {
		isLow := m.config.Disk.IsLow()
		if err := m.collector.collect(ctx, isLow); err != nil {
			slog.Warn("cannot delete a trimmed segment", "error", err)
		}
		if isLow && (!wasLow || m.Scheduler.appliedBytes.Load() >= m.config.IntervalBytes) {
			m.Scheduler.appliedBytes.Store(0)
			m.Scheduler.RequestSnapshot()
		}
		wasLow = isLow
	}
}

// Capture implements raft.FSM's Snapshot.
func (m *Manager) Capture() raft.FSMSnapshot {
	return &pendingSnapshot{m.config, m.Scheduler, m.collector, m.config.Applier.BeginCapture()}
}

// Install restores the leader's snapshot, which raft has stored and whose segments are staged.
// A failure is fatal, because the stored snapshot is already the newest.
func (m *Manager) Install() {
	c := m.config
	_, s, err := ReadNewest(c.Store)
	if failpoint.Crash("install-stored"); err == nil {
		err = c.Applier.Restore(s)
	}
	if failpoint.Crash("install-adopted"); err == nil {
		err = c.Log.ResetToSnapshot(s.LastEntry.Index, s.LastEntry.Term)
	}
	if err != nil {
		c.Fail(err)
	}
	snapshotsInstalled.Inc()
	slog.Info("caught up from the leader's snapshot", "index", s.LastEntry.Index)
}

// ForceConfiguration applies every entry in the raft log, committed or not, and replaces the log with
// a snapshot that has these members. Raft must not be running. It can be repeated after a crash.
func (m *Manager) ForceConfiguration(appliedIndex uint64, members raft.Configuration) error {
	c := m.config
	lastIndex, err := c.Log.LastIndex()
	for index := appliedIndex + 1; err == nil && index <= lastIndex; index++ {
		var e raft.Log
		if err = c.Log.GetLog(index, &e); err == nil {
			c.Applier.Apply([]*raft.Log{&e}, 0)
		}
	}
	term, termErr := c.Log.Term()
	if err = errors.Join(err, termErr, c.Segments.Sync()); err != nil {
		return err
	}
	if err := c.Applier.Recover(term); err != nil {
		return err
	}
	s := c.Applier.BeginCapture()()
	if err := c.Log.SetTerm(s.LastEntry.Term); err != nil {
		return err
	}
	if err := saveOffline(c.Store, s, members); err != nil {
		return err
	}
	return errors.Join(c.Log.ResetToSnapshot(s.LastEntry.Index, s.LastEntry.Term), c.Segments.ClearDiscardMark())
}
