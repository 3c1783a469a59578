package reader

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

func TestReaderMatchesReferenceFilter(t *testing.T) {
	fix, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	fix.Run(&state.SetSegmentBytes{Bytes: 200 << 10})
	var all []record.Record
	for i := range 140 {
		if i == 120 {
			fix.Reload()
		}
		all = append(all, fix.Write(replicatest.NewRandomBatch(random)...)...)
	}

	rapid.Check(t, func(t *rapid.T) {
		v := view.View{Coverage: view.AllAgents, Party: view.Party{Name: fmt.Sprint("party", rapid.IntRange(0, 3).Draw(t, "party")), All: rapid.Bool().Draw(t, "all")}}
		names := rapid.SliceOfN(rapid.SampledFrom(replicatest.AgentNames), 0, 6).Draw(t, "agents")
		if len(names) > 0 {
			v.Coverage = view.NewCoverage(names)
		}
		selectsType := rapid.Bool().Draw(t, "typed")
		if selectsType {
			v.Select, _ = (&view.Spec{Types: []string{"x"}}).Compile()
		}
		start := all[rapid.IntRange(0, len(all)-1).Draw(t, "start")].Cursor() - rapid.Uint64Range(0, 1).Draw(t, "before")
		var visible, covered []record.Record
		for _, r := range all {
			if d := r.Draft(); r.Cursor() > start && (len(names) == 0 || slices.Contains(names, string(d.Agent()))) {
				covered = append(covered, r)
				if (v.Party.All || d.IsPublic() || bytes.Contains(d, []byte(v.Party.Name))) && (!selectsType || d.Type()[0] == 'x') {
					visible = append(visible, r)
				}
			}
		}

		limit := view.Limit{Records: rapid.IntRange(0, 200).Draw(t, "records"), Bytes: rapid.IntRange(2, 300<<10).Draw(t, "bytes")}
		reconnects := rapid.Bool().Draw(t, "reconnects")
		var actual []uint64
		r := fix.NewReader(v, state.RecordPosition{Cursor: start})
		for isDone := false; !isDone; {
			countBefore, position := len(actual), r.LastCovered
			var err error
			isDone, err = r.Read(limit, func(c *record.Chunk, matches []int32) (size int) {
				for _, i := range matches {
					actual, size = append(actual, c.At(int(i)).Cursor()), size+len(c.At(int(i)))
				}
				return size
			})
			if err != nil || limit.Records > 0 && len(actual)-countBefore > limit.Records {
				t.Fatalf("one read returned %d records and %v", len(actual)-countBefore, err)
			}
			if reconnects && !isDone && r.LastCovered != position {
				r = fix.NewReader(v, r.LastCovered)
			}
		}
		if !slices.Equal(actual, replicatest.ListCursors(visible)) || r.LastCovered.Cursor != slices.Max(append(replicatest.ListCursors(covered), start)) {
			t.Fatalf("read %d records up to %d, expected %d records", len(actual), r.LastCovered.Cursor, len(visible))
		}

		op := &state.CreatePublication{Changes: state.PublicationChanges{Name: new(fmt.Sprint("p", fix.Head())), Agents: v.Coverage.Names, SetAgents: true}}
		p := fix.Run(op)
		lag, err := fix.NewLagMeter().Measure(&state.Slot{Publication: p.(state.PublicationStats).ID, Cursor: start})
		if err != nil || int(lag.Records) != len(covered) || len(covered) > 0 && lag.OldestCursor != covered[0].Cursor() {
			t.Fatalf("lag=%+v error=%v, expected %d records", lag, err, len(covered))
		}
		if len(covered) > 0 {
			expected := state.RecordPosition{Seq: covered[0].Seq(), Cursor: covered[0].Cursor()}
			if position, err := fix.FindPositionBySeq(string(covered[0].Draft().Agent()), expected.Seq); err != nil || position != expected {
				t.Fatalf("found %+v and error %v, expected %+v", position, err, expected)
			}
		}
	})
}

func TestHoldsAreRankedByLag(t *testing.T) {
	fix := newFixture(t)
	written := replicatest.ListCursors(fix.Write(slices.Repeat([]record.Fields{{Agent: []byte("a"), Payload: []byte("0")}}, 12)...))
	for _, name := range []string{"0", "1", "2"} {
		fix.Run(&state.CreatePublication{Changes: state.PublicationChanges{Name: &name}})
	}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(written)) {
		fix.Run(&state.CreateSlot{Publication: fmt.Sprint(i % 3), Name: fmt.Sprint(i), Start: state.Position{At: written[i]}})
	}
	for _, n := range []int{1, 4, 20} {
		holds, err := fix.NewLagMeter().RankHolds(fix.Slots.Summarize(n).Lagging, n)
		var oldest []uint64
		for _, h := range holds {
			oldest = append(oldest, h.Lag.OldestCursor)
		}
		// The last slot has nothing to read.
		if expected := written[1:min(n+1, len(written))]; err != nil || !slices.Equal(oldest, expected) {
			t.Errorf("the first %d holds begin at %v, %v; expected %v", n, oldest, err, expected)
		}
	}
}
