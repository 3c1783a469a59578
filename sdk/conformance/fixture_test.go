package conformance

import (
	"fmt"
	"maps"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

// killRoundsTimeout bounds repeatDuringKills.
const killRoundsTimeout = 2 * time.Minute

// fixture is one scenario for one SDK. It has an agent and a publication over
// that agent, which share its name.
type fixture struct {
	*testing.T
	*sharedCluster
	newDriverCommand func() *exec.Cmd
	name             string
	// cursors[seq] is the cursor of each record that writeCopies has written.
	cursors []uint64
}

func (s *sharedCluster) newFixture(t *testing.T, newDriverCommand func() *exec.Cmd) *fixture {
	f := &fixture{T: t, sharedCluster: s, newDriverCommand: newDriverCommand, name: fmt.Sprint("fixture", s.nameCount.Add(1)), cursors: []uint64{0}}
	f.requireSuccess(s.admin.CreatePublication(t.Context(), plait.PublicationSpec{Name: f.name, Agents: []string{f.name}}))
	return f
}

func (f *fixture) slotSource() object        { return object{"publication": f.name, "slot": "main"} }
func (f *fixture) publicationSource() object { return object{"publication": f.name} }
func (f *fixture) strandSource() object      { return object{"agent": f.name} }

func (f *fixture) writeRecords(count int) {
	f.Helper()
	f.writeCopies(count, plait.Entry{Payload: object{"ok": true}})
}

func (f *fixture) writeCopies(count int, entry plait.Entry) {
	f.Helper()
	entry.Agent = f.name
	entries := make([]plait.Entry, count)
	for i := range entries {
		entries[i] = entry
	}
	receipts, err := f.admin.AppendBatch(f.Context(), entries)
	f.requireNoError(err)
	for _, receipt := range receipts {
		f.cursors = append(f.cursors, receipt.Cursor)
	}
}

// lastSeq is the seq of the last record that writeCopies has written.
func (f *fixture) lastSeq() int { return len(f.cursors) - 1 }

func (f *fixture) readLog() (records []plait.Record) {
	f.Helper()
	for record, err := range f.admin.History(f.Context(), plait.Source{Agent: f.name}) {
		f.requireNoError(err)
		records = append(records, record)
	}
	return records
}

func (f *fixture) getSlot() plait.Slot {
	f.Helper()
	slot, err := f.admin.Slot(f.Context(), f.name, "main")
	f.requireNoError(err)
	return slot
}

func (f *fixture) waitForAck(seq int) {
	f.Helper()
	clustertest.WaitUntil(f, "the ACK", func() bool { return f.getSlot().AckedHLC >= f.cursors[seq] })
}

func (f *fixture) createKey(rights plait.Rights) plait.Key {
	f.Helper()
	key, err := f.admin.CreateKey(f.Context(), fmt.Sprint("key", f.nameCount.Add(1)), rights, 0)
	f.requireNoError(err)
	return key
}

func (f *fixture) updatePublication(change plait.PublicationChange) {
	f.Helper()
	f.requireSuccess(f.admin.UpdatePublication(f.Context(), f.name, change))
}

// repeatDuringKills repeats step until every node has been killed twice, and once after.
func (f *fixture) repeatDuringKills(step func()) {
	f.Helper()
	last := f.killCount.Load() + 2*int64(len(f.cluster.Nodes))
	for deadline := time.Now().Add(killRoundsTimeout); f.killCount.Load() < last; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("timed out waiting for node kills")
		}
		step()
	}
	step()
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) requireSuccess(_ any, err error) { f.Helper(); f.requireNoError(err) }

func (f *fixture) requireEqual(description string, actual, expected any) {
	f.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.Fatalf("%s: got %.2000s, expected %.2000s", description, fmt.Sprint(actual), fmt.Sprint(expected))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mergeObjects(base object, more ...object) object {
	for _, fields := range more {
		maps.Copy(base, fields)
	}
	return base
}

func makeSeqRange(first, last int) (seqs []uint64) {
	for seq := first; seq <= last; seq++ {
		seqs = append(seqs, uint64(seq))
	}
	return seqs
}

func extractSeqs(records []plait.Record) (seqs []uint64) {
	for _, record := range records {
		seqs = append(seqs, record.Seq)
	}
	return seqs
}
