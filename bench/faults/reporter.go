//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"runtime"
	"sync"
	"time"
)

// maxViolations limits the messages kept per invariant, because one lost log range causes many.
const maxViolations = 5

// reporter records a run's result, and cancels the run at the first violation.
type reporter struct {
	ctx    context.Context
	cancel context.CancelFunc
	log    *log.Logger

	mu     sync.Mutex
	result result
}

func newReporter(output io.Writer) *reporter {
	ctx, cancel := context.WithCancel(context.Background())
	return &reporter{
		ctx: ctx, cancel: cancel,
		log:    log.New(output, "", log.Ltime|log.Lmicroseconds),
		result: result{Violations: map[invariant][]string{}, FaultCounts: map[string]int{}},
	}
}

func (r *reporter) updateResult(update func(*result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	update(&r.result)
}

// fail records a violation and cancels the run.
func (r *reporter) fail(violated invariant, format string, args ...any) {
	r.updateResult(func(total *result) {
		if message := fmt.Sprintf(format, args...); len(total.Violations[violated]) < maxViolations {
			total.Violations[violated] = append(total.Violations[violated], message)
			r.log.Printf("VIOLATION of %q: %s", violated, message)
		}
	})
	r.cancel()
}

// abort calls fail and terminates the calling goroutine.
func (r *reporter) abort(violated invariant, format string, args ...any) {
	// After cancellation every request fails, which is not a violation.
	if r.ctx.Err() == nil {
		r.fail(violated, format, args...)
	}
	runtime.Goexit()
}

func (r *reporter) failOnError(err error) {
	if err != nil {
		r.fail(harnessHealth, "%v", err)
	}
}

func (r *reporter) abortOnError(err error) {
	if err != nil {
		r.abort(harnessHealth, "%v", err)
	}
}

// sleep terminates the calling goroutine if the run is canceled.
func (r *reporter) sleep(duration time.Duration) {
	if !sleep(r.ctx, duration) {
		runtime.Goexit()
	}
}

// waitUntil aborts unless condition becomes true within hangTimeout.
func (r *reporter) waitUntil(violated invariant, description string, condition func() bool) {
	r.waitUntilWithin(hangTimeout, violated, description, condition)
}

func (r *reporter) waitUntilWithin(timeout time.Duration, violated invariant, description string, condition func() bool) {
	if !pollUntil(timeout, func() bool { return r.ctx.Err() != nil || condition() }) || r.ctx.Err() != nil {
		r.abort(violated, "timed out after %v waiting for %s", timeout, description)
	}
}
