package reader

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

func writeRecords(t *testing.T, fix *fixture, agent string, count int, audience ...string) []uint64 {
	t.Helper()
	payload := fmt.Appendf(nil, "%q", strings.Repeat("p", 1000))
	return replicatest.ListCursors(fix.Write(slices.Repeat([]record.Fields{{Agent: []byte(agent), Audience: audience, Payload: payload}}, count)...))
}

// openPublication creates the publication "p", and reads it through a slot without a party unless slot is empty.
func openPublication(t *testing.T, fix *fixture, slot string, agents ...string) *Reader {
	t.Helper()
	fix.Run(&state.CreatePublication{Changes: state.PublicationChanges{Name: new("p"), Agents: agents, SetAgents: true}})
	if slot != "" {
		fix.Run(&state.CreateSlot{Publication: "p", Name: slot, PublicOnly: true})
	}
	feed, err := fix.OpenFeed(&state.FeedRequest{Key: state.Root, Publication: "p", Slot: slot})
	if err != nil {
		t.Fatal(err)
	}
	return fix.NewFeedReader(feed)
}

func collectInto(cursors *[]uint64) Emit {
	return func(c *record.Chunk, matches []int32) int {
		for _, i := range matches {
			*cursors = append(*cursors, c.At(int(i)).Cursor())
		}
		return 0
	}
}

func readToEnd(r *Reader) (cursors []uint64, err error) {
	for isDone := false; !isDone && err == nil; {
		isDone, err = r.Read(view.Limit{Records: 7, Bytes: 64 << 10}, collectInto(&cursors))
	}
	return cursors, err
}

func TestTrimBetweenRefreshAndSegmentReadIsAnError(t *testing.T) {
	fix := newFixture(t)
	written := writeRecords(t, fix, "a", 14)
	// A trim into the active segment seals it, and the next trim drops it.
	fix.Run(&state.Trim{Last: map[string]state.RecordPosition{"a": {Seq: 1, Cursor: written[0]}}, Forced: true})
	writeRecords(t, fix, "a", 46)
	fix.Reload()

	var cursors []uint64
	r := fix.NewReader(AllRecords, state.RecordPosition{Cursor: written[0]})
	window, err := r.refresh()
	fix.Run(&state.Trim{From: written[0], Last: map[string]state.RecordPosition{"a": {Seq: 14, Cursor: written[13]}}, Forced: true})
	if err = errors.Join(err, r.readWindow(&window, view.Limit{Bytes: 1 << 20}, collectInto(&cursors))); err != nil {
		t.Fatal(err)
	}
	if rest, err := readToEnd(r); len(cursors)+len(rest) > 0 || !problem.Is(err, problem.CursorExpired) {
		t.Fatalf("read %d records and %v, expected none and cursor_expired", len(cursors)+len(rest), err)
	}
}

func TestAddedAgentIsReadFromLastCoveredPosition(t *testing.T) {
	fix := newFixture(t)
	writeRecords(t, fix, "b", 2)
	writeRecords(t, fix, "a", 3)
	expected := writeRecords(t, fix, "b", 4)
	r := openPublication(t, fix, "", "a")
	if cursors, err := readToEnd(r); len(cursors) != 3 || err != nil {
		t.Fatalf("read %d records and %v, expected 3", len(cursors), err)
	}
	fix.Run(&state.UpdatePublication{Publication: "p", Changes: state.PublicationChanges{Agents: []string{"a", "b"}, SetAgents: true}})
	if cursors, err := readToEnd(r); !slices.Equal(cursors, expected) || err != nil {
		t.Fatalf("read %v and %v, expected %v", cursors, err, expected)
	}
}

func TestReaderStopsBeforeCoveredRecordWithAudience(t *testing.T) {
	fix := newFixture(t)
	expected := writeRecords(t, fix, "a", 100)
	writeRecords(t, fix, "other", 1, "acme")
	expected = append(expected, writeRecords(t, fix, "a", 5)...)
	writeRecords(t, fix, "a", 1, "acme")
	after := writeRecords(t, fix, "a", 2)
	for _, source := range []string{"tail", "segments"} {
		r := openPublication(t, fix, "s", "a")
		setPublicOnly := func(value bool) {
			fix.Run(&state.UpdateSlot{Ref: state.SlotRef{Publication: "p", Slot: "s"}, KeepMode: true, PublicOnly: &value})
		}
		setPublicOnly(false)
		if cursors, err := readToEnd(r); !slices.Equal(cursors, expected) || !errors.Is(err, ErrPartyRequired) || r.LastCovered.Cursor != expected[len(expected)-1] {
			t.Fatalf("%s: read %d records up to %d and %v, expected %d and party_required", source, len(cursors), r.LastCovered.Cursor, err, len(expected))
		}
		setPublicOnly(true)
		if cursors, err := readToEnd(r); !slices.Equal(cursors, after) || err != nil {
			t.Fatalf("%s: read %v and %v, expected %v", source, cursors, err, after)
		}
		fix.Run(&state.DeletePublication{Publication: "p"})
		fix.Reload()
	}
}
