package retention

import (
	"fmt"
	"slices"
	"testing"

	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
)

// leader is the Consensus of a single node.
type leader struct{ *replicatest.Fixture }

func (leader) IsReady() bool  { return true }
func (leader) IsLeader() bool { return true }

func (leader) AgreeOnRetention() Agreement { return Agreement{} }

func TestTrimCountsLostRecordsPerSlot(t *testing.T) {
	f := replicatest.New(t)
	a, b := record.Fields{Agent: []byte("a"), Payload: []byte("0")}, record.Fields{Agent: []byte("b"), Payload: []byte("0")}
	covered := map[string][]uint64{}
	for range 6 {
		cursors := replicatest.ListCursors(f.Write(a, b, b))
		covered["all"], covered["a"] = append(covered["all"], cursors...), append(covered["a"], cursors[0])
	}
	f.Run(&state.CreatePublication{Changes: state.PublicationChanges{Name: new("all")}})
	f.Run(&state.CreatePublication{Changes: state.PublicationChanges{Name: new("a"), Agents: []string{"a"}, SetAgents: true}})
	all := covered["all"]
	for name := range covered {
		for i, cursor := range all {
			f.Run(&state.CreateSlot{Publication: name, Name: fmt.Sprint(i), Start: state.Position{At: cursor}})
		}
	}
	trimmer := NewTrimmer(leader{f}, f.Replica, f.Segments)
	for _, through := range []uint64{all[4], all[5], all[13]} {
		if err := trimmer.Trim(t.Context(), through, true); err != nil {
			t.Fatal(err)
		}
		for name, cursors := range covered {
			page, err := f.Slots.List(state.Root, name, 0, len(all))
			if err != nil || len(page.Items) != len(all) {
				t.Fatalf("listed %d slots and %v, expected %d", len(page.Items), err, len(all))
			}
			for i, status := range f.Slots.GetStatuses(page.Items) {
				lost := slices.DeleteFunc(slices.Clone(cursors), func(cursor uint64) bool { return cursor <= all[i] || cursor > through })
				if status.LostRecords != uint64(len(lost)) {
					t.Errorf("slot %d of %s lost %d records, expected %d", i, name, status.LostRecords, len(lost))
				}
			}
		}
	}
}

func TestRemovingAnAgentWhileATrimIsPlannedHidesNoLoss(t *testing.T) {
	f := replicatest.New(t)
	kept, removed := record.Fields{Agent: []byte("kept"), Payload: []byte("0")}, record.Fields{Agent: []byte("removed"), Payload: []byte("0")}
	cursors := replicatest.ListCursors(f.Write(removed, removed, kept, kept, kept))
	f.Run(&state.CreatePublication{Changes: state.PublicationChanges{Name: new("feed")}})
	f.Run(&state.CreateSlot{Publication: "feed", Name: "worker", Start: state.Position{At: cursors[1]}})
	op, _, err := planTrim(reader.NewRecords(f.Replica, f.Segments), f.Slots.GetTrimInputs(cursors[4], true), cursors[4], true)
	if err != nil {
		t.Fatal(err)
	}
	f.Run(&state.UpdatePublication{Publication: "feed", Changes: state.PublicationChanges{Agents: []string{"kept"}, SetAgents: true}})
	f.Run(op)
	page, err := f.Slots.List(state.Root, "feed", 0, 1)
	if lostCount := f.Slots.GetStatuses(page.Items)[0].LostRecords; err != nil || lostCount != 3 {
		t.Fatalf("lost_records=%d and err=%v, expected 3", lostCount, err)
	}
}
