package segment

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/plaitlog/plait/raftlog/record"
)

const (
	locationsPerBucket = 128
	filterBitsPerHash  = 10
)

var (
	keyFileMagic = [8]byte{'p', 'l', 'a', 'i', 't', 'k', 'y', '1'}
	// errInvalidKeyFile means that the file must be built again.
	errInvalidKeyFile = errors.New("a key index is missing or corrupt")
)

// keyFile is the keyIndex of a sealed segment. The file is only a cache, and has the machine's byte order:
//
//	header | buckets | filter | checksum of those u32 | locations of the records with a key, by bucket | heads
//
// The first three parts are in memory.
type keyFile struct {
	path    string
	header  keyFileHeader
	buckets []keyBucket
	// filter has the hashes of the keys, and the complements of those of their agents.
	filter bloomFilter
	// survivors caches what compact reads have found, or is nil.
	survivors atomic.Pointer[survivorSet]
}

type keyFileHeader struct {
	magic                                              [8]byte
	segment                                            Info
	bucketCount, filterWords, locationCount, headCount uint32
	headsChecksum, runAgentBits                        uint32
}

// keyBucket describes the locations whose key hash has one remainder. end is the index after its last one.
type keyBucket struct{ end, checksum uint32 }

// bloomFilter sets four bits of one word for each hash.
type bloomFilter []uint64

func (f bloomFilter) locate(hash uint32) (word *uint64, mask uint64) {
	bits := uint64(hash) * 0x9e3779b97f4a7c15
	return &f[uint64(hash)*uint64(len(f))>>32], 1<<(bits>>58) | 1<<(bits>>52&63) | 1<<(bits>>46&63) | 1<<(bits>>40&63)
}

func newBloomFilter(hashCount int) bloomFilter {
	return make(bloomFilter, hashCount*filterBitsPerHash/64+1)
}

func (f bloomFilter) add(hash uint32) {
	word, mask := f.locate(hash)
	*word |= mask
}

func (f bloomFilter) mayContain(hash uint32) bool {
	word, mask := f.locate(hash)
	return *word&mask == mask
}

// asBytes returns the memory of values, which must have neither pointers nor padding.
func asBytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// writeKeyFile takes the index of a sealed segment.
func writeKeyFile(dir string, info Info, k *openKeys) error {
	heads, _ := k.listHeads()
	h := keyFileHeader{magic: keyFileMagic, segment: info, headCount: uint32(len(heads)), headsChecksum: record.Checksum(asBytes(heads))}
	agentHashes := map[uint32]bool{}
	for i := range k.entries {
		if e := &k.entries[i]; e.isRun() {
			h.runAgentBits |= e.agentHash
		} else {
			h.locationCount, agentHashes[e.agentHash] = h.locationCount+1, true
		}
	}
	filter, buckets := newBloomFilter(k.headCount+len(agentHashes)), make([]keyBucket, h.locationCount/locationsPerBucket+1)
	h.bucketCount, h.filterWords = uint32(len(buckets)), uint32(len(filter))
	for agentHash := range agentHashes {
		filter.add(^agentHash)
	}
	// A counting sort, in which end is first each bucket's count and then its next free index.
	for i := range k.entries {
		if e := &k.entries[i]; !e.isRun() {
			filter.add(e.keyHash)
			buckets[e.keyHash%h.bucketCount].end++
		}
	}
	locations, start := make([]location, h.locationCount), uint32(0)
	for i := range buckets {
		buckets[i].end, start = start, start+buckets[i].end
	}
	for i := range k.entries {
		if e := &k.entries[i]; !e.isRun() {
			b := &buckets[e.keyHash%h.bucketCount]
			locations[b.end], b.end = e.location, b.end+1
		}
	}
	for i, start := 0, uint32(0); i < len(buckets); i, start = i+1, buckets[i].end {
		buckets[i].checksum = record.Checksum(asBytes(locations[start:buckets[i].end]))
	}
	directory := slices.Concat(asBytes([]keyFileHeader{h}), asBytes(buckets), asBytes(filter))
	f, err := os.OpenFile(info.keyFilePath(dir), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	for _, part := range [][]byte{directory, asBytes([]uint32{record.Checksum(directory)}), asBytes(locations), asBytes(heads)} {
		if err == nil {
			_, err = f.Write(part)
		}
	}
	if err = errors.Join(err, f.Close()); err != nil {
		// The disk may be full.
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// readKeyFilePart fills the buffers from consecutive bytes of a file.
func readKeyFilePart(path string, offset int, buffers ...[]byte) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return errInvalidKeyFile
	} else if err != nil {
		return err
	}
	defer f.Close()
	for _, buffer := range buffers {
		if _, err := f.ReadAt(buffer, int64(offset)); err != nil {
			return errInvalidKeyFile
		}
		offset += len(buffer)
	}
	return nil
}

func openKeyFile(dir string, info Info) (*keyFile, error) {
	f, headers, checksum := &keyFile{path: info.keyFilePath(dir)}, make([]keyFileHeader, 1), make([]uint32, 1)
	if err := readKeyFilePart(f.path, 0, asBytes(headers)); err != nil {
		return nil, err
	}
	h := headers[0]
	if h.magic != keyFileMagic || h.segment != info || uint64(max(h.bucketCount, h.filterWords)) > info.Records+1 {
		return nil, errInvalidKeyFile
	}
	f.header, f.buckets, f.filter = h, make([]keyBucket, h.bucketCount), make(bloomFilter, h.filterWords)
	if err := readKeyFilePart(f.path, len(asBytes(headers)), asBytes(f.buckets), asBytes(f.filter), asBytes(checksum)); err != nil {
		return nil, err
	}
	if record.Checksum(asBytes(headers), asBytes(f.buckets), asBytes(f.filter)) != checksum[0] {
		return nil, errInvalidKeyFile
	}
	return f, nil
}

// getDirectoryBytes returns the size of what precedes the locations.
func (f *keyFile) getDirectoryBytes() int {
	return int(unsafe.Sizeof(f.header)) + len(asBytes(f.buckets)) + len(asBytes(f.filter)) + 4
}

// readSection fills buffer from the location with this index on, and verifies it.
func (f *keyFile) readSection(buffer []byte, locationIndex, checksum uint32) error {
	err := readKeyFilePart(f.path, f.getDirectoryBytes()+int(locationIndex)*int(unsafe.Sizeof(location{})), buffer)
	if err == nil && record.Checksum(buffer) != checksum {
		return errInvalidKeyFile
	}
	return err
}

func (f *keyFile) visitKey(keyHash uint32, visit func(location) bool) error {
	if !f.filter.mayContain(keyHash) {
		return nil
	}
	i, start := keyHash%f.header.bucketCount, uint32(0)
	if i > 0 {
		start = f.buckets[i-1].end
	}
	locations := make([]location, f.buckets[i].end-start)
	if err := f.readSection(asBytes(locations), start, f.buckets[i].checksum); err != nil {
		return err
	}
	for _, l := range slices.Backward(locations) {
		if l.keyHash == keyHash && !visit(l) {
			break
		}
	}
	return nil
}

func (f *keyFile) listHeads() ([]keyEntry, error) {
	heads := make([]keyEntry, f.header.headCount)
	return heads, f.readSection(asBytes(heads), f.header.locationCount, f.header.headsChecksum)
}
