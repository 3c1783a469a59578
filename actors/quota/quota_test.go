package quota

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

var (
	tenant, session = &state.Key{ID: 1}, &state.Key{ID: 2, Owner: 1}
	other           = &state.Key{ID: 3}
)

func TestAKeyAndItsSessionsLeaveReadersForOthers(t *testing.T) {
	table := NewTable(10)
	var readers []Reader
	for i, step := range []struct {
		key           *state.Key
		count         int
		shouldSucceed bool
	}{{tenant, 5, true}, {session, 4, true}, {tenant, 1, false}, {session, 1, false}, {other, 1, true}, {other, 1, false}} {
		for range step.count {
			reader, err := table.AcquireReader(&state.FeedRequest{Key: step.key})
			if err == nil {
				readers = append(readers, reader)
			}
			if problem.Is(err, problem.Overloaded) == step.shouldSucceed {
				t.Fatalf("step %d: %v", i, err)
			}
		}
	}
	for _, reader := range readers {
		table.ReleaseReader(reader)
	}
	if len(table.accounts) != 0 || table.readerCount != 0 {
		t.Errorf("%d accounts and %d readers remain", len(table.accounts), table.readerCount)
	}
}

func TestFullBuffersRejectOneKeyUntilAQuarterIsFree(t *testing.T) {
	table, wakeCount := NewTable(10), 0
	if err := table.AcquireBytes(session, MaxBufferBytes); err != nil || !table.DeferIfFull(tenant, func() { wakeCount++ }) {
		t.Fatalf("the buffers are not full: %v", err)
	}
	if table.AcquireBytes(tenant, 1) == nil || table.AcquireBytes(other, 1) != nil {
		t.Error("expected a rejection of the tenant alone")
	}
	if table.AddBytes(tenant, -1); wakeCount != 0 || !table.IsFull(tenant) {
		t.Error("one byte made space")
	}
	if table.AddBytes(tenant, -MaxBufferBytes/4); wakeCount != 1 || table.AcquireBytes(tenant, 1) != nil {
		t.Errorf("a quarter is free, and the wake count is %d", wakeCount)
	}
}

func TestAnUploadWaitsOnlyForThoseOfItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uploads, start := newUploads(), time.Now()
		release, _ := uploads.Acquire(t.Context(), tenant, maxKeyUploadBytes)
		releaseOther, err := uploads.Acquire(t.Context(), other, maxKeyUploadBytes)
		if err != nil || time.Since(start) != 0 {
			t.Fatalf("another key waited %v: %v", time.Since(start), err)
		}
		if _, err := uploads.Acquire(t.Context(), session, 1); !problem.Is(err, problem.Overloaded) || time.Since(start) != uploadTimeout {
			t.Fatalf("got %v after %v", err, time.Since(start))
		}
		time.AfterFunc(time.Second, release)
		if release, err = uploads.Acquire(t.Context(), session, 1); err != nil {
			t.Fatal(err)
		}
		release()
		if releaseOther(); len(uploads.byKey.byKey) != 0 {
			t.Errorf("%d keys remain", len(uploads.byKey.byKey))
		}
	})
}
