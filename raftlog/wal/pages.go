package wal

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"os"
)

// The constants of bolt's file format, which is stable, that a traversal of its B+tree needs.
const (
	pageHeaderBytes   = 16
	elementBytes      = 16
	branchPage        = 1
	leafPage          = 2
	bucketElement     = 1
	bucketHeaderBytes = 16
)

var native = binary.NativeEndian

// metaPage is the content of one of the two pages that bolt's commits alternate between.
type metaPage [64]byte

func (m *metaPage) rootPageID() uint64 { return native.Uint64(m[16:]) }
func (m *metaPage) pageCount() uint64  { return native.Uint64(m[40:]) }
func (m *metaPage) txID() uint64       { return native.Uint64(m[48:]) }

// readNewestMeta fails unless both meta pages are valid. Bolt would silently use the older one, and so lose a commit.
func readNewestMeta(f *os.File) (newest metaPage, pageBytes int64, ok bool) {
	for i := range int64(2) {
		var m metaPage
		_, err := f.ReadAt(m[:], i*pageBytes+pageHeaderBytes)
		sum := fnv.New64a()
		if sum.Write(m[:56]); err != nil || sum.Sum64() != native.Uint64(m[56:]) {
			return m, 0, false
		}
		if pageBytes = int64(native.Uint32(m[8:])); m.txID() >= newest.txID() {
			newest = m
		}
	}
	return newest, pageBytes, true
}

// checkPages traverses the whole tree. Bolt does so too when it opens for writes, but on a goroutine whose panic cannot
// be recovered.
func checkPages(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	stat, err := f.Stat()
	if err != nil {
		return err
	}
	meta, pageBytes, ok := readNewestMeta(f)
	if !ok {
		return newCorruptionError(path, "has a checksum mismatch in a meta page")
	}
	if int64(meta.pageCount())*pageBytes > stat.Size() {
		return newCorruptionError(path, "is truncated: size=%d expected=%d", stat.Size(), int64(meta.pageCount())*pageBytes)
	}
	c := &treeChecker{f, pageBytes, meta.pageCount(), map[uint64]bool{}}
	if _, ok := c.checkSubtree(c.loadPage(meta.rootPageID())); !ok {
		return newCorruptionError(path, "has an invalid page")
	}
	return nil
}

// treeChecker traverses bolt's tree with bounds checks. Bolt's own check trusts the offsets, and crashes or loops.
type treeChecker struct {
	file      *os.File
	pageBytes int64
	pageCount uint64
	visited   map[uint64]bool
}

// checkSubtree reports whether the tree under page is valid, and returns its first key.
func (c *treeChecker) checkSubtree(page []byte) (firstKey []byte, ok bool) {
	if len(page) < pageHeaderBytes {
		return nil, false
	}
	kind, elementCount := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || pageHeaderBytes+elementCount*elementBytes > len(page) {
		return nil, false
	}
	var previousKey []byte
	for i := range elementCount {
		element := page[pageHeaderBytes+i*elementBytes:]
		keyOffset, keyBytes, valueBytes := uint64(native.Uint32(element)), uint64(native.Uint32(element[4:])), uint64(0)
		if kind == leafPage {
			keyOffset, keyBytes, valueBytes = keyBytes, uint64(native.Uint32(element[8:])), uint64(native.Uint32(element[12:]))
		}
		if keyOffset+keyBytes+valueBytes > uint64(len(element)) {
			return nil, false
		}
		key, value := element[keyOffset:keyOffset+keyBytes], element[keyOffset+keyBytes:keyOffset+keyBytes+valueBytes]
		switch {
		case bytes.Compare(key, previousKey) <= 0:
			return nil, false
		case kind == branchPage:
			if childKey, ok := c.checkSubtree(c.loadPage(native.Uint64(element[8:]))); !ok || bytes.Compare(childKey, key) < 0 {
				return nil, false
			}
		case native.Uint32(element)&bucketElement != 0:
			if _, ok := c.checkSubtree(c.loadBucket(value)); !ok {
				return nil, false
			}
		}
		if previousKey = key; i == 0 {
			firstKey = key
		}
	}
	return firstKey, true
}

// loadBucket returns the root page of a bucket, or nil. A small bucket is inlined in value.
func (c *treeChecker) loadBucket(value []byte) []byte {
	if len(value) < bucketHeaderBytes {
		return nil
	}
	if id := native.Uint64(value); id != 0 {
		return c.loadPage(id)
	}
	return value[bucketHeaderBytes:]
}

// loadPage reads a page with its overflow pages. It returns nil if any of them is out of range or already visited.
func (c *treeChecker) loadPage(id uint64) []byte {
	header := make([]byte, pageHeaderBytes)
	if _, err := c.file.ReadAt(header, int64(id)*c.pageBytes); err != nil || id < 2 || native.Uint64(header) != id {
		return nil
	}
	end := id + 1 + uint64(native.Uint32(header[12:]))
	for i := id; i < end; i++ {
		if i >= c.pageCount || c.visited[i] {
			return nil
		}
		c.visited[i] = true
	}
	page := make([]byte, int64(end-id)*c.pageBytes)
	if _, err := c.file.ReadAt(page, int64(id)*c.pageBytes); err != nil {
		return nil
	}
	return page
}
