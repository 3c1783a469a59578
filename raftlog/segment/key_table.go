package segment

import (
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// maxKeyCacheBytes bounds the directories of key files in memory: about 25 million distinct keys, counted once for each segment.
const maxKeyCacheBytes = 32 << 20

var keyIndexBuilds = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_key_index_builds_total", Help: "Key indexes built by reading a whole segment."})

// keySegment is a segment at one moment. At most one of open and file is set.
type keySegment struct {
	Info
	open *openKeys
	file *keyFile
}

// listKeySegments returns the segments that have records, oldest first.
func (t *table) listKeySegments() []keySegment {
	t.mu.RLock()
	defer t.mu.RUnlock()
	segments := make([]keySegment, 0, len(t.segments))
	for _, seg := range t.segments {
		switch {
		case seg.Records == 0:
		case seg.index != nil && seg.index.keys != nil:
			segments = append(segments, keySegment{Info: seg.Info, open: seg.index.keys})
		default:
			segments = append(segments, keySegment{Info: seg.Info, file: seg.keyFile})
		}
	}
	return segments
}

// queryKeys calls query with a segment's index. If its file is invalid, it builds the index and calls query again.
func (t *table) queryKeys(seg *keySegment, query func(keyIndex) error) (err error) {
	switch {
	case t.discarded.covers(seg.Info):
		return ErrDiscarded
	case seg.open != nil:
		return query(seg.open)
	case seg.file == nil:
		if seg.file, err = openKeyFile(t.dir, seg.Info); err == nil {
			t.cacheKeyFile(seg.Info, seg.file)
		}
	}
	if err == nil {
		err = query(seg.file)
	}
	if !errors.Is(err, errInvalidKeyFile) {
		return err
	}
	built, err, _ := t.indexLoads.Do(seg.keyFilePath(""), func() (any, error) {
		if err := t.writer.awaitWritten(filePosition{seg.First, seg.Bytes}); err != nil {
			return nil, err
		}
		x, err := buildIndex(t.dir, seg.Info)
		if err != nil {
			return nil, t.classifyError(seg.Info, err)
		}
		keyIndexBuilds.Inc()
		_ = writeKeyFile(t.dir, seg.Info, x.keys) // the next query builds it again
		return x.keys, nil
	})
	if err != nil {
		return err
	}
	return query(built.(*openKeys))
}

func (t *table) listHeads(seg *keySegment) (heads []keyEntry, _ error) {
	err := t.queryKeys(seg, func(x keyIndex) (err error) {
		heads, err = x.listHeads()
		return err
	})
	return heads, err
}

// cacheKeyFile keeps the directories of the newest segments. A scan of all segments therefore never evicts what it needs next time.
func (t *table) cacheKeyFile(info Info, f *keyFile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	totalBytes := 0
	for _, seg := range slices.Backward(t.segments) {
		if seg.Info == info {
			seg.keyFile = f
		}
		if seg.keyFile == nil {
			continue
		}
		if totalBytes += seg.keyFile.getDirectoryBytes() + int(seg.keyFile.header.headCount/8); totalBytes > maxKeyCacheBytes {
			seg.keyFile = nil
		}
	}
}

func (t *table) buildMissingKeyFile(info Info) {
	if getFileSize(info.keyFilePath(t.dir)) > 0 {
		return
	}
	for _, seg := range t.listKeySegments() {
		if seg.Info == info {
			_ = t.queryKeys(&seg, func(keyIndex) error { return nil }) // a read tries again
		}
	}
}
