package service

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// getKey gives the agents with the same initial one key.
func getKey(agent string) state.ID { return state.ID(agent[0]) }

func requireAdmission(t *testing.T, a *admission, agent string, size int, isExpected bool, expectedDelay time.Duration) {
	t.Helper()
	start := time.Now()
	err := a.acquireBytes(getKey(agent), agent, size)
	if (err == nil) != isExpected || err != nil && !problem.Is(err, problem.Overloaded) || time.Since(start) != expectedDelay {
		t.Errorf("acquireBytes(%q, %d) returned %v after %v, expected success=%t after %v", agent, size, err, time.Since(start), isExpected, expectedDelay)
	}
}

func TestOneAgentCannotStarveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmission()
		requireAdmission(t, a, "busy", maxAgentBytes, true, 0)
		requireAdmission(t, a, "busy", 1, false, admissionTimeout)
		requireAdmission(t, a, "other", maxNodeBytes-maxAgentBytes, true, 0)
		requireAdmission(t, a, "third", 1, false, admissionTimeout)
	})
}

func TestOneKeyCannotStarveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmission()
		requireAdmission(t, a, "a1", maxAgentBytes, true, 0)
		requireAdmission(t, a, "a2", maxKeyBytes-maxAgentBytes, true, 0)
		requireAdmission(t, a, "a3", 1, false, admissionTimeout)
		requireAdmission(t, a, "b", maxNodeBytes-maxKeyBytes, true, 0)
	})
}

func TestWaitingWriteIsAdmittedOnRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmission()
		requireAdmission(t, a, "a", 2*maxNodeBytes, true, 0)
		time.AfterFunc(admissionTimeout/2, func() { a.releaseBytes(getKey("a"), "a", 2*maxNodeBytes) })
		requireAdmission(t, a, "b", 1, true, admissionTimeout/2)
		if a.releaseBytes(getKey("b"), "b", 1); a.totalBytes != 0 || a.waitingBytes != 0 || len(a.bytesByAgent)+len(a.bytesByKey) != 0 {
			t.Fatalf("totalBytes=%d waitingBytes=%d bytesByAgent=%v, expected none", a.totalBytes, a.waitingBytes, a.bytesByAgent)
		}
	})
}

func TestWaitingBytesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmission()
		requireAdmission(t, a, "a", maxAgentBytes, true, 0)
		go requireAdmission(t, a, "a", maxWaitingBytes, false, admissionTimeout)
		synctest.Wait()
		requireAdmission(t, a, "a", 1, false, 0)
		time.Sleep(admissionTimeout)
	})
}
