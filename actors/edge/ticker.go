package edge

import (
	"sync"
	"time"
)

// A stream with unconfirmed or unsaved progress gets a tick every tickInterval. Streams are staggered
// in tickGroupCount groups: reports that travel together are cheap, but all at once would delay records.
const (
	tickInterval   = 180 * time.Millisecond
	tickGroupCount = 4
)

// ticker sends one tick to each edge that has scheduled one.
type ticker struct {
	mu        sync.Mutex
	groups    [tickGroupCount][]*mailbox
	nextGroup int
}

func (t *ticker) schedule(number uint64, m *mailbox) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.groups[number%tickGroupCount] = append(t.groups[number%tickGroupCount], m)
}

func (t *ticker) tickNextGroup() {
	t.mu.Lock()
	due := t.groups[t.nextGroup]
	t.groups[t.nextGroup], t.nextGroup = nil, (t.nextGroup+1)%tickGroupCount
	t.mu.Unlock()
	for _, m := range due {
		m.send(tick{})
	}
}
