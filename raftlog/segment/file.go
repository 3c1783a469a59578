package segment

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/record"
)

// magic begins every segment file, and ends with the format's version.
const magic = "plaitsg1"

const extension = ".seg"

// maxRecordBytes is above the size of any record that the limits allow.
const maxRecordBytes = 2 << 20

// Info describes a segment. A snapshot's manifest is a list of them.
type Info struct {
	// First and Last are the cursors of its first and last record.
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Bytes   int64  `json:"bytes"`
	Records uint64 `json:"records"`
}

// Path returns the segment's file name within dir.
func (i Info) Path(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%016d%s", i.First, extension))
}

func (i Info) indexPath(dir string) string   { return i.Path(dir) + ".idx" }
func (i Info) keyFilePath(dir string) string { return i.Path(dir) + ".keys.idx" }

// listPaths returns the paths of the segment and its indexes.
func (i Info) listPaths(dir string) []string {
	return []string{i.Path(dir), i.indexPath(dir), i.keyFilePath(dir)}
}

func newCorruptionError(name string, offset int64) error {
	return fmt.Errorf("%w: %s has no valid record at byte %d", record.ErrCorrupt, name, offset)
}

// walkSegment reads one segment from r, and leaves r at the segment's end. It verifies every record, and that together
// they match info.
func walkSegment(r io.Reader, name string, info Info, visit func(rec record.Record, offset int64) error) error {
	in := bufio.NewReaderSize(io.LimitReader(r, info.Bytes), int(min(info.Bytes, maxRecordBytes)))
	actual := Info{Bytes: int64(len(magic))}
	wrapError := func(err error) error {
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("read %s: %w", name, err)
		}
		return newCorruptionError(name, actual.Bytes)
	}
	if b, err := in.Peek(len(magic)); string(b) != magic {
		return wrapError(err)
	}
	for peekedBytes := len(magic); actual.Bytes < info.Bytes; {
		_, _ = in.Discard(peekedBytes) // these bytes were peeked
		b, err := in.Peek(record.HeaderBytes)
		if err == nil {
			b, err = in.Peek(record.ReadSize(b))
		}
		rec, ok := record.Decode(b)
		if !ok || rec.Cursor() <= actual.Last {
			return wrapError(err)
		}
		if err := visit(rec, actual.Bytes); err != nil {
			return err
		}
		if actual.Records == 0 {
			actual.First = rec.Cursor()
		}
		peekedBytes = len(rec)
		actual.Last, actual.Records, actual.Bytes = rec.Cursor(), actual.Records+1, actual.Bytes+int64(peekedBytes)
	}
	if actual != info {
		return fmt.Errorf("%w: %s contains %+v, but the snapshot lists %+v", record.ErrCorrupt, name, actual, info)
	}
	return nil
}

func walkFile(dir string, info Info, visit func(record.Record, int64) error) error {
	f, err := os.Open(info.Path(dir))
	if err != nil {
		return err
	}
	defer f.Close()
	return walkSegment(f, f.Name(), info, visit)
}

// WalkUnlisted visits the records in dir that the manifest does not cover, in no order between files. A file may end
// within a record, as it can after any crash. Any other defect ends the walk of that file, and is returned as a
// record.ErrCorrupt.
func WalkUnlisted(dir string, manifest []Info, visit func(record.Record)) (corruption error) {
	listedBytes := map[string]int64{}
	for _, info := range manifest {
		listedBytes[info.Path(dir)] = info.Bytes
	}
	entries, _ := os.ReadDir(dir) // a node that has never started has none
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		offset := max(listedBytes[path], int64(len(magic)))
		if stat, err := e.Info(); err != nil || filepath.Ext(path) != extension || stat.Size() <= offset {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for rest := data[offset:]; !isTruncatedRecord(rest); {
			rec, ok := record.Decode(rest)
			if !ok {
				corruption = newCorruptionError(path, int64(len(data)-len(rest)))
				break
			}
			visit(rec)
			rest = rest[len(rec):]
		}
	}
	return corruption
}

// isTruncatedRecord reports whether b is empty or an incomplete record.
func isTruncatedRecord(b []byte) bool {
	return len(b) < record.HeaderBytes || len(b) < record.ReadSize(b) && record.ReadSize(b) <= maxRecordBytes
}

func buildIndex(dir string, info Info) (*index, error) {
	x := newIndex()
	return x, walkFile(dir, info, func(r record.Record, offset int64) error {
		x.add(r, offset)
		return nil
	})
}

// Export writes a segment of dir to w. It writes no record before verifying its checksum.
func Export(w io.Writer, dir string, info Info) error {
	out := bufio.NewWriterSize(w, 256<<10)
	_, _ = out.WriteString(magic) // Flush returns any error
	err := walkFile(dir, info, func(r record.Record, _ int64) error {
		_, err := out.Write(r)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// Import reads what Export wrote, verifies it, and stores it durably in dir with its index.
func Import(r io.Reader, dir string, info Info) error {
	x := newIndex()
	err := disk.ReplaceFile(info.Path(dir), func(w io.Writer) error {
		return walkSegment(io.TeeReader(r, w), "the copy of "+info.Path(""), info, func(r record.Record, offset int64) error {
			x.add(r, offset)
			return nil
		})
	})
	if err != nil {
		return err
	}
	failpoint.DelayImport()
	saveIndex(dir, info, x)
	return nil
}

// loadIndex returns a segment's sealed index. It rebuilds one whose file is missing or corrupt.
func loadIndex(dir string, info Info) (*index, error) {
	data, _ := os.ReadFile(info.indexPath(dir))
	if sealed := decodeIndex(data, info); sealed != nil {
		return sealed, nil
	}
	openIndex, err := buildIndex(dir, info)
	if err != nil {
		return nil, err
	}
	return saveIndex(dir, info, openIndex), nil
}

// saveIndex seals an index and writes it and its keys beside its segment. The files are only caches, so a failed write is ignored.
func saveIndex(dir string, info Info, openIndex *index) *index {
	sealed := openIndex.seal()
	_ = writeKeyFile(dir, info, openIndex.keys)
	_ = os.WriteFile(info.indexPath(dir), sealed.encode(info), 0o600)
	return sealed
}
