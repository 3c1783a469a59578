package snapshot

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/wal"
)

// pendingSnapshot is the raft.FSMSnapshot.
type pendingSnapshot struct {
	config        Config
	scheduler     *Scheduler
	collector     *segmentCollector
	finishCapture func() replica.Snapshot
}

func (p *pendingSnapshot) Persist(sink raft.SnapshotSink) error {
	s := p.finishCapture()
	if err := p.config.Segments.Sync(); err != nil {
		p.config.Fail(err)
	}
	failpoint.Crash("snapshot-begun")
	counter := &countingWriter{Writer: &spaceGuard{w: sink, disk: p.config.Disk}}
	if err := encode(counter, s); err != nil {
		return err
	}
	failpoint.Crash("snapshot-written")
	if err := sink.Close(); err != nil {
		return err
	}
	failpoint.Crash("snapshot-stored")
	stored := sink.(*wal.SnapshotSink)
	p.config.Log.SetSnapshotEntry(stored.Index, stored.Term)
	p.config.Disk.SetSnapshotBytes(counter.byteCount)
	p.scheduler.lastSnapshotBytes.Store(counter.byteCount)
	p.collector.releasedThrough.Store(s.State.Metadata.Trimmed)
	snapshotsTaken.Inc()
	return nil
}

// Release ends a capture that raft has not persisted.
func (p *pendingSnapshot) Release() { p.finishCapture() }

type countingWriter struct {
	io.Writer
	byteCount int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.byteCount += int64(len(p))
	return w.Writer.Write(p)
}

var errNoSpace = errors.New("the disk has too little free space")

// spaceGuard fails a write that would leave the raft log no space, which would stop the node.
type spaceGuard struct {
	w    io.Writer
	disk *disk.Monitor
}

func (g *spaceGuard) Write(p []byte) (int, error) {
	if g.disk.GetAvailableBytes() < int64(len(p)) {
		return 0, errNoSpace
	}
	return g.w.Write(p)
}
