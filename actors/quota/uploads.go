package quota

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// These bound the large request bodies in progress, from their first large read to their response.
	maxKeyUploadBytes  = 32 << 20
	maxNodeUploadBytes = 3 * maxKeyUploadBytes
	// Beyond that, up to maxKeyUploads of a key wait for up to uploadTimeout, while TCP holds back their senders.
	maxKeyUploads = 256
	uploadTimeout = 5 * time.Second
)

// Uploads admits large request bodies in order of arrival. Each takes several times its size in memory until it is committed.
type Uploads struct {
	byKey *keyedSemaphore
	node  *semaphore.Weighted
}

func newUploads() *Uploads {
	return &Uploads{newKeyedSemaphore(maxKeyUploadBytes, maxKeyUploads), semaphore.NewWeighted(maxNodeUploadBytes)}
}

// Acquire waits until a body of this size may be read.
func (u *Uploads) Acquire(ctx context.Context, key *state.Key, size int64) (release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	if !u.byKey.acquire(ctx, key, size) {
		return nil, CountRejection("uploads", problem.New(problem.Overloaded,
			"this key has reached its quota of %d MiB for large requests in progress on this node: slow down", maxKeyUploadBytes>>20))
	}
	if u.node.Acquire(ctx, size) != nil {
		u.byKey.release(key, size)
		return nil, problem.New(problem.Overloaded, "this node is receiving %d MiB of large requests, which is the limit: slow down", maxNodeUploadBytes>>20)
	}
	return func() {
		u.node.Release(size)
		u.byKey.release(key, size)
	}, nil
}
