package reader

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

type wakeRecorder struct{ wakes chan struct{} }

func (c wakeRecorder) Wake()  { c.wakes <- struct{}{} }
func (c wakeRecorder) Check() {}

func TestWriteWakesOnlyCoveringReaders(t *testing.T) {
	fix := newFixture(t)
	watchCoverage := func(c *view.Coverage) wakeRecorder {
		w := wakeRecorder{make(chan struct{}, 1)}
		r := fix.NewReader(view.View{Coverage: c, Party: view.Party{All: true}}, state.RecordPosition{})
		fix.hub.Watch(r, w)
		if isDone, err := r.Read(view.Limit{Bytes: 1}, nil); !isDone || err != nil {
			t.Fatalf("Read returned %t and %v, expected the end of the log", isDone, err)
		}
		return w
	}
	others := []wakeRecorder{watchCoverage(view.NewCoverage([]string{"c"})), watchCoverage(view.NewGlobCoverage([]string{"c*"}))}
	// The hub routes the second write after all wake-ups for the first.
	for _, c := range []*view.Coverage{view.NewGlobCoverage([]string{"a*"}), view.NewCoverage([]string{"b"})} {
		w := watchCoverage(c)
		fix.Write(record.Fields{Agent: []byte(map[bool]string{true: "a1", false: "b"}[c.Names == nil]), Payload: []byte("0")})
		select {
		case <-w.wakes:
		case <-time.After(time.Minute):
			t.Fatal("a reader was not woken")
		}
	}
	for i, w := range others {
		if len(w.wakes) > 0 {
			t.Errorf("reader %d was woken for agents that it does not cover", i)
		}
	}
}

// follower reads a view only when it is woken, as a stream does.
type follower struct {
	mu       sync.Mutex
	reader   *Reader
	received []uint64
}

func startFollower(t *testing.T, fix *fixture, v view.View, limit view.Limit) *follower {
	f, w := &follower{reader: fix.NewReader(v, state.RecordPosition{})}, wakeRecorder{make(chan struct{}, 1<<16)}
	fix.hub.Watch(f.reader, w)
	readAvailable := func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for isDone, err := false, error(nil); !isDone; {
			isDone, err = f.reader.Read(limit, func(c *record.Chunk, matches []int32) int {
				for _, i := range matches {
					f.received = append(f.received, c.At(int(i)).Cursor())
				}
				return len(matches) << 8
			})
			if err != nil {
				t.Error(err)
				return
			}
		}
	}
	readAvailable()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for {
			select {
			case <-w.wakes:
				readAvailable()
			case <-t.Context().Done():
				return
			}
		}
	})
	return f
}

// waitAndCheck compares the follower's records with a reference filter of all records.
func (f *follower) waitAndCheck(t *testing.T, all []record.Record) {
	t.Helper()
	var (
		expected    []uint64
		lastCovered uint64
	)
	f.mu.Lock()
	v := f.reader.view
	f.mu.Unlock()
	for _, r := range all {
		if v.Coverage.Covers(r.Draft().Agent()) {
			if lastCovered = r.Cursor(); v.Party.CanSee(r.Draft()) {
				expected = append(expected, lastCovered)
			}
		}
	}
	replicatest.WaitUntil(t, "a follower to reach its last covered record", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.reader.LastCovered.Cursor == lastCovered
	})
	if !slices.Equal(f.received, expected) {
		t.Errorf("%v as %+v received %d records, expected %d", v.Coverage.Names, v.Party, len(f.received), len(expected))
	}
}

func TestFollowersMatchReferenceFilter(t *testing.T) {
	for range 3 {
		seed := rand.Uint64()
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			fix := newFixture(t)
			random := rand.New(rand.NewPCG(seed, 0))
			// Some names are common and most are rare.
			randomName := func(prefix string) string { return fmt.Sprint(prefix, random.IntN(1<<random.IntN(8))) }
			var (
				all       []record.Record
				followers []*follower
			)
			for range 300 {
				if random.IntN(3) == 0 {
					v := view.View{Party: view.Party{Name: randomName("p"), All: random.IntN(3) == 0}}
					v.Coverage = []*view.Coverage{
						view.AllAgents, view.NewGlobCoverage([]string{randomName("a") + "*"}), view.NewCoverage([]string{randomName("a")}), view.NewCoverage([]string{randomName("a"), randomName("a"), randomName("a")}),
					}[random.IntN(4)]
					followers = append(followers, startFollower(t, fix, v, view.Limit{Records: random.IntN(20), Bytes: 1 << (8 + random.IntN(12))}))
				}
				fields, isPublic := make([]record.Fields, 1+random.IntN(1<<random.IntN(7))), random.IntN(8) == 0
				for i := range fields {
					fields[i] = record.Fields{Agent: []byte(randomName("a")), Payload: fmt.Appendf(nil, "%q", strings.Repeat("p", random.IntN(1<<random.IntN(15))))}
					if !isPublic || random.IntN(2) == 0 {
						fields[i].Audience = []string{randomName("p"), randomName("p")}
					}
				}
				all = append(all, fix.Write(fields...)...)
			}
			for _, f := range followers {
				f.waitAndCheck(t, all)
			}
		})
	}
}

func TestSelectiveFollowerSkipsUnmatchedRecords(t *testing.T) {
	fix := newFixture(t)
	limit := view.Limit{Bytes: 1 << 20}
	followers := []*follower{
		startFollower(t, fix, view.View{Coverage: view.NewCoverage([]string{"rare"}), Party: AllRecords.Party}, limit),
		startFollower(t, fix, view.View{Coverage: view.AllAgents, Party: view.Party{Name: "few"}}, limit),
	}
	others := slices.Repeat([]record.Fields{{Agent: []byte("busy"), Audience: []string{"many"}, Payload: []byte("0")}}, 1000)
	var all []record.Record
	for range 10 {
		for range 10 {
			all = append(all, fix.Write(others...)...)
		}
		all = append(all, fix.Write(record.Fields{Agent: []byte("rare"), Audience: []string{"few"}, Payload: []byte("0")})...)
		for _, f := range followers {
			f.waitAndCheck(t, all)
		}
	}
	for i, f := range followers {
		f.mu.Lock()
		if stored := int(fix.Segments.CountBytes()); f.reader.ScannedBytes > stored/5 {
			t.Errorf("follower %d scanned %d of %d bytes for 10 records", i, f.reader.ScannedBytes, stored)
		}
		f.mu.Unlock()
	}
}
