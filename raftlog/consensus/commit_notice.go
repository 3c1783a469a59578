package consensus

import (
	"context"
	"io"
	"sync"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/entry"
)

// Raft tells a follower of a commit only with the next entries, or on a timer. A commit notice does so at once:
//
//	index u64 | term u64
const commitNoticeBytes = 16

// commitBroadcaster sends commit notices to the followers.
type commitBroadcaster struct {
	mu        sync.Mutex
	latest    entry.ID
	followers map[async.Signal]struct{}
}

func newCommitBroadcaster() *commitBroadcaster {
	return &commitBroadcaster{followers: map[async.Signal]struct{}{}}
}

func (b *commitBroadcaster) announce(latest entry.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest = latest
	for follower := range b.followers {
		follower.Notify()
	}
}

// writeNotices serves one follower. A slow one gets only the latest notice.
func (b *commitBroadcaster) writeNotices(ctx context.Context, w io.Writer) {
	announced := async.NewSignal()
	b.mu.Lock()
	b.followers[announced] = struct{}{}
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		delete(b.followers, announced)
		b.mu.Unlock()
	}()
	for buffer := make([]byte, 0, commitNoticeBytes); ; {
		select {
		case <-ctx.Done():
			return
		case <-announced:
		}
		b.mu.Lock()
		latest := b.latest
		b.mu.Unlock()
		if _, err := w.Write(le.AppendUint64(le.AppendUint64(buffer, latest.Index), latest.Term)); err != nil {
			return
		}
	}
}

func readCommitNotices(r io.Reader, in *inbox) {
	for buffer := make([]byte, commitNoticeBytes); ; {
		if _, err := io.ReadFull(r, buffer); err != nil {
			return
		}
		in.committed.Store(&entry.ID{Index: le.Uint64(buffer), Term: le.Uint64(buffer[8:])})
		in.commitPending.Notify()
	}
}
