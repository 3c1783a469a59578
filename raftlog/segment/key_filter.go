package segment

import "slices"

// keyFilter selects locations by the hashes of their agent and key. A nil list selects all.
type keyFilter struct {
	// These are sorted.
	agentHashes, keyHashes []uint32
	agentBits              uint32
}

func newKeyFilter(agents, keys []string) keyFilter {
	hashNames := func(names []string) (hashes []uint32) {
		for _, name := range names {
			hashes = append(hashes, hashName([]byte(name)))
		}
		slices.Sort(hashes)
		return slices.Compact(hashes)
	}
	f := keyFilter{agentHashes: hashNames(agents), keyHashes: hashNames(keys)}
	for _, agentHash := range f.agentHashes {
		f.agentBits |= getAgentBit(agentHash)
	}
	return f
}

func selectsHash(hashes []uint32, hash uint32) bool {
	_, isFound := slices.BinarySearch(hashes, hash)
	return isFound || hashes == nil
}

func (f *keyFilter) selectsRun(agentBits uint32) bool {
	return f.keyHashes == nil && (f.agentHashes == nil || f.agentBits&agentBits != 0)
}

func (f *keyFilter) selects(e *keyEntry) bool {
	if e.isRun() {
		return f.selectsRun(e.agentHash)
	}
	return selectsHash(f.agentHashes, e.agentHash) && selectsHash(f.keyHashes, e.keyHash)
}

// maySelectAny is false if the file's directory shows that the filter selects nothing of its segment.
func (f *keyFilter) maySelectAny(file *keyFile) bool {
	mayHaveAgent := f.agentHashes == nil || slices.ContainsFunc(f.agentHashes, func(hash uint32) bool { return file.filter.mayContain(^hash) })
	return f.selectsRun(file.header.runAgentBits) || mayHaveAgent && (f.keyHashes == nil || slices.ContainsFunc(f.keyHashes, file.filter.mayContain))
}
