//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"
)

const (
	// emptyPublicationPath covers an agent with no records, so its slots do not block retention.
	emptyPublicationPath = publicationsPath + "/empty"
	// Each indeterminate operation doubles the linearizability search, so a slot is replaced after a few.
	maxIndeterminateOperations = 4
	maxOperations              = 300
)

// contestedSlots is a series of explicit slots, on which clients concurrently read, ACK, seek and attach.
type contestedSlots struct {
	report *reporter
	client *client
	// startCursor is the initial cursor of each slot, and maxCursor the limit for ACKs and seeks.
	startCursor uint64
	maxCursor   *atomic.Uint64

	mu        sync.Mutex
	histories []*history
}

type slotState struct{ ackedCursor, generation uint64 }

type slotOperation struct {
	kind   string
	cursor uint64
	// A fenced ACK includes generation.
	isFenced   bool
	generation uint64

	isComplete, isSuperseded bool
	observed                 slotState
}

func stepSlotModel(previous, input, _ any) (bool, any) {
	state, op := previous.(slotState), input.(slotOperation)
	isSuperseded := op.isFenced && op.generation < state.generation
	switch {
	case op.kind == "ack" && !isSuperseded:
		state.ackedCursor = max(state.ackedCursor, op.cursor)
	case op.kind == "seek":
		state = slotState{op.cursor, state.generation + 1}
	case op.kind == "attach":
		state.generation++
	}
	return !op.isComplete || op.isSuperseded == isSuperseded && (isSuperseded || op.observed == state), state
}

func formatSlotName(index int) string { return fmt.Sprint("contested", index) }

func newContestedSlots(report *reporter, client *client, maxCursor *atomic.Uint64) *contestedSlots {
	client.createResource(publicationsPath, object{"name": "empty", "agents": []string{"unused"}})
	start := client.getWithRetry(anyMember, clusterPath).Get("head").Uint()
	storeMax(maxCursor, start)
	return &contestedSlots{report: report, client: client, startCursor: start, maxCursor: maxCursor}
}

// selectSlot returns the slot in use. Until it has an operation, each client must first create it.
func (s *contestedSlots) selectSlot() (name string, h *history, exists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.histories) - 1; last >= 0 {
		if totalCount, indeterminateCount := s.histories[last].countOperations(); indeterminateCount < maxIndeterminateOperations && totalCount < maxOperations {
			return formatSlotName(last), s.histories[last], totalCount > 0
		}
	}
	h = &history{}
	s.histories = append(s.histories, h)
	return formatSlotName(len(s.histories) - 1), h, false
}

func (s *contestedSlots) runRandomOperation(n *node) {
	name, h, exists := s.selectSlot()
	if !exists {
		resp := s.client.send(n, http.MethodPost, emptyPublicationPath+"/slots", object{"name": name, "ack": "explicit", "cursor_hlc": s.startCursor})
		if s.client.checkResponse("create slot "+name, resp, "name_taken"); resp.isTransient() {
			return
		}
	}
	op := slotOperation{kind: pickRandom([]string{"read", "read", "ack", "ack", "ack", "ack", "seek", "attach"}), cursor: s.maxCursor.Load()}
	if op.kind == "seek" || rand.IntN(4) == 0 {
		op.cursor -= rand.Uint64N(op.cursor - s.startCursor + 1)
	}
	if op.isFenced = op.kind == "ack" && rand.IntN(2) == 0; op.isFenced {
		op.generation = h.maxVersion.Load()
		op.generation -= min(op.generation, rand.Uint64N(2))
	}
	s.runOperation(n, name, h, op)
}

func (s *contestedSlots) runOperation(n *node, name string, h *history, op slotOperation) (isComplete bool) {
	path, callTime, cursorField := emptyPublicationPath+"/slots/"+name, getTimestamp(), "acked_hlc"
	var resp response
	switch op.kind {
	case "read":
		resp = s.client.get(n, path)
	case "seek":
		resp = s.client.send(n, http.MethodPost, path+"/seek", object{"cursor_hlc": op.cursor})
	case "ack":
		body := object{"cursor": op.cursor}
		if op.isFenced {
			body["generation"] = op.generation
		}
		resp = s.client.send(n, http.MethodPost, path+"/ack", body)
	case "attach":
		resp, cursorField = s.client.attachOnce(n, emptyPublicationPath+"/stream?slot="+name), "cursor"
	}
	s.client.checkResponse(op.kind+" on "+name, resp, "superseded")
	op.isComplete, op.isSuperseded = !resp.isTransient(), resp.getErrorCode() == "superseded"
	op.observed = slotState{resp.Get(cursorField).Uint(), resp.Get("generation").Uint()}
	if op.isComplete || op.kind != "read" && !resp.isRejected() {
		h.addOperation(op, callTime, op.isComplete)
		storeMax(&h.maxVersion, op.observed.generation)
	}
	return op.isComplete
}

// readFinalStates ends each history with a read, which exposes an ACK that a later fault has lost.
func (s *contestedSlots) readFinalStates() {
	for index, h := range s.histories {
		name := formatSlotName(index)
		s.report.waitUntil(availability, "a read of slot "+name, func() bool {
			totalCount, _ := h.countOperations()
			return totalCount == 0 || s.runOperation(anyMember, name, h, slotOperation{kind: "read"})
		})
	}
}

func (s *contestedSlots) checkHistories(outputDir string) {
	model := porcupine.Model{Init: func() any { return slotState{ackedCursor: s.startCursor} }, Step: stepSlotModel}
	for index, h := range s.histories {
		checkLinearizability(s.report, outputDir, formatSlotName(index), model, h.copyOperations())
	}
}
