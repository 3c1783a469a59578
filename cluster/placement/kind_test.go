package placement

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// kindFixture is the member "self.1" with one kind. Its peers are hosts in the same actor system.
type kindFixture struct {
	system *System
	kind   *Kind
	// receivers maps an identity to the member that received its latest message.
	receivers             map[string]string
	startCount, stopCount atomic.Int64
}

func newKindFixture(t *testing.T) *kindFixture {
	f := &kindFixture{system: newTestSystem(t, "self.1"), receivers: map[string]string{}}
	f.kind = f.system.RegisterKind("kind", func(identity string) actor.Actor {
		return actor.ReceiveFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started:
				f.startCount.Add(1)
			case *actor.Stopped:
				f.stopCount.Add(1)
			case testMessage:
				f.receivers[identity] = "self.1"
			}
		})
	})
	return f
}

// setMembers takes member names that end in a one-digit boot number.
func (f *kindFixture) setMembers(names ...string) (added, removed bool) {
	var members []Member
	for _, name := range names {
		members = append(members, Member{Name: name, NodeID: name[:len(name)-2], Addr: f.system.actors.Address()})
		f.system.actors.ProcessRegistry.Add(hostProcess(func(m any) { f.receivers[m.(Message).GetTo()] = name }), qualifyName(name, "kind"))
	}
	return f.system.SetMembers(members)
}

// listOwners sends to 3000 identities, and returns the member that received each message.
func (f *kindFixture) listOwners() []string {
	clear(f.receivers)
	owners := make([]string, 3000)
	for i := range owners {
		f.kind.Send(newMessage(strconv.Itoa(i)))
		owners[i] = f.receivers[strconv.Itoa(i)]
	}
	return owners
}

func (f *kindFixture) checkCounts(t *testing.T, expectedStarts, expectedStops int64) {
	t.Helper()
	synctest.Wait()
	starts, stops, active := f.startCount.Load(), f.stopCount.Load(), f.system.CountActors()["kind"]
	if starts != expectedStarts || stops != expectedStops || active != expectedStarts-expectedStops {
		t.Fatalf("starts=%d stops=%d active=%d, expected starts=%d stops=%d", starts, stops, active, expectedStarts, expectedStops)
	}
}

func TestOwnersAreBalancedAndIndependentOfMemberOrder(t *testing.T) {
	f := newKindFixture(t)
	f.setMembers("self.1", "a.1", "b.1")
	owners, counts := f.listOwners(), map[string]int{}
	for _, owner := range owners {
		counts[owner]++
	}
	for _, member := range []string{"self.1", "a.1", "b.1"} {
		if counts[member] < 900 || counts[member] > 1100 {
			t.Errorf("%s owns %d of 3000 actors, expected about 1000", member, counts[member])
		}
	}
	if added, removed := f.setMembers("b.1", "self.1", "a.1"); added || removed || !slices.Equal(f.listOwners(), owners) {
		t.Fatalf("reordering the members changed the placement: added=%v removed=%v", added, removed)
	}
}

func TestOnlyActorsOfRemovedMemberMoveAndReturnAfterRestart(t *testing.T) {
	f := newKindFixture(t)
	f.setMembers("self.1", "a.1", "b.1")
	before := f.listOwners()
	if added, removed := f.setMembers("self.1", "a.1"); added || !removed {
		t.Fatalf("after a removal: added=%v removed=%v", added, removed)
	}
	during := f.listOwners()
	if added, removed := f.setMembers("self.1", "a.1", "b.2"); !added || removed {
		t.Fatalf("after a restart: added=%v removed=%v", added, removed)
	}
	for i, after := range f.listOwners() {
		if shouldMove := before[i] == "b.1"; shouldMove != (during[i] != before[i]) || shouldMove != (after == "b.2") {
			t.Fatalf("actor %d was on %s, then %s, then %s", i, before[i], during[i], after)
		}
	}
}

func TestIdleActorStopsAndIsReactivatedByNextMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newKindFixture(t)
		go f.system.RunSweeper(t.Context())
		for range 3 {
			synctest.Wait()
			f.kind.Send(newMessage("x"))
			time.Sleep(idleTimeout)
			f.checkCounts(t, 1, 0)
		}
		time.Sleep(sweepInterval)
		f.checkCounts(t, 1, 1)
		f.kind.Send(newMessage("x"))
		f.checkCounts(t, 2, 1)
	})
}

func TestLocalActivationOfAnotherMembersActorStopsEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newKindFixture(t)
		f.setMembers("a.1")
		go f.system.RunSweeper(t.Context())
		f.kind.Send(newMessage("x"))
		f.checkCounts(t, 0, 0)
		f.kind.SendLocal(newMessage("x"))
		time.Sleep(nonOwnerIdleTimeout)
		f.checkCounts(t, 1, 0)
		time.Sleep(sweepInterval)
		f.checkCounts(t, 1, 1)
	})
}

func TestMessageFromAnotherMemberIsNotForwardedAgain(t *testing.T) {
	f := newKindFixture(t)
	f.setMembers("a.1")
	f.system.SendToMember("self.1", "kind", newMessage("x"))
	if f.receivers["x"] != "self.1" {
		t.Fatalf("%q received the message, expected self.1", f.receivers["x"])
	}
}
