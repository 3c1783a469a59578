package state

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitlog/plait/raftlog/record"
)

func drawCommand(t *rapid.T, fix *fixture) Command {
	drawName := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "name") }
	ref := SlotRef{drawName("p", "q"), drawName("s", "t")}
	position := Position{At: fix.Head - min(fix.Head, rapid.Uint64Range(0, 5000).Draw(t, "back"))}
	var op Op
	switch rapid.IntRange(0, 15).Draw(t, "kind") {
	case 0:
		op = &CreatePublication{PublicationChanges{Name: &ref.Publication}}
	case 1:
		op = &UpdatePublication{ref.Publication, PublicationChanges{Agents: []string{drawName("a", "b")}, SetAgents: true}}
	case 2:
		op = &CreateSlot{Publication: ref.Publication, Name: ref.Slot, Start: position, Explicit: new(rapid.Bool().Draw(t, "explicit"))}
	case 3:
		op = &Ack{Ref: ref, Through: position}
	case 4:
		op = &Seek{Ref: ref, To: position}
	case 5:
		op = &Attach{Ref: ref, Holder: Holder{Edge: fix.seq}}
	case 6:
		op = &UpdateSlot{Ref: ref, Explicit: rapid.Bool().Draw(t, "explicit")}
	case 7:
		if _, slot, err := fix.FindSlot(Root, ref); err == nil {
			return NewProgress(slot.ID, slot.Generation-rapid.Uint64Range(0, 1).Draw(t, "stale"), position.At)
		}
		return NewBarrier()
	case 8:
		op = &SetLevel{Level: MaxLevel}
	case 9:
		op = &DeleteSlot{ref}
	case 10:
		trim := &Trim{From: fix.Trimmed, Last: map[string]RecordPosition{}, Forced: true}
		for _, r := range fix.records {
			if fix.Trimmed < r.Cursor() && r.Cursor() <= position.At {
				trim.Last[string(r.Draft().Agent())] = RecordPosition{r.Seq(), r.Cursor()}
			}
		}
		op = trim
	default:
		var batchKey IdempotencyKey
		if key := drawName("", "", "1", "2"); key != "" {
			batchKey = NewIdempotencyKey("", nil, key)
		}
		b := NewBatch(RootID, batchKey, 0)
		for range rapid.IntRange(1, 4).Draw(t, "records") {
			agent, conditions := []byte(drawName("a", "b")), Conditions{}
			if key := drawName("", "", "1", "2", "3"); key != "" {
				conditions.Key = NewIdempotencyKey("", agent, key)
			}
			b.Add(&record.Fields{Agent: agent, Payload: []byte("0")}, conditions)
		}
		if batchKey == (IdempotencyKey{}) && fix.IsLevel2() && rapid.Bool().Draw(t, "nonAtomic") {
			b.MakeNonAtomic()
		}
		return b.Command()
	}
	c, _ := Encode(op, RootID)
	return c
}

// Replica a runs continuously, and replica b is restarted from snapshots. Both receive resent commands, and the clock
// jumps in both directions.
func TestReplicasAgreeAndCursorsAreMonotonic(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		a, b := newFixture(), newFixture()
		var sent []Command
		for range rapid.IntRange(1, 80).Draw(rt, "steps") {
			a.now += uint64(rapid.Int64Range(-2000, 3000).Draw(rt, "tick")) + rapid.SampledFrom([]uint64{0, 0, 0, 0, minKeyLifetime, keyLifetime / 2}).Draw(rt, "jump")
			c, isResend := a.stampCommand(drawCommand(rt, a)), len(sent) > 0 && rapid.IntRange(0, 4).Draw(rt, "resend") == 0
			if isResend {
				c = rapid.SampledFrom(sent).Draw(rt, "resent command")
			}
			sent = append(sent, c)
			head, count, before := a.Head, len(a.records), slices.Collect(a.Slots.IterateAfter(0))
			_, err := a.Apply(c, a.now, true)
			_, _ = b.Apply(c, a.now, false)
			if a.Head <= head || err != nil && len(a.records) != count || isResend && c.Kind() != KindBarrier && !errors.Is(err, ErrDuplicateCommand) {
				rt.Fatalf("head %d to %d, records %d to %d, resent %t, error %v", head, a.Head, count, len(a.records), isResend, err)
			}
			for _, old := range before {
				current := a.Slots.Get(old.ID)
				if current == nil {
					continue
				}
				if current.Seeks == old.Seeks && current.ResumeCursor() < old.ResumeCursor() || current.Start > current.Acked || current.Acked > current.Cursor || current.Cursor > a.Head {
					rt.Fatalf("the slot went from %+v to %+v", old, current)
				}
			}
			if rapid.IntRange(0, 5).Draw(rt, "restart") == 0 {
				b = b.reload(t)
			}
		}
		if !bytes.Equal(encodeSorted(t, a.State), encodeSorted(t, b.State)) || !slices.EqualFunc(a.records, b.records, func(x, y record.Record) bool { return bytes.Equal(x, y) }) {
			rt.Fatalf("the replicas differ:\n%s\n%s", encodeSorted(t, a.State), encodeSorted(t, b.State))
		}
		seqs, last := map[string]uint64{}, uint64(0)
		for _, r := range a.records {
			agent := string(r.Draft().Agent())
			if seqs[agent]++; r.Seq() != seqs[agent] || r.Cursor() <= last || r.ID().Cursor() != r.Cursor() {
				rt.Fatalf("seq %d at cursor %d follows seq %d and cursor %d", r.Seq(), r.Cursor(), seqs[agent]-1, last)
			}
			last = r.Cursor()
		}
	})
}

func TestACaptureIsTheStateAtItsBeginning(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		fix := newFixture()
		applyCommands := func() {
			for range rapid.IntRange(0, 40).Draw(rt, "steps") {
				fix.now += rapid.SampledFrom([]uint64{1000, 1000, 1000, keyLifetime / 2}).Draw(rt, "tick")
				_, _ = fix.Apply(fix.stampCommand(drawCommand(rt, fix)), fix.now, true)
			}
		}
		applyCommands()
		expected, finishCapture := encodeSorted(t, fix.State), fix.BeginCapture()
		applyCommands()
		snapshot := finishCapture(new(sync.Mutex))
		applyCommands()
		if actual := encodeSortedSnapshot(t, snapshot); !bytes.Equal(actual, expected) {
			rt.Fatalf("got:\n%s\nexpected:\n%s", actual, expected)
		}
	})
}

// changingLock calls change whenever a capture releases it.
type changingLock struct{ change func() }

func (changingLock) Lock()     {}
func (l changingLock) Unlock() { l.change() }

func TestRowsThatChangeBetweenTheStepsOfACaptureAreCopiedOnce(t *testing.T) {
	const rowCount = 5 * captureStepRows
	m, random := rowMap[int, *int]{rows: map[int]*int{}, cloneRow: func(row *int) *int { return new(*row) }}, rand.New(rand.NewPCG(1, 2))
	for key := range rowCount {
		m.rows[key] = new(key)
	}
	rows := m.beginCapture()(changingLock{func() {
		for range rowCount / 2 {
			key := random.IntN(3 * rowCount)
			if m.beforeChange(key); m.rows[key] == nil {
				m.rows[key] = new(-1)
			} else if *m.rows[key] = -1; random.IntN(2) == 0 {
				delete(m.rows, key)
			}
		}
	}})
	slices.SortFunc(rows, func(a, b *int) int { return *a - *b })
	for i, row := range rows {
		if *row != i || len(rows) != rowCount {
			t.Fatalf("row %d of %d is %d", i, len(rows), *row)
		}
	}
}

func TestCommandOfEvictedOriginIsNotAppliedTwice(t *testing.T) {
	fix := newFixture()
	newWrite := func(origin uint64) Command {
		b := NewBatch(RootID, IdempotencyKey{}, 0)
		b.Add(&record.Fields{Agent: []byte("a"), Payload: []byte("0")}, Conditions{})
		b.Command().Stamp(origin, 1, 1, fix.Head)
		return b.Command()
	}
	first := newWrite(1)
	for origin, c := uint64(2), first; origin < maxOrigins+10; origin, c = origin+1, newWrite(origin) {
		if _, err := fix.Apply(c, startTime, false); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := fix.Apply(first, startTime, false); !errors.Is(err, ErrDuplicateCommand) || len(fix.origins) > maxOrigins {
		t.Fatalf("got %v, with %d origins", err, len(fix.origins))
	}
}

// newPopulatedFixture returns a state with a row in every table, and the commands that built it.
func newPopulatedFixture() (*fixture, []Command) {
	fix, ref := newFixture(), SlotRef{"p", "s"}
	b := NewBatch(RootID, IdempotencyKey{1}, 0)
	b.Add(&record.Fields{Agent: []byte("a"), Key: []byte("k"), Audience: []string{"x"}, Payload: []byte("{}")}, Conditions{HasExpectedSeq: true, Key: IdempotencyKey{2}})
	commands := []Command{b.Command(), NewBarrier(), NewProgress(1, 1, 1)}
	for _, op := range []Op{
		&CreatePublication{PublicationChanges{Name: new("p")}}, &CreateSlot{Publication: "p", Name: "s"}, &Attach{Ref: ref}, &Ack{Ref: ref, Through: Latest},
		&CreateKey{Read: []string{"a*"}, Consume: []string{"p"}, TTLMs: 5}, &Trim{Last: map[string]RecordPosition{"a": {1, startTime}}}, &SetRoot{Hash: Hash{1}},
	} {
		c, _ := Encode(op, RootID)
		commands = append(commands, c)
	}
	_, _ = fix.applyOp(&SetLevel{Level: MaxLevel}, RootID)
	for _, c := range commands {
		_, _ = fix.Apply(c, startTime, true)
	}
	return fix, commands
}

func FuzzCommand(f *testing.F) {
	_, seeds := newPopulatedFixture()
	for _, c := range seeds {
		f.Add([]byte(c))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		fix, _ := newPopulatedFixture()
		if c := Command(raw); c.IsValid() {
			count := len(fix.records)
			if _, err := fix.Apply(c, startTime+1, true); err != nil && len(fix.records) != count {
				t.Fatalf("a rejected command wrote records: %v", err)
			}
			if !bytes.Equal(encodeSorted(t, fix.State), encodeSorted(t, fix.reload(t).State)) {
				t.Fatal("the state does not survive a snapshot")
			}
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	fix, _ := newPopulatedFixture()
	f.Add(encodeSorted(f, fix.State))
	f.Fuzz(func(t *testing.T, raw []byte) {
		m, err := DecodeSnapshot(bytes.NewReader(raw))
		if err == nil {
			_, err = Restore(m, nil)
		}
		if err != nil && !errors.Is(err, record.ErrCorrupt) {
			t.Fatalf("not reported as corruption: %v", err)
		}
	})
}

func FuzzPosition(f *testing.F) {
	for _, seed := range []string{"0", "earliest", "latest", "1754480042000", "1754480042000000", "2027-01-02T03:04:05.678+01:00", "1969-01-01T00:00:00Z", "-1", "99999999999"} {
		f.Add(seed)
	}
	fix, _ := newPopulatedFixture()
	fix.Trimmed = 0
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePosition("at", text)
		if err != nil {
			return
		}
		// A client sends back the cursor that it received, which must denote the same position.
		if cursor, err := fix.Resolve(p); err == nil {
			if parsed, err := ParseNumberPosition("at", cursor); err != nil || parsed != (Position{At: cursor}) || cursor > fix.Head {
				t.Fatalf("%q resolved to %d, which parsed as %v with error %v", text, cursor, parsed, err)
			}
		}
	})
}
