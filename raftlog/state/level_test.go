package state

import (
	"errors"
	"testing"

	"github.com/plaitlog/plait/raftlog/record"
)

func TestUnsupportedCommandIsUndecodable(t *testing.T) {
	batch := NewBatch(RootID, IdempotencyKey{}, 0)
	batch.Add(&record.Fields{Agent: []byte("a"), Payload: []byte("0")}, Conditions{})
	batch.Command().body()[len(IdempotencyKey{})] |= knownFlags + 1
	for name, c := range map[string]Command{
		"unknown kind":  newCommand(200, RootID, 0),
		"unknown field": append(newCommand(KindCreatePublication, RootID, 0), `{"changes":{"name":"p","color":"red"}}`...),
		"unknown flag":  batch.Command(),
		"unknown level": append(newCommand(KindSetLevel, RootID, 0), `{"level":3}`...),
		"long progress": append(NewProgress(1, 1, 1), 0),
	} {
		if _, err := newFixture().applyCommand(c); !errors.Is(err, ErrUndecodable) {
			t.Errorf("%s: got %v, expected ErrUndecodable", name, err)
		}
	}
}

func TestRetiredGenerationsAreBoundedAndMonotonic(t *testing.T) {
	var retired retiredGenerations
	first := &Publication{ID: 1, Name: "p"}
	retired.retire(first, &Slot{Name: "s", Generation: 41})
	for id := range ID(2 * maxRetiredNames) {
		retired.retire(&Publication{ID: id + 2}, &Slot{Name: "other"})
	}
	if next := retired.getFirstUnused(first, "s"); next != 42 || len(retired.ByName) > maxRetiredNames+1 {
		t.Fatalf("the next generation is %d with %d names, expected 42 with at most %d", next, len(retired.ByName), maxRetiredNames+1)
	}
}
