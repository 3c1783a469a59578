package edge

import (
	"testing"

	"pgregory.net/rapid"
)

func TestRewindHistoryCoversTheUnreadWindowInBoundedMemory(t *testing.T) {
	const maxWriteBytes, maxQueuedBytes = 1 << 20, 4 << 20
	rapid.Check(t, func(t *rapid.T) {
		var history rewindHistory
		var writtenBytes, confirmedBytes uint64
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]uint64{300, 70_000, 200_000, maxWriteBytes}), 0, 300).Draw(t, "writes") {
			writtenBytes += size
			confirmedBytes = max(confirmedBytes, writtenBytes-min(writtenBytes, rapid.Uint64Max(maxQueuedBytes).Draw(t, "queued")))
			// Each cursor equals its offset.
			if history.add(writeEnd{writtenBytes, writtenBytes}) {
				history.advance(confirmedBytes)
			}
			if len(history.entries) > (maxUnreadBytes+maxQueuedBytes)/rewindStepBytes+1 {
				t.Fatalf("the history has %d entries", len(history.entries))
			}
		}
		history.advance(confirmedBytes)
		repeatedBytes := confirmedBytes - history.base.cursor
		if repeatedBytes < min(confirmedBytes, maxUnreadBytes) || repeatedBytes >= maxUnreadBytes+rewindStepBytes+maxWriteBytes {
			t.Fatalf("a rewind repeats %d of %d confirmed bytes", repeatedBytes, confirmedBytes)
		}
	})
}
