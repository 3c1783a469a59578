package consensus

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/state"
)

func TestProposalResendsUntilResultOrTimeout(t *testing.T) {
	const second, eventDelay = time.Second, 1500 * time.Millisecond
	for name, test := range map[string]struct {
		isDisconnected bool
		commandBytes   int
		// event, if set, occurs after eventDelay.
		event           func(*Proposer)
		expectedSends   []time.Duration
		expectedElapsed time.Duration
		expectedValue   any
		expectedErr     error
	}{
		"no result": {
			expectedSends: []time.Duration{0, second, 2 * second, 3 * second, 4 * second}, expectedElapsed: RequestTimeout, expectedErr: ErrOutcomeUnknown,
		},
		"large command": {
			commandBytes:  largeCommandBytes + 1,
			expectedSends: []time.Duration{0, largeResendInterval}, expectedElapsed: RequestTimeout, expectedErr: ErrOutcomeUnknown,
		},
		"result": {
			event:         func(p *Proposer) { p.Complete([]state.Result{{Seq: 1, Value: "value"}}) },
			expectedSends: []time.Duration{0, second}, expectedElapsed: eventDelay, expectedValue: "value",
		},
		"route change": {
			event:         (*Proposer).ResendAll,
			expectedSends: []time.Duration{0, second, eventDelay, 2 * second, 3 * second, 4 * second}, expectedElapsed: RequestTimeout, expectedErr: ErrOutcomeUnknown,
		},
		"no leader": {isDisconnected: true, expectedElapsed: RequestTimeout, expectedErr: ErrUnavailable},
		"leader connects": {
			isDisconnected: true, event: func(p *Proposer) { p.setLeaderConnected(true) },
			expectedSends: []time.Duration{eventDelay, 2 * second, 3 * second, 4 * second}, expectedElapsed: RequestTimeout, expectedErr: ErrOutcomeUnknown,
		},
		"leader disconnects": {
			event:         func(p *Proposer) { p.setLeaderConnected(false) },
			expectedSends: []time.Duration{0, second}, expectedElapsed: RequestTimeout, expectedErr: ErrOutcomeUnknown,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				proposer, start := newProposer(t.Context(), nil, func() uint64 { return 0 }), time.Now()
				proposer.setLeaderConnected(!test.isDisconnected)
				if test.event != nil {
					time.AfterFunc(eventDelay, func() { test.event(proposer) })
				}
				proposal := proposer.Begin(newSizedCommand(0, test.commandBytes))
				var sends []time.Duration
				for proposal.WaitToSend(t.Context()) {
					sends = append(sends, time.Since(start))
				}
				if value, err := proposal.Finish(t.Context()); value != test.expectedValue || !errors.Is(err, test.expectedErr) {
					t.Errorf("Finish returned %v and %v, expected %v and %v", value, err, test.expectedValue, test.expectedErr)
				}
				if !slices.Equal(sends, test.expectedSends) {
					t.Errorf("sent at %v, expected %v", sends, test.expectedSends)
				}
				expectElapsed(t, start, test.expectedElapsed)
				if len(proposer.pending) != 0 || proposer.floorSeq != 2 {
					t.Errorf("pending=%d floor=%d, expected 0 and 2", len(proposer.pending), proposer.floorSeq)
				}
			})
		})
	}
}
