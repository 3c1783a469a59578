package segment

import (
	"context"
	"io"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
)

const (
	scrubInterval       = 24 * time.Hour
	scrubBytesPerSecond = 32 << 20
)

// Scrub reads every segment at once and then daily, so that corruption is found while the other replicas are still valid.
// It also builds the key indexes that are missing, as those of format 1 are.
func (t *table) Scrub(ctx context.Context) {
	for isRunning := true; isRunning; isRunning = async.Sleep(ctx, scrubInterval) {
		for _, info := range t.List() {
			// Corruption stops the node.
			_ = t.Export(io.Discard, info)
			t.buildMissingKeyFile(info)
			if !async.Sleep(ctx, time.Duration(info.Bytes)*time.Second/scrubBytesPerSecond) {
				return
			}
		}
	}
}
