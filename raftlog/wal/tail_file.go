package wal

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/plaitlog/plait/raftlog/disk"
)

// Each frame of a raft-wal file has a header of frameBytes, and is padded to a multiple of it. A commit frame has no body.
const frameBytes = 8

// repairTailFile prepares the last file in list for appends, and returns the list that is then valid. Raft-wal itself
// leaves a torn write in the file, where a later recovery can take it for entries, and rejects every append after a
// crash between filling a file and starting the next.
func repairTailFile(files *fileSystem, list types.PersistentState) (types.PersistentState, error) {
	tail := list.Segments[len(list.Segments)-1]
	w, err := segment.NewFiler(files.dir, files).RecoverTail(tail)
	if errors.Is(err, os.ErrNotExist) {
		return list, nil
	} else if err != nil {
		return list, err
	}
	defer w.Close()
	var validBytes int64
	if last := w.LastIndex(); last > 0 {
		offset, offsetErr := w.(*segment.Writer).OffsetForFrame(last)
		data, err := w.GetLog(last)
		if err = errors.Join(offsetErr, err); err != nil {
			return list, err
		}
		// One more frame header follows the last entry: that of its commit, or in a full file that of the index.
		validBytes = int64(offset) + frameBytes + int64(len(data.Bs)+frameBytes-1)&^(frameBytes-1) + frameBytes
	}
	path := filepath.Join(files.dir, segment.FileName(tail))
	if isFull, indexStart, _ := w.Sealed(); isFull && int64(indexStart) == validBytes {
		next := types.SegmentInfo{ID: list.NextSegmentID, BaseIndex: w.LastIndex() + 1, MinIndex: w.LastIndex() + 1, Codec: tail.Codec, SizeLimit: tail.SizeLimit}
		tail.MaxIndex, tail.IndexStart, tail.SealTime = w.LastIndex(), indexStart, time.Now()
		list = types.PersistentState{NextSegmentID: next.ID + 1, Segments: append(list.Segments[:len(list.Segments)-1], tail, next)}
	} else if err := os.Truncate(path, validBytes); err != nil {
		return list, err
	}
	// A process that was killed before its sync leaves entries in the page cache only, and this one may acknowledge them without a write.
	return list, errors.Join(disk.SyncFile(path), disk.SyncDir(files.dir))
}
