// Package quota bounds what one key holds on one node, so that it cannot exhaust the node for the others.
//
// A key's sessions share its quotas. What a key stores in the cluster is bounded by the state machine.
package quota

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// MaxBufferBytes bounds a key's large responses and events that its clients have yet to read.
	MaxBufferBytes = 64 << 20
	// SmallBytes is the size up to which a response, or a reader's selection, is not counted.
	SmallBytes = 16 << 10
	// readerSharePercent is how many of a node's streams and long polls a key may hold, unless it is an admin's.
	readerSharePercent = 90
)

var rejections = promauto.NewCounterVec(prometheus.CounterOpts{Name: "plait_quota_rejections_total", Help: "Requests rejected, and streams ended, for a key's quota."}, []string{"quota"})

// CountRejection counts a rejection for the quota with this name, and returns err.
func CountRejection(name string, err error) error {
	rejections.WithLabelValues(name).Inc()
	return err
}

// Table has the usage of each key on this node.
type Table struct {
	// Uploads admits large request bodies.
	Uploads *Uploads
	// Encoders admits reads of records into buffers.
	Encoders *Encoders

	maxReaders int
	// fullCount is the number of accounts that have isFull set.
	fullCount atomic.Int32

	mu          sync.Mutex
	readerCount int
	accounts    map[state.ID]*account
}

type account struct {
	readerCount, bufferBytes int
	// isFull is set from reaching MaxBufferBytes until a quarter of that is free. waiters are called then.
	isFull  bool
	waiters []func()
}

// NewTable returns the table of a node that can serve maxReaders streams and long polls.
func NewTable(maxReaders int) *Table {
	return &Table{Uploads: newUploads(), maxReaders: maxReaders, Encoders: newEncoders(), accounts: map[state.ID]*account{}}
}

// update calls change with the key's account, and the table's lock held.
func (t *Table) update(key *state.Key, change func(*account) error) error {
	t.mu.Lock()
	a := t.accounts[key.GetOwnerID()]
	if a == nil {
		a = new(account)
		t.accounts[key.GetOwnerID()] = a
	}
	err := change(a)
	var waiters []func()
	switch {
	case !a.isFull && a.bufferBytes >= MaxBufferBytes:
		a.isFull = true
		t.fullCount.Add(1)
	case a.isFull && a.bufferBytes <= MaxBufferBytes/4*3:
		a.isFull, a.waiters, waiters = false, nil, a.waiters
		t.fullCount.Add(-1)
	}
	if a.readerCount == 0 && a.bufferBytes == 0 {
		delete(t.accounts, key.GetOwnerID())
	}
	t.mu.Unlock()
	for _, wake := range waiters {
		wake()
	}
	return err
}

// ErrBufferQuota rejects a request of a key whose buffers are full.
var ErrBufferQuota = problem.New(problem.Overloaded,
	"this key has reached its quota of %d MiB for unread responses and large selections on this node: read or close some of them", MaxBufferBytes>>20)

// Reader is the reservation of a stream or a long poll.
type Reader struct {
	key   *state.Key
	bytes int
}

// AcquireReader reserves a stream or a long poll. Selections get half of the buffers, which leaves the rest for events.
func (t *Table) AcquireReader(r *state.FeedRequest) (Reader, error) {
	reader := Reader{r.Key, max(0, r.EstimateBytes()-SmallBytes)}
	return reader, t.update(r.Key, func(a *account) error {
		switch maxForKey := max(1, t.maxReaders*readerSharePercent/100); {
		case a.readerCount >= maxForKey && !r.Key.Admin:
			return CountRejection("streams", problem.New(problem.Overloaded,
				"this key has reached its quota of %d streams and long polls on this node: close some, or use another node", maxForKey))
		case t.readerCount >= t.maxReaders:
			return problem.New(problem.Overloaded,
				"this node has %d streams and long polls, which is its limit: use another node, or raise its limit on open files", t.readerCount)
		case reader.bytes > 0 && a.bufferBytes+reader.bytes > MaxBufferBytes/2:
			return CountRejection("buffers", ErrBufferQuota)
		}
		t.readerCount, a.readerCount, a.bufferBytes = t.readerCount+1, a.readerCount+1, a.bufferBytes+reader.bytes
		return nil
	})
}

// ReleaseReader undoes a successful AcquireReader.
func (t *Table) ReleaseReader(r Reader) {
	_ = t.update(r.key, func(a *account) error {
		t.readerCount, a.readerCount, a.bufferBytes = t.readerCount-1, a.readerCount-1, a.bufferBytes-r.bytes
		return nil
	})
}

// AcquireBytes counts a buffer, unless the key's buffers are full.
func (t *Table) AcquireBytes(key *state.Key, size int) error {
	return t.update(key, func(a *account) error {
		if a.isFull {
			return CountRejection("buffers", ErrBufferQuota)
		}
		a.bufferBytes += size
		return nil
	})
}

// AddBytes counts a buffer that must be sent whatever the quota, or with a negative size releases any buffer. It returns the key's total.
func (t *Table) AddBytes(key *state.Key, size int) (totalBytes int) {
	_ = t.update(key, func(a *account) error {
		a.bufferBytes += size
		totalBytes = a.bufferBytes
		return nil
	})
	return totalBytes
}

// IsFull reports whether the key's buffers are full, so that its streams must encode no records.
func (t *Table) IsFull(key *state.Key) bool { return t.DeferIfFull(key, nil) }

// DeferIfFull is IsFull. If they are, wake is called when they have space again, and must not block.
func (t *Table) DeferIfFull(key *state.Key, wake func()) (isFull bool) {
	if t.fullCount.Load() > 0 {
		_ = t.update(key, func(a *account) error {
			if isFull = a.isFull; isFull && wake != nil {
				a.waiters = append(a.waiters, wake)
			}
			return nil
		})
	}
	return isFull
}
