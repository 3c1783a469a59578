package service

import (
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// maxNodeBytes bounds the writes that one node has in flight to what a cluster completes within
	// consensus.RequestTimeout. One key and one agent get only a part, so that neither can starve the others.
	maxNodeBytes  = 48 << 20
	maxKeyBytes   = 36 << 20
	maxAgentBytes = 24 << 20
	// Beyond those limits, up to maxWaitingBytes wait for up to admissionTimeout.
	maxWaitingBytes  = 64 << 20
	admissionTimeout = time.Second
)

// admission is a semaphore of bytes, with a limit for the node and one for each key and agent.
type admission struct {
	mu                       sync.Mutex
	totalBytes, waitingBytes int
	bytesByAgent             map[string]int
	bytesByKey               map[state.ID]int
	// released is closed and replaced when bytes are released while a write waits.
	released chan struct{}
}

func newAdmission() *admission {
	return &admission{bytesByAgent: map[string]int{}, bytesByKey: map[state.ID]int{}, released: make(chan struct{})}
}

// checkCapacity admits a write that exceeds a limit by itself when nothing else counts against that limit.
func (a *admission) checkCapacity(key state.ID, agent string, size int) error {
	switch {
	case a.bytesByAgent[agent] > 0 && a.bytesByAgent[agent]+size > maxAgentBytes:
		return problem.New(problem.Overloaded, "this node has %d MiB of writes to %s in flight, which is the limit: slow down", maxAgentBytes>>20, agent)
	case a.bytesByKey[key] > 0 && a.bytesByKey[key]+size > maxKeyBytes:
		return problem.New(problem.Overloaded, "this key has reached its quota of %d MiB of writes in flight on this node: slow down", maxKeyBytes>>20)
	case a.totalBytes > 0 && a.totalBytes+size > maxNodeBytes:
		return problem.New(problem.Overloaded, "this node has %d MiB of writes in flight, which is the limit: slow down", maxNodeBytes>>20)
	}
	return nil
}

func (a *admission) acquireBytes(key state.ID, agent string, size int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.checkCapacity(key, agent, size)
	if err != nil && a.waitingBytes+size <= maxWaitingBytes {
		a.waitingBytes += size
		for timeout, isExpired := time.After(admissionTimeout), false; err != nil && !isExpired; err = a.checkCapacity(key, agent, size) {
			released := a.released
			a.mu.Unlock()
			select {
			case <-released:
			case <-timeout:
				isExpired = true
			}
			a.mu.Lock()
		}
		a.waitingBytes -= size
	}
	if err == nil {
		a.totalBytes, a.bytesByKey[key], a.bytesByAgent[agent] = a.totalBytes+size, a.bytesByKey[key]+size, a.bytesByAgent[agent]+size
	}
	return err
}

func (a *admission) releaseBytes(key state.ID, agent string, size int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.totalBytes, a.bytesByAgent[agent] = a.totalBytes-size, a.bytesByAgent[agent]-size; a.bytesByAgent[agent] == 0 {
		delete(a.bytesByAgent, agent)
	}
	if a.bytesByKey[key] -= size; a.bytesByKey[key] == 0 {
		delete(a.bytesByKey, key)
	}
	if a.waitingBytes > 0 {
		close(a.released)
		a.released = make(chan struct{})
	}
}
