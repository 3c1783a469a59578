// Package wal is raft's storage: raft-wal for the entries, raft-boltdb for the term, and the file snapshot store.
//
// None of them detects every flipped bit in its data. This package verifies every entry, term and snapshot header on
// read, and stops the node through Options.Fail before raft can act on corrupt data.
package wal

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/latency"
)

var writeSeconds = latency.NewHistogram("plait_raft_write_seconds", "Time to write and sync a group of raft entries on this node.")

// Options connect a store to its node.
type Options struct {
	// CanWriteAsync reports whether this node is the leader, and commits nothing without a follower's response. StoreLogs
	// then returns before its write is durable, and the transport must delay each response until AwaitDurable returns.
	CanWriteAsync func() bool
	// OnStored is called after entries have been written synchronously.
	OnStored func()
	// IsDiskLow makes a compaction keep no entry that the snapshot covers.
	IsDiskLow func() bool
	// FileBytes is the size at which a new entry file begins. Only whole files are deleted.
	FileBytes int
	// Fail stops the node.
	Fail func(error)
}

// Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	stableStore

	options   Options
	dir       string
	entries   *entryLog
	watermark watermark

	mu        sync.Mutex
	writeDone *sync.Cond
	// The last pendingCount entries of cache are not yet durable.
	cache        entryCache
	pendingCount int
	// writeStart is when the write in progress began, or zero.
	writeStart time.Time
	// snapshotEntry is a placeholder for the last entry of the newest snapshot.
	snapshotEntry         raft.Log
	previousSnapshotIndex uint64
	// isReset is set from ResetToSnapshot until entries are stored again.
	isReset bool
}

// FirstIndex is the oldest entry's index, or 0.
func (s *Store) FirstIndex() (uint64, error) { return s.entries.wal.FirstIndex() }

// LastIndex is the newest entry's index, or 0.
func (s *Store) LastIndex() (uint64, error) {
	s.flush()
	return s.entries.wal.LastIndex()
}

// GetLastEntry returns the index and term of the newest entry, in the log or else in the snapshot. It does not wait for a write.
func (s *Store) GetLastEntry() (index, term uint64) {
	s.mu.Lock()
	last := s.snapshotEntry
	if newest := s.cache.getNewest(1); len(newest) > 0 && newest[0].Index > last.Index {
		last = *newest[0]
	}
	s.mu.Unlock()
	var stored raft.Log
	if index, err := s.entries.wal.LastIndex(); err == nil && index > last.Index && s.GetLog(index, &stored) == nil {
		last = stored
	}
	return last.Index, last.Term
}

// GetLog reads one entry.
func (s *Store) GetLog(index uint64, out *raft.Log) error {
	s.mu.Lock()
	cached, snapshotEntry, isReset := s.cache.get(index), s.snapshotEntry, s.isReset
	s.mu.Unlock()
	if cached != nil {
		*out = *cached
		return nil
	}
	switch err := s.entries.readEntry(index, out); {
	case !errors.Is(err, raft.ErrLogNotFound):
		if err != nil {
			s.options.Fail(err)
		}
		return err
	case index == snapshotEntry.Index:
		*out = snapshotEntry
	case index > snapshotEntry.Index && isReset:
		// After a snapshot install, raft still expects the entries that it had after the snapshot, and would reject the
		// leader's indefinitely if it could not read them. No entry has term 0, so it detects a conflict and replaces them.
		*out = raft.Log{Index: index, Type: raft.LogNoop}
	default:
		return err
	}
	return nil
}

// HasEntry reports whether the log has an entry with this index and term.
func (s *Store) HasEntry(index, term uint64) bool {
	var entry raft.Log
	return s.GetLog(index, &entry) == nil && entry.Term == term
}

// StoreLog appends one entry.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries. See Options.CanWriteAsync for when they are durable.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	isAsync := s.options.CanWriteAsync()
	s.mu.Lock()
	for _, entry := range entries {
		// A change of voters can remove the need for a follower's response.
		isAsync = isAsync && entry.Type == raft.LogCommand
		s.cache.add(entry)
	}
	s.pendingCount, s.isReset = s.pendingCount+len(entries), false
	isIdle := s.writeStart.IsZero()
	if isIdle {
		s.writeStart = time.Now()
	}
	s.mu.Unlock()
	switch {
	case isAsync && isIdle:
		go s.writePending()
	case isAsync:
	case isIdle:
		s.writePending()
		s.options.OnStored()
	default:
		s.flush()
	}
	return nil
}

// writePending writes entries until none is pending. The goroutine that sets writeStart calls it.
func (s *Store) writePending() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.pendingCount > 0 {
		entries := s.cache.getNewest(s.pendingCount)
		s.writeStart = time.Now()
		s.mu.Unlock()
		failpoint.WaitWhileLogStalled()
		err := s.entries.writeEntries(entries)
		if err == nil {
			err = s.watermark.store(entries[len(entries)-1].Index)
		}
		_ = s.failOnError(err)
		s.mu.Lock()
		writeSeconds.Observe(time.Since(s.writeStart).Seconds())
		s.pendingCount -= len(entries)
		s.writeDone.Broadcast()
	}
	s.writeStart = time.Time{}
	s.cache.evict()
}

// failOnError stops the node if a write has failed. Raft would continue, although after a failed sync the pages in
// memory differ from those on disk.
func (s *Store) failOnError(err error) error {
	if err != nil {
		s.options.Fail(fmt.Errorf("write the raft log in %s: %w", s.dir, err))
	}
	return err
}

// AwaitDurable waits until no entry up to index is only in memory.
func (s *Store) AwaitDurable(index uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.pendingCount > 0 && s.cache.getNewest(s.pendingCount)[0].Index <= index {
		s.writeDone.Wait()
	}
}

func (s *Store) flush() { s.AwaitDurable(math.MaxUint64) }

// GetWriteDuration returns how long the write in progress has taken, or 0.
func (s *Store) GetWriteDuration() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeStart.IsZero() {
		return 0
	}
	return time.Since(s.writeStart)
}

// SetSnapshotEntry records the index and term of a snapshot's last entry.
func (s *Store) SetSnapshotEntry(index, term uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Raft takes a snapshot even if nothing is new. That must not compact the last entry, for which snapshotEntry is only a placeholder.
	if index > s.snapshotEntry.Index {
		s.previousSnapshotIndex, s.snapshotEntry = s.snapshotEntry.Index, raft.Log{Index: index, Term: term, Type: raft.LogNoop}
	}
}

// ResetToSnapshot empties the log, for a snapshot that has replaced it.
func (s *Store) ResetToSnapshot(index, term uint64) error {
	s.SetSnapshotEntry(index, term)
	err := s.truncateFrom(0)
	s.mu.Lock()
	s.isReset = true
	s.mu.Unlock()
	return err
}

// DeleteRange removes a conflicting suffix of the log, or compacts a prefix. A compaction keeps the entries after the
// previous snapshot, for followers that lag slightly.
func (s *Store) DeleteRange(first, last uint64) error {
	s.mu.Lock()
	snapshotIndex, previousSnapshotIndex := s.snapshotEntry.Index, s.previousSnapshotIndex
	s.mu.Unlock()
	// A snapshot has only committed entries, which never conflict.
	if first > snapshotIndex {
		return s.truncateFrom(first)
	}
	if !s.options.IsDiskLow() {
		last = min(last, previousSnapshotIndex)
	}
	last = min(last, snapshotIndex)
	s.AwaitDurable(last)
	s.mu.Lock()
	s.cache.evictThrough(last)
	s.mu.Unlock()
	return s.failOnError(s.entries.deleteRange(first, last))
}

// truncateFrom removes the entries with an index of at least first, atomically.
func (s *Store) truncateFrom(first uint64) error {
	s.flush()
	s.mu.Lock()
	s.cache = entryCache{}
	s.mu.Unlock()
	if err := s.watermark.lower(max(first, 1) - 1); err != nil {
		return s.failOnError(err)
	}
	return s.failOnError(s.entries.deleteRange(first, math.MaxUint64))
}

// Close waits for the write in progress.
func (s *Store) Close() error {
	s.flush()
	return errors.Join(s.entries.close(), s.db.bolt.Close(), s.watermark.file.Close())
}
