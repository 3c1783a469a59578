package raftlog

import (
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// openSingleNode opens a one-node log. The returned function or the test's cleanup closes it.
func openSingleNode(t testing.TB, c Config) (*Log, func()) {
	t.Helper()
	c.ID, c.Name, c.Channels, c.Fail = "id", "name", new(addressBook).openChannels("id"), func(err error) { panic(err) }
	c.Now = func() (time.Time, bool) { return time.Now(), true }
	if c.SnapshotBytes == 0 {
		c.SnapshotBytes = 1 << 20
	}
	l, err := Open(c)
	if err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	if len(l.Node.ListMembers()) == 0 {
		if err := l.Membership.Bootstrap(consensus.Member{ID: c.ID, Name: c.Name}); err != nil {
			t.Fatal(err)
		}
	}
	replicatest.WaitUntil(t, "the log to be ready", l.Health.IsReady)
	return l, stop
}

// writeRandomBatches writes records of many sizes.
func writeRandomBatches(t testing.TB, l *Log, random *rand.Rand, count int) (records []record.Record) {
	for range count {
		records = append(records, writeRecords(t, l, replicatest.NewRandomBatch(random)...)...)
	}
	return records
}

func writeRecords(t testing.TB, l *Log, fields ...record.Fields) []record.Record {
	t.Helper()
	b := state.NewBatch(state.RootID, state.IdempotencyKey{}, 0)
	for i := range fields {
		b.Add(&fields[i], state.Conditions{})
	}
	value, err := l.Proposer.Propose(t.Context(), b.Command())
	if err != nil {
		t.Fatal(err)
	}
	return value.(*state.AppendResult).Records
}

func readAll(t testing.TB, l *Log, v view.View, after uint64) []record.Record {
	t.Helper()
	records, err := l.Records.ReadAfter(v, after, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func discardProgress(int64) io.Writer { return io.Discard }
