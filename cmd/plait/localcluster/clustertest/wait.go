package clustertest

import (
	"context"
	"testing"
	"time"
)

// Timeout bounds every wait in a test. It allows for a loaded machine, so reaching it indicates a hang.
const Timeout = 60 * time.Second

const pollInterval = 20 * time.Millisecond

// NewContext returns a context that is canceled after Timeout, or when the test ends.
func NewContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

// WaitUntil polls condition until it returns true, and fails the test after Timeout.
// The description completes the phrase "waiting for".
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %s waiting for %s", Timeout, description)
		}
	}
}
