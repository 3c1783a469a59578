//go:build linux

package main

import (
	"math/rand/v2"
	"slices"

	"github.com/anishathalye/porcupine"
)

const registerAgent = "register"

// register uses one strand as a compare-and-swap register: clients read its last seq, and increment it with expect_seq.
type register struct {
	report  *reporter
	client  *client
	writer  *writer
	history history
}

// registerOperation observed the strand at seq. If write is not nil, it also incremented seq.
type registerOperation struct {
	seq   uint64
	write *write
}

var registerModel = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(registerOperation)
		if op.write != nil {
			return state == op.seq, op.seq + 1
		}
		return state == op.seq, state
	},
}

func (r *register) runRandomOperation(n *node) {
	callTime := getTimestamp()
	var resp response
	if rand.IntN(2) == 0 {
		resp = r.client.get(n, "/v1/agents/"+registerAgent)
		r.client.checkResponse("read register", resp, "not_found")
	} else {
		w, expectedSeq := r.writer.newWriteTo(registerAgent), r.history.maxVersion.Load()
		w.records[0].ExpectedSeq = &expectedSeq
		if resp = r.writer.sendWrite(n, w); resp.isSuccess() || w.isIndeterminate {
			r.history.addOperation(registerOperation{expectedSeq, w}, callTime, resp.isSuccess())
			storeMax(&r.history.maxVersion, resp.Get("seq").Uint())
			return
		}
	}
	if !resp.isTransient() {
		r.history.addOperation(registerOperation{seq: resp.Get("seq").Uint()}, callTime, true)
		storeMax(&r.history.maxVersion, resp.Get("seq").Uint())
	}
}

// checkHistory omits the indeterminate writes that are absent from log, because they had no effect.
func (r *register) checkHistory(log []record, outputDir string) {
	isStored := map[int]bool{}
	for _, rec := range log {
		isStored[rec.writeID] = true
	}
	operations := slices.DeleteFunc(r.history.copyOperations(), func(op porcupine.Operation) bool {
		return op.Return == indeterminateReturn && !isStored[op.Input.(registerOperation).write.id]
	})
	checkLinearizability(r.report, outputDir, registerAgent, registerModel, operations)
}
