package consensus

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadsShareOnlyAnUnsentBarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const commitDuration = 10 * time.Millisecond
		var commitCount atomic.Int32
		batcher := batcher{run: func() (uint64, error) {
			commitCount.Add(1)
			time.Sleep(commitDuration)
			return 0, nil
		}}
		var readers sync.WaitGroup
		start := time.Now()
		startRead := func(expectedElapsed time.Duration) {
			readers.Go(func() {
				if _, err := batcher.wait(t.Context()); err != nil {
					t.Error(err)
				}
				expectElapsed(t, start, expectedElapsed)
			})
		}
		startRead(commitDuration)
		synctest.Wait()
		for range 10 {
			startRead(2 * commitDuration)
		}
		readers.Wait()
		if synctest.Wait(); commitCount.Load() != 2 {
			t.Errorf("%d barriers were committed, expected 2", commitCount.Load())
		}
	})
}

func TestReadBarrierErrors(t *testing.T) {
	for name, test := range map[string]struct {
		commitDuration, contextTimeout, expectedElapsed time.Duration
		expectedErr                                     error
	}{
		"failed commit":   {time.Second, time.Hour, time.Second, ErrUnavailable},
		"request timeout": {time.Minute, time.Hour, RequestTimeout, ErrUnavailable},
		"ended context":   {time.Minute, time.Second, time.Second, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				batcher := batcher{run: func() (uint64, error) {
					select {
					case <-time.After(test.commitDuration):
					case <-t.Context().Done():
					}
					return 0, ErrOutcomeUnknown
				}}
				ctx, cancel := context.WithTimeout(t.Context(), test.contextTimeout)
				defer cancel()
				start := time.Now()
				if _, err := batcher.wait(ctx); !errors.Is(err, test.expectedErr) {
					t.Errorf("wait returned %v, expected %v", err, test.expectedErr)
				}
				expectElapsed(t, start, test.expectedElapsed)
			})
		})
	}
}
