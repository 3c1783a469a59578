package placement

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// testMessage is addressed to the actor that its value names.
type testMessage struct{ *wrapperspb.StringValue }

func (m testMessage) GetTo() string { return m.Value }

func newMessage(identity string) testMessage { return testMessage{wrapperspb.String(identity)} }

type staticResolver map[string]string

func (r staticResolver) ResolveMember(member string) (string, bool) {
	addr, ok := r[member]
	return addr, ok
}

func newTestSystem(t *testing.T, self string) *System {
	return NewSystem(self, staticResolver{}, func(err error) { t.Error(err) })
}

func TestSpawnedActorReceivesLifecycleAndMessagesSynchronously(t *testing.T) {
	s := newTestSystem(t, "self.1")
	var received []string
	var selfAtStart *actor.PID
	pid := s.Spawn(actor.ReceiveFunc(func(ctx actor.Context) {
		received = append(received, fmt.Sprintf("%T", ctx.Message()))
		if _, ok := ctx.Message().(*actor.Started); ok {
			selfAtStart = ctx.Self()
			ctx.Send(ctx.Self(), true)
		}
	}))
	s.Send(pid, "text")
	s.Stop(pid)
	s.Send(pid, 1)
	if expected := []string{"*actor.Started", "bool", "string", "*actor.Stopping", "*actor.Stopped"}; !slices.Equal(received, expected) || !pid.Equal(selfAtStart) {
		t.Fatalf("%v received %v, expected %v to receive %v", selfAtStart, received, pid, expected)
	}
}

func TestActorCanSpawnAnotherWhileStarting(t *testing.T) {
	s := newTestSystem(t, "self.1")
	isInnerStarted := false
	s.Spawn(actor.ReceiveFunc(func(actor.Context) {
		s.Spawn(actor.ReceiveFunc(func(actor.Context) { isInnerStarted = true }))
	}))
	if !isInnerStarted {
		t.Fatal("the inner actor did not start")
	}
}

func TestSendToMemberReachesOnlySelfAndResponsiveMembers(t *testing.T) {
	resolver := staticResolver{}
	s := NewSystem("self.2", resolver, func(err error) { t.Error(err) })
	resolver["peer.1"] = s.actors.Address()
	var received []string
	for _, member := range []string{"self.2", "self.1", "peer.1", "peer.0"} {
		s.actors.ProcessRegistry.Add(hostProcess(func(any) { received = append(received, member) }), qualifyName(member, "inbox"))
		if actual, expected := s.SendToMember(member, "inbox", newMessage("")), member == "self.2" || member == "peer.1"; actual != expected {
			t.Errorf("SendToMember(%q) = %v, expected %v", member, actual, expected)
		}
	}
	if expected := []string{"self.2", "peer.1"}; !slices.Equal(received, expected) {
		t.Fatalf("delivered to %v, expected %v", received, expected)
	}
}

func breakInvariant(ctx actor.Context) {
	if _, ok := ctx.Message().(string); ok {
		panic("a broken invariant")
	}
}

func TestActorPanicFailsNodeWithStackButWithoutMessage(t *testing.T) {
	var failure error
	s := NewSystem("self.1", nil, func(err error) { failure = err })
	reader, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	os.Stdout, stdout = stdout, os.Stdout
	s.Send(s.Spawn(actor.ReceiveFunc(breakInvariant)), "a private payload")
	os.Stdout, stdout = stdout, os.Stdout
	_ = stdout.Close()
	printed, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	if failure == nil {
		t.Fatal("the node did not fail")
	}
	output := string(printed) + failure.Error()
	if strings.Contains(output, "private") || !strings.Contains(output, "a broken invariant") || !strings.Contains(output, "breakInvariant") {
		t.Fatal("unexpected output:", output)
	}
}
