// Package segment stores records in append-only files, with an index for each.
//
// The raft log is the write-ahead log, so a segment needs to be durable only when a snapshot lists it. Replicas that
// apply the same commands store the same bytes, so one replica's files can replace another's.
//
// Calls of Reset, Append, Roll, Trim and Close must not overlap. Any goroutine may read.
package segment

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/record"
)

// Store is one replica's segments. It changes them, and its embedded table serves the reads.
type Store struct {
	table
	// active is the last segment, or nil when the next record starts a new one.
	active       *segment
	indexWriters sync.WaitGroup
}

// Open returns the store in dir, which has no records until Reset. fail must stop the process, and is called when a
// write fails or a read detects corruption.
func Open(dir string, fail func(error)) (*Store, error) {
	s := &Store{table: table{dir: dir, fail: fail, writer: &writer{dir: dir, fail: fail, syncer: syncer{dirtyPaths: map[string]bool{}}}}}
	s.discarded.through.Store(ReadDiscardMark(dir))
	return s, errors.Join(disk.MakeDir(dir), disk.MakeDir(s.StagingDir()))
}

// Append appends complete records to the active segment, which it creates if there is none. It keeps data,
// and does not wait for the disk.
func (s *Store) Append(data []byte) {
	if s.active == nil {
		s.active = &segment{Info: Info{First: record.Record(data).Cursor(), Bytes: int64(len(magic))}, index: newIndex()}
		s.addSegment(s.active)
		s.write(0, []byte(magic))
	}
	// Only this goroutine changes an active segment, so reading it needs no lock.
	s.write(s.active.Bytes, data)
	s.indexRecords(data)
}

func (s *Store) write(offset int64, data []byte) {
	if !s.discarded.covers(s.active.Info) {
		s.writer.enqueue(filePosition{s.active.First, offset}, data)
	}
}

// AwaitCapacity blocks while the disk is behind. Calling it before each series of appends bounds their queue.
func (s *Store) AwaitCapacity() { s.writer.awaitCapacity() }

// GetWriteDuration returns how long the write in progress has taken, or 0.
func (s *Store) GetWriteDuration() time.Duration { return s.writer.getWriteDuration() }

// Roll seals the active segment, if there is one.
func (s *Store) Roll() {
	if seg := s.active; seg != nil && !s.discarded.covers(seg.Info) {
		info, openIndex := seg.Info, seg.index
		s.indexWriters.Go(func() { s.cacheIndex(seg, saveIndex(s.dir, info, openIndex)) })
	}
	s.active = nil
}

// Trim drops the sealed segments whose last cursor is at most through. Their files stay until Unlink.
func (s *Store) Trim(through uint64) {
	activeCount := 0
	if s.active != nil {
		activeCount = 1
	}
	s.dropSegments(through, activeCount)
}

// Unlink removes the files of a segment from ListDropped, which no durable snapshot may list.
func (s *Store) Unlink(info Info) error {
	defer s.forgetDropped(info)
	return removeFiles(s.dir, info)
}

func removeFiles(dir string, info Info) error {
	if err := errors.Join(os.RemoveAll(info.indexPath(dir)), disk.RemoveIncrementally(info.keyFilePath(dir))); err != nil {
		return err
	}
	failpoint.Crash("trim-unlinking")
	return disk.RemoveIncrementally(info.Path(dir))
}

// Sync makes every appended record durable.
func (s *Store) Sync() error {
	s.writer.flush()
	return errors.Join(s.writer.syncer.syncFiles(), disk.SyncDir(s.dir))
}

// Close waits for background work and closes the active file.
func (s *Store) Close() error {
	s.active = nil
	s.indexWriters.Wait()
	return s.writer.close()
}
