package segment

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"sync"

	"github.com/plaitlog/plait/raftlog/record"
)

const (
	// maxRunBytes is the size at which a run of records without a key ends.
	maxRunBytes          = 16 << 10
	keyChainCount        = 1 << 16
	minHeadSlots         = 1 << 11
	expectedSegmentBytes = 66 << 20
	// maxLockedEntries is how many entries a query visits each time that it holds the lock.
	maxLockedEntries = 1024
)

// slotMultiplier keeps a writer from choosing keys that share a slot.
var slotMultiplier = rand.Uint64() | 1

// openKeys is the keyIndex of a segment that may still grow. It can be queried as it was at any cursor.
type openKeys struct {
	mu      sync.Mutex
	entries []openEntry
	// The fields below, and the links of the entries, cover only the first linkedCount.
	linkedCount int
	// These and the links of an entry hold an index into entries plus 1, or 0 for none.
	newestByKey []uint32
	// heads is a hash table by group, with linear probing. It is at most half full.
	heads     []uint32
	headCount int
}

type openEntry struct {
	keyEntry
	// replacedAt is the cursor from which it is no head, or math.MaxUint64.
	replacedAt                  uint64
	previousByKey, previousHead uint32
}

func (k *openKeys) add(r record.Record, offset int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(r.Draft().Key()) == 0 {
		k.addToRun(r, offset)
		return
	}
	// Growing in small steps would copy each entry several times.
	if n := len(k.entries); n == cap(k.entries) && n >= minHeadSlots {
		k.entries = slices.Grow(k.entries, max(n/4, min(int(int64(n)*expectedSegmentBytes/offset)-n, 1<<18)))
	}
	k.entries = append(k.entries, openEntry{keyEntry: newKeyEntry(r, offset), replacedAt: math.MaxUint64})
}

// lockLinked takes the lock, and links every entry that has been added. In bulk that is several times cheaper than in add.
func (k *openKeys) lockLinked() {
	k.mu.Lock()
	for end := len(k.entries); k.linkedCount < end; {
		if e := &k.entries[k.linkedCount]; !e.isRun() {
			k.linkEntry(e, uint32(k.linkedCount+1))
		}
		if k.linkedCount++; 2*k.headCount > len(k.heads) {
			k.growHeads()
		}
		k.yieldLockAt(k.linkedCount)
	}
}

// yieldLockAt lets add run once in every maxLockedEntries steps.
func (k *openKeys) yieldLockAt(step int) {
	if step%maxLockedEntries == 0 {
		k.mu.Unlock()
		runtime.Gosched()
		k.mu.Lock()
	}
}

func (k *openKeys) linkEntry(e *openEntry, link uint32) {
	if k.heads == nil {
		k.newestByKey, k.heads = make([]uint32, keyChainCount), make([]uint32, minHeadSlots)
	}
	e.previousByKey, k.newestByKey[e.keyHash%keyChainCount] = k.newestByKey[e.keyHash%keyChainCount], link
	switch head := k.findHead(&e.keyEntry); {
	case *head == 0:
		*head, k.headCount = link, k.headCount+1
	case e.replaces(&k.entries[*head-1].keyEntry):
		k.entries[*head-1].replacedAt, e.previousHead = e.cursor, *head
		*head = link
	default:
		e.replacedAt = e.cursor
	}
}

// findHead returns the slot of e's group, or the empty slot for it.
func (k *openKeys) findHead(e *keyEntry) *uint32 {
	for i := (e.groupHash * slotMultiplier >> 32) % uint64(len(k.heads)); ; i = (i + 1) % uint64(len(k.heads)) {
		if link := k.heads[i]; link == 0 || k.entries[link-1].getGroup() == e.getGroup() {
			return &k.heads[i]
		}
	}
}

func (k *openKeys) growHeads() {
	k.heads = make([]uint32, 8*len(k.heads))
	for i := range k.linkedCount {
		if e := &k.entries[i]; !e.isRun() && e.replacedAt == math.MaxUint64 {
			*k.findHead(&e.keyEntry) = uint32(i + 1)
		}
	}
}

func (k *openKeys) addToRun(r record.Record, offset int64) {
	if n := len(k.entries); n == 0 || !k.entries[n-1].isRun() || k.entries[n-1].size >= maxRunBytes {
		k.entries = append(k.entries, openEntry{keyEntry: keyEntry{location: location{offset: uint32(offset)}}, replacedAt: math.MaxUint64})
	}
	run := &k.entries[len(k.entries)-1]
	run.cursor, run.size, run.agentHash = r.Cursor(), run.size+uint32(len(r)), run.agentHash|getAgentBit(hashName(r.Draft().Agent()))
}

func (k *openKeys) visitKey(keyHash uint32, visit func(location) bool) error {
	k.lockLinked()
	entries, link := k.entries, uint32(0)
	if k.heads != nil {
		link = k.newestByKey[keyHash%keyChainCount]
	}
	k.mu.Unlock()
	// These fields of a linked entry never change.
	for link != 0 && (entries[link-1].keyHash != keyHash || visit(entries[link-1].location)) {
		link = entries[link-1].previousByKey
	}
	return nil
}

func (k *openKeys) listHeads() ([]keyEntry, error) {
	k.lockLinked()
	heads := make([]keyEntry, 0, k.headCount)
	k.mu.Unlock()
	k.visitHeads(0, math.MaxUint64-1, func(e *keyEntry) bool {
		heads = append(heads, *e)
		return true
	})
	return heads, nil
}

// visitHeads passes visit the entries after a cursor that were heads at horizon, until it returns false. visit must not call k.
func (k *openKeys) visitHeads(after, horizon uint64, visit func(*keyEntry) bool) {
	k.lockLinked()
	defer k.mu.Unlock()
	for i := sort.Search(len(k.entries), func(i int) bool { return k.entries[i].cursor > after }); i < len(k.entries); i++ {
		e := &k.entries[i]
		if e.replacedAt > horizon && !visit(&e.keyEntry) || e.cursor >= horizon {
			return
		}
		k.yieldLockAt(i + 1)
	}
}

// hasReplacement reports whether a record up to horizon replaces e.
func (k *openKeys) hasReplacement(e *keyEntry, horizon uint64) bool {
	k.lockLinked()
	defer k.mu.Unlock()
	if k.heads == nil || e.isRun() {
		return false
	}
	link := *k.findHead(e)
	for link != 0 && k.entries[link-1].cursor > horizon {
		link = k.entries[link-1].previousHead
	}
	return link != 0 && k.entries[link-1].replaces(e)
}
