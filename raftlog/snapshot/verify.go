package snapshot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/wal"
)

// Summary says what a data directory or a backup holds.
type Summary struct {
	Segments, Publications, Slots int
	Records                       uint64
	Bytes                         int64
	Keys                          []*state.Key
	// RepairableErr is corruption in records that follow the snapshot. A power loss can cause it, and the next start repairs it.
	RepairableErr error
}

func summarize(s replica.Snapshot) Summary {
	summary := Summary{Segments: len(s.Segments), Publications: len(s.State.Publications), Slots: len(s.State.Slots), Keys: s.State.Keys}
	for _, info := range s.Segments {
		summary.Bytes += info.Bytes
	}
	for _, a := range s.State.Agents {
		summary.Records += a.Seq - a.Trimmed.Seq
	}
	return summary
}

// Verify checks every checksum in the data directory of a stopped node. It summarizes the newest
// snapshot and the records after it, and writes the bytes of the segments to openProgress's writer.
func Verify(dataDir string, openProgress OpenOutput) (Summary, error) {
	meta, s, err := readNewestInDir(dataDir)
	if err != nil {
		return Summary{}, err
	}
	summary, segmentDir := summarize(s), GetSegmentDir(dataDir)
	_, logErr := wal.Verify(dataDir, meta)
	_, stateErr := state.Restore(s.State, nil)
	errs, progress := []error{logErr, stateErr}, openProgress(summary.Bytes)
	discardedThrough := segment.ReadDiscardMark(segmentDir)
	for _, info := range s.Segments {
		if info.First <= discardedThrough {
			continue
		}
		// A crash during an install leaves files in the staging directory.
		dir := filepath.Join(segmentDir, segment.StagingName)
		if stat, err := os.Stat(info.Path(dir)); err != nil || stat.Size() < info.Bytes {
			dir = segmentDir
		}
		err := segment.Export(progress, dir, info)
		if errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%w: %s is missing", record.ErrCorrupt, info.Path(dir))
		}
		if errs = append(errs, err); err != nil && !errors.Is(err, record.ErrCorrupt) {
			break
		}
	}
	err = segment.WalkUnlisted(segmentDir, s.Segments, func(r record.Record) {
		// A trimmed segment that has not been deleted yet is unlisted too.
		if r.Cursor() > s.State.Metadata.Last {
			summary.Records, summary.Bytes = summary.Records+1, summary.Bytes+int64(len(r))
		}
	})
	if errors.Is(err, record.ErrCorrupt) {
		summary.RepairableErr, err = err, nil
	}
	return summary, errors.Join(append(errs, err)...)
}

// SummarizeLog describes the raft log of a stopped node. With an error it still returns the newest members that it could read.
func SummarizeLog(dataDir string) (wal.Summary, error) {
	store, err := wal.OpenSnapshotStore(dataDir, nil)
	if err != nil {
		return wal.Summary{}, err
	}
	// A snapshot's header is enough here, and may be readable when its state is not.
	var newest *raft.SnapshotMeta
	if stored, _ := store.List(); len(stored) > 0 {
		newest = stored[0]
	}
	return wal.Verify(dataDir, newest)
}
