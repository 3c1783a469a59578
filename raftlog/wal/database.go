package wal

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/hashicorp/raft-wal/types"
	"go.etcd.io/bbolt"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/record"
)

var le = binary.LittleEndian

// database is the bolt file, with a checksum on every value.
type database struct {
	path string
	bolt *raftboltdb.BoltStore
}

// fileListKey has raft-wal's list of entry files. Format 1 lacks it.
var fileListKey = []byte("EntryFiles")

func newCorruptionError(path, format string, args ...any) error {
	return fmt.Errorf("%w: %s %s", record.ErrCorrupt, path, fmt.Sprintf(format, args...))
}

func openDatabase(path string, isReadOnly bool) (*database, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: isReadOnly, Timeout: time.Second, NoFreelistSync: true}})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &database{path, bolt}, nil
}

func (d *database) writeValue(key, value []byte) error {
	failpoint.DelaySync()
	return d.bolt.Set(key, le.AppendUint32(bytes.Clone(value), record.Checksum(key, value)))
}

// readValue does not wrap bolt's error, because raft recognizes a missing key by the error's text.
func (d *database) readValue(key []byte) ([]byte, error) {
	stored, err := d.bolt.Get(key)
	if err != nil {
		return nil, err
	}
	end := len(stored) - checksumBytes
	if end < 0 || le.Uint32(stored[end:]) != record.Checksum(key, stored[:end]) {
		return nil, newCorruptionError(d.path, "has a checksum mismatch in the value of %s", key)
	}
	return stored[:end], nil
}

func (d *database) hasFileList() bool {
	_, err := d.bolt.Get(fileListKey)
	return err == nil
}

func (d *database) readFileList() (list types.PersistentState, err error) {
	data, err := d.readValue(fileListKey)
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	return list, err
}

func (d *database) writeFileList(list types.PersistentState) error {
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return d.writeValue(fileListKey, data)
}

// decodeUint64 converts the results of reading a value. A missing key is 0.
func decodeUint64(value []byte, err error) (uint64, error) {
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return le.Uint64(value), nil
}
