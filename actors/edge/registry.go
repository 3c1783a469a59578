package edge

import (
	"maps"
	"slices"
	"sync"

	"github.com/plaitlog/plait/raftlog/consensus"
)

// registry numbers one node's streams.
type registry struct {
	// streams counts the entries of mailboxes.
	streams sync.WaitGroup

	mu sync.Mutex
	// mailboxes has nil for a stream that is reserved and has not started.
	mailboxes  map[uint64]*mailbox
	lastNumber uint64
	isClosed   bool
}

func (r *registry) reserve() (number uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isClosed {
		return 0, consensus.ErrUnavailable
	}
	r.lastNumber++
	r.mailboxes[r.lastNumber] = nil
	r.streams.Add(1)
	return r.lastNumber, nil
}

// activate reports whether the registry has closed since the stream was reserved.
func (r *registry) activate(number uint64, m *mailbox) (isClosed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mailboxes[number] = m
	return r.isClosed
}

func (r *registry) remove(number uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.mailboxes, number)
	r.streams.Done()
}

func (r *registry) get(number uint64) *mailbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mailboxes[number]
}

func (r *registry) countStreams() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.mailboxes)
}

// close rejects every later reservation.
func (r *registry) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isClosed = true
}

func (r *registry) broadcast(message any) {
	r.mu.Lock()
	mailboxes := slices.Collect(maps.Values(r.mailboxes))
	r.mu.Unlock()
	for _, m := range mailboxes {
		if m != nil {
			m.send(message)
		}
	}
}
