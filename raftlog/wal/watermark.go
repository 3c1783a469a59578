package wal

import (
	"io"
	"os"

	"github.com/plaitlog/plait/raftlog/record"
)

// watermark is a file that stores a lower bound on the log's last index. Checksums cannot detect entries missing from
// the end, and a node that has lost committed entries could elect a leader without them.
//
// It is raised only after the entries are durable, so it needs no sync of its own: after a power failure it is only
// lower than it could be.
type watermark struct{ file *os.File }

// load returns 0 if the file is empty or corrupt.
func (w *watermark) load() uint64 {
	var b [12]byte
	if _, err := io.ReadFull(io.NewSectionReader(w.file, 0, 12), b[:]); err != nil || le.Uint32(b[8:]) != record.Checksum(b[:8]) {
		return 0
	}
	return le.Uint64(b[:])
}

func (w *watermark) store(index uint64) error {
	b := le.AppendUint64(make([]byte, 0, 12), index)
	_, err := w.file.WriteAt(le.AppendUint32(b, record.Checksum(b)), 0)
	return err
}

// lower reduces the watermark to at most index. It syncs, since the new value must be durable before the entries are
// removed.
func (w *watermark) lower(index uint64) error {
	if err := w.store(min(index, w.load())); err != nil {
		return err
	}
	return w.file.Sync()
}
