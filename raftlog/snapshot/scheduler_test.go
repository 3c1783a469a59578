package snapshot

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

const testIntervalBytes = 1000

// startScheduler runs a scheduler whose snapshots return errs in order, and then nil. listAttempts waits until the
// scheduler is idle, and returns the time of each attempt since its previous call. It needs a synctest bubble.
func startScheduler(t *testing.T, errs ...error) (s *Scheduler, listAttempts func() []time.Duration) {
	s, attempts, start := newScheduler(testIntervalBytes), make(chan time.Duration, 100), time.Now()
	go s.run(t.Context(), func() (err error) {
		attempts <- time.Since(start)
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	})
	return s, func() (times []time.Duration) {
		for time.Sleep(time.Hour); len(attempts) > 0; {
			times = append(times, <-attempts)
		}
		return times
	}
}

func TestSnapshotIsDueAfterIntervalOrTwiceTheLastSnapshot(t *testing.T) {
	for lastSnapshotBytes, thresholdBytes := range map[int64]int{0: testIntervalBytes, 5 * testIntervalBytes: 10 * testIntervalBytes} {
		synctest.Test(t, func(t *testing.T) {
			s, listAttempts := startScheduler(t)
			s.lastSnapshotBytes.Store(lastSnapshotBytes)
			const maxJitterBytes = testIntervalBytes / 4
			for i, step := range []struct{ appliedBytes, expectedCount int }{
				{thresholdBytes - 1, 0}, {1, 1}, {thresholdBytes - maxJitterBytes - 1, 0}, {maxJitterBytes + 1, 1},
			} {
				s.AddAppliedBytes(step.appliedBytes)
				if count := len(listAttempts()); count != step.expectedCount {
					t.Errorf("threshold=%d step=%d: %d snapshots, expected %d", thresholdBytes, i, count, step.expectedCount)
				}
			}
		})
	}
}

func TestOnlyFailedSnapshotsAreRetried(t *testing.T) {
	failure := errors.New("disk failure")
	for name, test := range map[string]struct {
		errs     []error
		expected []time.Duration
	}{
		"success":      {nil, []time.Duration{0}},
		"nothing new":  {[]error{raft.ErrNothingNewToSnapshot}, []time.Duration{0}},
		"two failures": {[]error{failure, failure}, []time.Duration{0, retryDelay, 2 * retryDelay}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, listAttempts := startScheduler(t, test.errs...)
			s.RequestSnapshot()
			if attempts := listAttempts(); !slices.Equal(attempts, test.expected) {
				t.Errorf("%s: attempts at %v, expected %v", name, attempts, test.expected)
			}
		})
	}
}
