package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/wal"
)

// A backup is a snapshot with the segments that it lists:
//
//	magic | format digit | size u64 | checksum of the snapshot u32 | checksum of all that u32 | snapshot | each segment file
const (
	backupMagic            = "plaitbk"
	formatOffset           = len(backupMagic)
	sizeOffset             = formatOffset + 1
	snapshotChecksumOffset = sizeOffset + 8
	headerChecksumOffset   = snapshotChecksumOffset + 4
	backupHeaderBytes      = headerChecksumOffset + 4
)

// OpenOutput is called once with the size of some work, and returns the writer for its bytes.
type OpenOutput func(totalBytes int64) io.Writer

// WriteBackup writes a copy of this replica as it is at one moment.
func (m *Manager) WriteBackup(open OpenOutput) error {
	pin := m.collector.pinSegments()
	defer pin.release()
	s := m.config.Applier.BeginCapture()()
	// The header has the size and checksum of the snapshot, which is encoded twice so that it is never in memory whole.
	checksum := record.NewChecksum()
	counter := &countingWriter{Writer: checksum}
	if err := encode(counter, s); err != nil {
		return err
	}
	header := le.AppendUint32(le.AppendUint64(appendMagic(nil, backupMagic, s), uint64(counter.byteCount)), checksum.Sum32())
	header = le.AppendUint32(header, record.Checksum(header))
	w := open(int64(len(header)) + counter.byteCount + summarize(s).Bytes)
	// A client can stall during the snapshot, too.
	pin.setRange(state.CursorRange{Through: s.State.Metadata.Last})
	if _, err := w.Write(header); err != nil {
		return err
	}
	if err := encode(w, s); err != nil {
		return err
	}
	return pin.exportSegments(w, s.Segments, func() {})
}

// RestoreBackup fills an empty data directory. Its first start must call Manager.ForceConfiguration.
func RestoreBackup(r io.Reader, dataDir string) (Summary, error) {
	s, err := decodeBackup(r)
	if err != nil {
		return Summary{}, err
	}
	s.State.ResetIdentity()
	if err := disk.MakeDir(GetSegmentDir(dataDir)); err != nil {
		return Summary{}, err
	}
	for _, info := range s.Segments {
		if err := segment.Import(r, GetSegmentDir(dataDir), info); err != nil {
			return Summary{}, err
		}
	}
	if n, _ := io.CopyN(io.Discard, r, 1); n > 0 {
		return Summary{}, fmt.Errorf("%w: the backup has trailing bytes", record.ErrCorrupt)
	}
	store, err := wal.OpenSnapshotStore(dataDir, nil)
	if err != nil {
		return Summary{}, err
	}
	s.LastEntry = entry.ID{Index: 1, Term: 1}
	return summarize(s), saveOffline(store, s, raft.Configuration{})
}

func decodeBackup(r io.Reader) (s replica.Snapshot, err error) {
	header := make([]byte, backupHeaderBytes)
	_, err = io.ReadFull(r, header)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return s, err
	case string(header[:formatOffset]) != backupMagic:
		return s, errors.New("it is not a Plait backup; if it is compressed, decompress it first")
	case err == nil && !isKnownFormat(header[formatOffset]):
		return s, errors.New("it is corrupt, or in the format of a newer release")
	case err != nil || record.Checksum(header[:headerChecksumOffset]) != le.Uint32(header[headerChecksumOffset:]):
		// With a wrong size the whole backup would be read into memory.
		return s, fmt.Errorf("%w: the backup is truncated, or its header fails its checksum", record.ErrCorrupt)
	}
	var encoded bytes.Buffer
	if _, err := io.CopyN(&encoded, r, int64(le.Uint64(header[sizeOffset:]))); err != nil && !errors.Is(err, io.EOF) {
		return s, err
	}
	if record.Checksum(encoded.Bytes()) != le.Uint32(header[snapshotChecksumOffset:]) {
		return s, fmt.Errorf("%w: the backup is truncated, or its state fails its checksum", record.ErrCorrupt)
	}
	if s, err = decode(&encoded); err == nil {
		_, err = state.Restore(s.State, nil)
	}
	return s, err
}
