//go:build linux

package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

// indeterminateReturn is the return time of an operation with an unknown outcome: it may take effect at any later time, or never.
const indeterminateReturn = math.MaxInt64

var epoch = time.Now()

func getTimestamp() int64 { return int64(time.Since(epoch)) }

// history holds the operations on one object. Each operation's Input includes its outcome.
type history struct {
	// maxVersion is the highest seq or generation that any client has observed.
	maxVersion atomic.Uint64

	mu                 sync.Mutex
	operations         []porcupine.Operation
	indeterminateCount int
}

func (h *history) addOperation(input any, callTime int64, isComplete bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	returnTime := getTimestamp()
	if !isComplete {
		returnTime = indeterminateReturn
		h.indeterminateCount++
	}
	h.operations = append(h.operations, porcupine.Operation{Input: input, Call: callTime, Return: returnTime})
}

func (h *history) countOperations() (totalCount, indeterminateCount int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.operations), h.indeterminateCount
}

func (h *history) copyOperations() []porcupine.Operation {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.operations)
}

// checkLinearizability writes a visualization to outputDir if the operations are not linearizable.
func checkLinearizability(report *reporter, outputDir, name string, model porcupine.Model, operations []porcupine.Operation) {
	model.DescribeOperation = func(input, _ any) string { return fmt.Sprintf("%+v", input) }
	switch porcupine.CheckOperationsTimeout(model, operations, hangTimeout) {
	case porcupine.Ok:
		report.updateResult(func(total *result) { total.LinearizedOperations += len(operations) })
	case porcupine.Unknown:
		report.fail(harnessHealth, "checking %d operations on %s timed out after %v", len(operations), name, hangTimeout)
	case porcupine.Illegal:
		_, info := porcupine.CheckOperationsVerbose(model, operations, hangTimeout)
		report.failOnError(porcupine.VisualizePath(model, info, filepath.Join(outputDir, name+".html")))
		report.fail(linearizability, "the operations on %s have no linearization: see %[1]s.html", name)
	}
}
