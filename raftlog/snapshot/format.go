// Package snapshot saves and installs snapshots of a replica, copies their segments between nodes, and writes, restores and verifies backups.
//
// A snapshot lists the segments and does not contain them:
//
//	magic | format digit | size u32 | segment list as JSON | state.Snapshot
package snapshot

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/wal"
)

const (
	snapshotMagic = "plaitsn"
	maxJSONBytes  = 64 << 20
)

var le = binary.LittleEndian

// GetSegmentDir returns the directory of the segments within a data directory.
func GetSegmentDir(dataDir string) string { return filepath.Join(dataDir, "segments") }

// appendMagic adds the format digit, which equals the feature level of the state.
func appendMagic(dst []byte, magic string, s replica.Snapshot) []byte {
	return append(append(dst, magic...), '0'+byte(s.State.Metadata.FeatureLevel()))
}

func isKnownFormat(digit byte) bool { return '1' <= digit && digit <= '0'+state.MaxLevel }

func writeSizedJSON(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(le.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

func readSizedJSON(r io.Reader, value any) error {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return err
	}
	return json.UnmarshalRead(io.LimitReader(r, int64(min(le.Uint32(size[:]), maxJSONBytes))), value)
}

func encode(w io.Writer, s replica.Snapshot) error {
	_, err := w.Write(appendMagic(nil, snapshotMagic, s))
	return errors.Join(err, writeSizedJSON(w, s.Segments), s.State.Encode(w))
}

func decodeSegmentList(r io.Reader) (segments []segment.Info, err error) {
	magic := make([]byte, len(snapshotMagic)+1)
	_, err = io.ReadFull(r, magic)
	if err != nil || string(magic[:len(snapshotMagic)]) != snapshotMagic || !isKnownFormat(magic[len(snapshotMagic)]) || readSizedJSON(r, &segments) != nil {
		return nil, fmt.Errorf("%w: a snapshot has an invalid header", record.ErrCorrupt)
	}
	return segments, nil
}

func decode(r io.Reader) (s replica.Snapshot, err error) {
	if s.Segments, err = decodeSegmentList(r); err == nil {
		s.State, err = state.DecodeSnapshot(r)
	}
	return s, err
}

// ReadNewest reads the newest stored snapshot. Without one it returns nil metadata and the snapshot of an empty log.
func ReadNewest(store *wal.SnapshotStore) (*raft.SnapshotMeta, replica.Snapshot, error) {
	meta, r, err := store.OpenNewest()
	if meta == nil {
		return nil, replica.Snapshot{State: state.New(nil).TakeSnapshot()}, err
	}
	defer r.Close()
	s, err := decode(r)
	s.LastEntry = entry.ID{Index: meta.Index, Term: meta.Term}
	return meta, s, err
}

// readNewestInDir is ReadNewest for the data directory of a stopped node.
func readNewestInDir(dataDir string) (*raft.SnapshotMeta, replica.Snapshot, error) {
	store, err := wal.OpenSnapshotStore(dataDir, nil)
	if err != nil {
		return nil, replica.Snapshot{}, err
	}
	return ReadNewest(store)
}

// saveOffline stores a snapshot while raft is not running.
func saveOffline(store *wal.SnapshotStore, s replica.Snapshot, members raft.Configuration) error {
	_, transport := raft.NewInmemTransport("")
	sink, err := store.Create(raft.SnapshotVersionMax, s.LastEntry.Index, s.LastEntry.Term, members, s.LastEntry.Index, transport)
	if err != nil {
		return err
	}
	if err := encode(sink, s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
