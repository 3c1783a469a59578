package segment

// maxCacheBytes bounds the sealed indexes in memory: about 80 segments of 200-byte records.
const maxCacheBytes = 48 << 20

// indexCache decides which segments keep their sealed index in memory. It evicts in order of loading.
type indexCache struct {
	segments  []*segment
	sizeBytes int
}

// add sets seg.index to sealed, unless seg already has a sealed index.
func (c *indexCache) add(seg *segment, sealed *index) {
	if seg.index != nil && seg.index.openPostings == nil {
		return
	}
	for len(c.segments) > 0 && c.sizeBytes+sealed.sizeBytes() > maxCacheBytes {
		oldest := c.segments[0]
		c.segments, c.sizeBytes, oldest.index = c.segments[1:], c.sizeBytes-oldest.index.sizeBytes(), nil
	}
	seg.index, c.segments, c.sizeBytes = sealed, append(c.segments, seg), c.sizeBytes+sealed.sizeBytes()
}
