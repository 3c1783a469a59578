package state

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/plaitlog/plait/raftlog/record"
)

// Snapshot is a point-in-time copy of the state. Later commands do not change it, so it can be encoded without a lock.
type Snapshot struct {
	Metadata     Metadata                `json:"log"`
	Agents       []*Agent                `json:"agents"`
	Publications []*Publication          `json:"publications"`
	Slots        []*Slot                 `json:"slots"`
	Keys         []*Key                  `json:"keys"`
	Origins      map[uint64]originWindow `json:"origins"`
	Generations  retiredGenerations      `json:"generations,omitzero"`
	// KeyCount and QueueCount size the idempotency table, which follows the JSON. Level 1 has no QueueCount.
	KeyCount   int `json:"receipts"`
	QueueCount int `json:"idempotency_queues,omitzero"`

	queues []*queueContents
}

// BeginCapture is a change to the state, and takes constant time. It returns a function that must be called once, and returns
// the state as it is now. That function holds readLock, which must exclude changes, only in short steps.
func (s *State) BeginCapture() func(readLock sync.Locker) *Snapshot {
	snapshot := &Snapshot{Metadata: s.Metadata, Origins: s.origins.copyWindows(), Generations: s.generations.clone()}
	agents, publications, slots, keys := s.Agents.beginCapture(), s.Publications.beginCapture(), s.Slots.beginCapture(), s.Keys.beginCapture()
	queues := s.idempotency.byScope.beginCapture()
	return func(readLock sync.Locker) *Snapshot {
		snapshot.Agents, snapshot.Publications, snapshot.Slots, snapshot.Keys = agents(readLock), publications(readLock), slots(readLock), keys(readLock)
		for _, q := range queues(readLock) {
			snapshot.queues, snapshot.KeyCount = append(snapshot.queues, &q.queueContents), snapshot.KeyCount+len(q.entries)
		}
		if snapshot.Metadata.IsLevel2() {
			snapshot.QueueCount = len(snapshot.queues)
		}
		return snapshot
	}
}

// TakeSnapshot captures a state that no other goroutine uses.
func (s *State) TakeSnapshot() *Snapshot { return s.BeginCapture()(new(sync.Mutex)) }

// ResetIdentity converts the snapshot to that of a new cluster with the same data: another identity, no sessions and no
// streams.
func (snapshot *Snapshot) ResetIdentity() {
	snapshot.Metadata.ID, snapshot.Metadata.RootHash, snapshot.Metadata.RootHolder, snapshot.Metadata.Removed, snapshot.Metadata.Horizon, snapshot.Origins = 0, Hash{}, "", nil, 0, nil
	snapshot.Metadata.Recoveries, snapshot.Metadata.VoterLimits = nil, nil
	snapshot.Keys = removeSessions(snapshot.Keys)
	for _, slot := range snapshot.Slots {
		if slot.Holder != (Holder{}) && snapshot.Metadata.IsLevel2() {
			slot.SentThrough = snapshot.Metadata.Last
		}
		slot.Holder = Holder{}
	}
}

// removeSessions also links each key that a session created to that session's key.
func removeSessions(keys []*Key) []*Key {
	owners := map[ID]ID{}
	for _, k := range keys {
		if k.IsSession() {
			owners[k.ID] = k.Owner
		}
	}
	keys = slices.DeleteFunc(keys, (*Key).IsSession)
	for _, k := range keys {
		k.Ancestor = cmp.Or(owners[k.Ancestor], k.Ancestor)
	}
	return keys
}

// Encode writes the snapshot as JSON, followed by its idempotency table in binary.
func (snapshot *Snapshot) Encode(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if err := json.MarshalWrite(out, snapshot, json.Deterministic(true)); err != nil {
		return err
	}
	if !snapshot.Metadata.IsLevel2() {
		encodeLevel1Keys(out, snapshot.queues)
	}
	for i := range snapshot.QueueCount {
		snapshot.queues[i].encode(out)
	}
	return out.Flush()
}

// DecodeSnapshot reads what Encode wrote, up to the end of r.
func DecodeSnapshot(r io.Reader) (*Snapshot, error) {
	snapshot, decoder := &Snapshot{}, jsontext.NewDecoder(r)
	err := json.UnmarshalDecode(decoder, snapshot, json.RejectUnknownMembers(true))
	if err == nil && (snapshot.KeyCount < 0 || snapshot.KeyCount > 2*maxTotalWeight || snapshot.QueueCount != 0 && !snapshot.Metadata.IsLevel2()) {
		err = errInvalidQueue
	}
	in := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(decoder.UnreadBuffer()), r), 64<<10)
	if err == nil && !snapshot.Metadata.IsLevel2() {
		snapshot.queues, err = decodeLevel1Keys(in, snapshot.KeyCount)
	}
	for d := (queueDecoder{in: in}); err == nil && len(snapshot.queues) < snapshot.QueueCount; {
		var q queueContents
		q, err = d.decodeQueue()
		snapshot.queues = append(snapshot.queues, &q)
	}
	if err == nil {
		if _, err = in.ReadByte(); errors.Is(err, io.EOF) {
			return snapshot, nil
		} else if err == nil {
			err = errors.New("trailing data")
		}
	}
	return nil, fmt.Errorf("%w: decode the state snapshot: %w", record.ErrCorrupt, err)
}

// Restore builds a state from snapshot, and takes ownership of it.
func Restore(snapshot *Snapshot, sink Sink) (*State, error) {
	if slices.Contains(snapshot.Agents, nil) || slices.Contains(snapshot.Publications, nil) || slices.Contains(snapshot.Slots, nil) || slices.Contains(snapshot.Keys, nil) {
		return nil, fmt.Errorf("%w: the state snapshot has a null row", record.ErrCorrupt)
	}
	s := newState(sink, len(snapshot.Agents), newIdempotencyTable(snapshot.KeyCount, len(snapshot.queues)))
	s.Metadata, s.generations = snapshot.Metadata, snapshot.Generations
	// The idempotency table shares nothing with the other tables, and takes as long to build.
	var building sync.WaitGroup
	defer building.Wait()
	building.Go(func() {
		for _, q := range snapshot.queues {
			s.idempotency.addQueue(*q)
		}
	})
	for _, a := range snapshot.Agents {
		s.Agents.put(a.Name, a)
	}
	for _, p := range snapshot.Publications {
		s.Publications.store(p)
		s.trackCoverage(p.Coverage)
	}
	for _, slot := range snapshot.Slots {
		if s.Publications.Get(slot.Publication) == nil || s.Slots.add(slot) != nil {
			return nil, fmt.Errorf("%w: the state snapshot has an invalid slot %q", record.ErrCorrupt, slot.Name)
		}
	}
	for _, k := range snapshot.Keys {
		s.Keys.add(k)
	}
	for id, window := range snapshot.Origins {
		s.origins[id] = &window
	}
	return s, nil
}
