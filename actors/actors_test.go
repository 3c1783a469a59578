package actors

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/plaitlog/plait/raftlog/state"
)

// fixture runs one actor, and is its Messenger, Outbox and actor.Context.
type fixture struct {
	actor.Context
	mu       sync.Mutex
	actor    actor.Actor
	message  any
	commands []state.Command
	sent     []proto.Message
	// barrierResults completes one barrier for each value.
	barrierResults chan error
	slot           *state.Slot
}

func newFixture(newActor func(*Environment, string) actor.Actor) *fixture {
	f := &fixture{barrierResults: make(chan error)}
	f.actor = newActor(&Environment{
		Self: "self", Messenger: fakeMessenger{f}, Outbox: fakeOutbox{f},
		CommitBarrier: func() error { return <-f.barrierResults },
		GetSlot:       func(state.ID) *state.Slot { return f.slot },
	}, state.SlotPrefix.Format(1))
	return f
}

func (f *fixture) Message() any     { return f.message }
func (f *fixture) Self() *actor.PID { return nil }

func (f *fixture) deliver(message any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.message = message
	f.actor.Receive(f)
}

func (f *fixture) completeBarrier(err error) {
	f.barrierResults <- err
	synctest.Wait()
}

func (f *fixture) listSent() []proto.Message {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.sent)
}

func (f *fixture) requireKinds(t *testing.T, expected ...state.Kind) {
	t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	var actual []state.Kind
	for _, c := range f.commands {
		actual = append(actual, c.Kind())
	}
	if !slices.Equal(actual, expected) {
		t.Fatalf("forwarded kinds=%v, expected %v", actual, expected)
	}
}

type fakeMessenger struct{ f *fixture }

func (m fakeMessenger) Send(_ *actor.PID, message any) { m.f.deliver(message) }

func (m fakeMessenger) SendToMember(member, _ string, message proto.Message) bool {
	m.f.sent = append(m.f.sent, message)
	return member != "unreachable"
}

type fakeOutbox struct{ f *fixture }

func (o fakeOutbox) Send(c state.Command)       { o.f.commands = append(o.f.commands, c) }
func (o fakeOutbox) SendLazily(c state.Command) { o.Send(c) }

func newSubmit(seq uint64, size int) *Submit {
	c := append(state.NewBarrier(), make([]byte, size-len(state.NewBarrier()))...)
	c.Stamp(1, seq, 1, 0)
	return &Submit{Command: c, Member: "proposer"}
}

func TestWindowForwardsInOrderAndRejectsBeyondItsBacklog(t *testing.T) {
	for _, c := range []struct {
		name                            string
		newActor                        func(*Environment, string) actor.Actor
		size, inFlightCount, queueCount int
	}{
		{"strand", (*Environment).NewStrand, 1 << 20, 4, 128},
		{"publication", (*Environment).NewPublication, 100, 256, 4096},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, admittedCount := newFixture(c.newActor), c.inFlightCount+c.queueCount
				for seq := range admittedCount + 1 {
					f.deliver(newSubmit(uint64(seq+1), c.size))
				}
				if len(f.commands) != c.inFlightCount || len(f.sent) != 1 || f.sent[0].(*Refused).Seq != uint64(admittedCount+1) {
					t.Fatalf("forwarded %d commands and sent %v, expected %d and a rejection of the last", len(f.commands), f.sent, c.inFlightCount)
				}
				for len(f.commands) < admittedCount {
					previousCount := len(f.commands)
					if f.completeBarrier(nil); len(f.commands) > previousCount+c.inFlightCount {
						t.Fatalf("one barrier released %d commands", len(f.commands)-previousCount)
					}
				}
				for i, command := range f.commands {
					if command.Seq() != uint64(i+1) {
						t.Fatalf("command %d has seq=%d", i, command.Seq())
					}
				}
				close(f.barrierResults)
			})
		})
	}
}

func TestLightTrafficNeedsNoBarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture((*Environment).NewPublication)
		for seq := range uint64(100) {
			f.deliver(newSubmit(seq+1, 100))
		}
		synctest.Wait()
		select {
		case f.barrierResults <- nil:
			t.Fatal("a barrier is in progress")
		default:
		}
		if len(f.commands) != 100 {
			t.Fatalf("forwarded %d commands, expected 100", len(f.commands))
		}
	})
}

func TestFailedBarrierDropsTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture((*Environment).NewStrand)
		for seq := range uint64(6) {
			f.deliver(newSubmit(seq+1, 1<<20))
		}
		f.completeBarrier(errors.New("no quorum"))
		if f.deliver(newSubmit(7, 100)); len(f.commands) != 5 || f.commands[4].Seq() != 7 {
			t.Fatalf("forwarded %d commands, expected the first 4 and then the 7th", len(f.commands))
		}
	})
}

func newSlotSubmit(t *testing.T, op state.Op, member string, edge uint64) *Submit {
	c, err := state.Encode(op, state.RootID)
	if err != nil {
		t.Fatal(err)
	}
	return &Submit{Command: c, Member: member, Edge: edge}
}

func TestTakeoverFollowsTheHoldersFinalProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture((*Environment).NewSlot)
		f.deliver(&Hold{Member: "a", Edge: 1})
		f.deliver(newSlotSubmit(t, &state.Attach{}, "b", 2))
		f.requireKinds(t)
		if sent := f.listSent(); len(sent) != 1 || sent[0].(*Recall).Edge != 1 {
			t.Fatalf("sent %v, expected a recall of edge 1", sent)
		}
		f.deliver(&Recalled{Member: "a", Edge: 9})
		f.requireKinds(t)
		f.deliver(&Recalled{Member: "a", Edge: 1, Progress: &Progress{Cursor: 5}, Detach: newSlotSubmit(t, &state.Detach{}, "a", 1).Command})
		time.Sleep(2 * recallTimeout)
		f.requireKinds(t, state.KindProgress, state.KindDetach, state.KindAttach)
	})
}

func TestEachTakeoverWaitsForOneRecallTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture((*Environment).NewSlot)
		f.slot = &state.Slot{Holder: state.Holder{Member: "a", Edge: 1}}
		for edge := range uint64(maxPendingAttaches + 1) {
			f.deliver(newSlotSubmit(t, &state.Attach{}, "b", edge+2))
		}
		if sent := f.listSent(); len(sent) != 2 || sent[1].(*Refused).Detail == "" {
			t.Fatalf("sent %v, expected a recall and a rejection", sent)
		}
		for count := range maxPendingAttaches {
			time.Sleep(recallTimeout - time.Millisecond)
			f.requireKinds(t, slices.Repeat([]state.Kind{state.KindAttach}, count)...)
			time.Sleep(time.Millisecond)
		}
		f.requireKinds(t, slices.Repeat([]state.Kind{state.KindAttach}, maxPendingAttaches)...)
	})
}

func TestTakeoverDoesNotWaitWithoutProgressToCollect(t *testing.T) {
	for i, slot := range []*state.Slot{{}, {Explicit: true, Holder: state.Holder{Member: "a", Edge: 1}}, {Holder: state.Holder{Member: "unreachable", Edge: 1}}} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture((*Environment).NewSlot)
				f.slot = slot
				f.deliver(newSlotSubmit(t, &state.Attach{}, "b", 2))
				f.requireKinds(t, state.KindAttach)
			})
		})
	}
}
