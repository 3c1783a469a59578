package segment

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/plaitlog/plait/raftlog/record"
)

// ErrTrimmed means that retention removed the records before they could be read.
var ErrTrimmed = errors.New("the records were trimmed")

// table is the read side of a Store: the list of segments and their indexes. It is safe for concurrent use.
type table struct {
	dir       string
	fail      func(error)
	writer    *writer
	discarded discardMark

	mu       sync.RWMutex
	segments []*segment
	// dropped has the trimmed segments, whose files stay until no snapshot lists them.
	dropped []Info
	cache   indexCache

	indexLoads singleflight.Group
}

type segment struct {
	Info
	// index is nil while it is only on disk.
	index *index
	// keyFile is nil unless it is cached.
	keyFile *keyFile
}

// List returns the segments, oldest first.
func (t *table) List() []Info {
	t.mu.RLock()
	defer t.mu.RUnlock()
	infos := make([]Info, 0, len(t.segments))
	for _, seg := range t.segments {
		// A segment that is being created has no record yet, and possibly no header.
		if seg.Records > 0 {
			infos = append(infos, seg.Info)
		}
	}
	return infos
}

// CountBytes returns the total size of the segments.
func (t *table) CountBytes() (total int64) {
	for _, info := range t.List() {
		total += info.Bytes
	}
	return total
}

// Export writes one of the store's segments to w.
func (t *table) Export(w io.Writer, info Info) error {
	if err := t.writer.awaitWritten(filePosition{info.First, info.Bytes}); err != nil {
		return err
	}
	return t.classifyError(info, Export(w, t.dir, info))
}

// ListDropped returns the trimmed segments that have not been unlinked, oldest first.
func (t *table) ListDropped() []Info {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Clone(t.dropped)
}

func (t *table) forgetDropped(info Info) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropped = slices.DeleteFunc(t.dropped, func(dropped Info) bool { return dropped.First == info.First })
}

func (t *table) addSegment(seg *segment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.segments = append(t.segments, seg)
}

// indexRecords makes data, which has been queued for the last segment's file, visible to readers.
func (t *table) indexRecords(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seg := t.segments[len(t.segments)-1]
	for len(data) > 0 {
		r := record.Record(data[:record.ReadSize(data)])
		seg.index.add(r, seg.Bytes)
		seg.Last, seg.Records, seg.Bytes = r.Cursor(), seg.Records+1, seg.Bytes+int64(len(r))
		data = data[len(r):]
	}
}

// dropSegments drops the segments whose last cursor is at most through, but keeps at least minCount.
func (t *table) dropSegments(through uint64, minCount int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.segments) > minCount && t.segments[0].Last <= through {
		t.dropped = append(t.dropped, t.segments[0].Info)
		t.segments = t.segments[1:]
	}
}

func (t *table) replaceSegments(segments []*segment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.segments, t.dropped, t.cache = segments, nil, indexCache{}
}

func (t *table) cacheIndex(seg *segment, sealed *index) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cache.add(seg, sealed)
}

// visitIndex calls visit with the first segment that has records after cursor, and reports whether there is one.
// The index is stable only during the call.
func (t *table) visitIndex(cursor uint64, visit func(Info, *index)) (bool, error) {
	t.mu.RLock()
	i := sort.Search(len(t.segments), func(i int) bool { return t.segments[i].Last > cursor || t.segments[i].Records == 0 })
	if i == len(t.segments) || t.segments[i].Records == 0 {
		t.mu.RUnlock()
		return false, nil
	}
	seg := t.segments[i]
	info := seg.Info
	if t.discarded.covers(info) {
		t.mu.RUnlock()
		return false, ErrDiscarded
	}
	if seg.index != nil {
		defer t.mu.RUnlock()
		visit(info, seg.index)
		return true, nil
	}
	t.mu.RUnlock()

	loaded, err, _ := t.indexLoads.Do(info.Path(""), func() (any, error) {
		if err := t.writer.awaitWritten(filePosition{info.First, info.Bytes}); err != nil {
			return nil, err
		}
		sealed, err := loadIndex(t.dir, info)
		if err != nil {
			return nil, t.classifyError(info, err)
		}
		t.cacheIndex(seg, sealed)
		return sealed, nil
	})
	if err != nil {
		return false, err
	}
	visit(info, loaded.(*index))
	return true, nil
}

// classifyError distinguishes a segment file that retention removed, before or during a read, from a corrupt or
// missing one, which stops the node.
func (t *table) classifyError(info Info, err error) error {
	isMissing := errors.Is(err, os.ErrNotExist)
	if !isMissing && !errors.Is(err, record.ErrCorrupt) {
		return err
	}
	t.mu.RLock()
	isTrimmed := len(t.segments) == 0 || info.First < t.segments[0].First
	t.mu.RUnlock()
	if isTrimmed {
		return ErrTrimmed
	} else if t.discarded.covers(info) {
		return ErrDiscarded
	}
	if isMissing {
		err = fmt.Errorf("%w: %s is missing", record.ErrCorrupt, info.Path(t.dir))
	}
	t.fail(err)
	return err
}
