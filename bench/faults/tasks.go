//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// hangTimeout limits waits that have no guaranteed duration. Exceeding it indicates a hang.
	hangTimeout  = 40 * time.Second
	pollInterval = 25 * time.Millisecond
)

// taskGroup is a set of goroutines that are canceled together.
type taskGroup struct {
	sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
	// isPaused makes the loops skip their steps.
	isPaused atomic.Bool
}

func newTaskGroup(parent context.Context) *taskGroup {
	ctx, cancel := context.WithCancel(parent)
	return &taskGroup{ctx: ctx, cancel: cancel}
}

// startLoop calls step at random intervals until the group is canceled.
func (g *taskGroup) startLoop(meanInterval time.Duration, step func()) {
	g.Go(func() {
		for sleep(g.ctx, rand.N(2*meanInterval)) {
			if !g.isPaused.Load() {
				step()
			}
		}
	})
}

func (g *taskGroup) cancelAndWait() {
	g.cancel()
	g.Wait()
}

// runConcurrently runs each task in its own goroutine, so a task may call runtime.Goexit.
func runConcurrently(tasks ...func()) {
	var group sync.WaitGroup
	for _, task := range tasks {
		group.Go(task)
	}
	group.Wait()
}

// pollUntil reports whether condition became true within timeout.
func pollUntil(timeout time.Duration, condition func() bool) bool {
	for startTime := time.Now(); !condition(); time.Sleep(pollInterval) {
		if time.Since(startTime) > timeout {
			return false
		}
	}
	return true
}

// sleep returns false if ctx is canceled.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

// storeMax atomically sets maximum to max(maximum, value).
func storeMax(maximum *atomic.Uint64, value uint64) {
	for old := maximum.Load(); old < value && !maximum.CompareAndSwap(old, value); old = maximum.Load() {
	}
}

// pickRandom is for clients. Faults use pickSeeded, so that the seed determines them.
func pickRandom[T any](choices []T) T { return choices[rand.IntN(len(choices))] }

func pickSeeded[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
