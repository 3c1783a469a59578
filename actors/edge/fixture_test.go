package edge

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/cluster/placement"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
)

const testHeartbeat = 15 * time.Second

var testSlot = state.SlotRef{Publication: "feed", Slot: "worker"}

// fixture is a node with one publication and one auto slot, in a synctest bubble.
type fixture struct {
	*replicatest.Fixture
	t             *testing.T
	host          *Host
	slot          state.ID
	hasLostQuorum atomic.Bool

	mu        sync.Mutex
	responses []*actors.Recalled
}

func runWithFixture(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		// The bubble's clock starts before the first valid cursor.
		time.Sleep(time.Until(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)))
		f := &fixture{Fixture: replicatest.New(t), t: t}
		system := placement.NewSystem("self", nil, func(err error) { t.Error(err) })
		system.RegisterHost(actors.Slots, func(message any) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.responses = append(f.responses, message.(*actors.Recalled))
		})
		hub := reader.NewHub(f.Replica)
		f.OnApplied = hub.NotifyApplied
		f.Run(&state.CreatePublication{Changes: state.PublicationChanges{Name: &testSlot.Publication}})
		f.Run(&state.CreateSlot{Publication: testSlot.Publication, Name: testSlot.Slot})
		_, slot, err := f.Slots.Find(state.Root, testSlot)
		if err != nil {
			t.Fatal(err)
		}
		f.slot = slot.ID
		f.host = NewHost(t.Context(), Config{
			Settings: Settings{Heartbeat: testHeartbeat, KeepAlive: testHeartbeat}, Quotas: quota.NewTable(2), NodeName: "node",
			System: system, Slots: fakeSlots{f}, Replica: f.Replica, Records: reader.NewRecords(f.Replica, f.Segments), Hub: hub,
			HasLostQuorum: f.hasLostQuorum.Load,
		})
		go hub.Run(t.Context())
		go f.host.Run()
		test(t, f)
		f.host.CloseStreams()
		f.host.WaitForStreams()
		// Proto.Actor starts a timer for each period with a dead letter.
		time.Sleep(time.Minute)
	})
}

func (f *fixture) write() uint64 {
	cursor := f.Write(record.Fields{Agent: []byte("a"), Payload: []byte("1")})[0].Cursor()
	synctest.Wait()
	return cursor
}

func (f *fixture) attach() *fakeClient {
	f.t.Helper()
	stream, err := f.host.Reserve(&state.FeedRequest{Key: state.Root})
	if err == nil {
		err = stream.Attach(&state.FeedRequest{Key: state.Root}, f.slot, state.Attach{Ref: testSlot})
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return startClient(stream)
}

func (f *fixture) requireSlotCursor(expected uint64) {
	f.t.Helper()
	synctest.Wait()
	if actual := f.Slots.Get(f.slot).Cursor; actual != expected {
		f.t.Fatalf("slot cursor=%d, expected %d", actual, expected)
	}
}

// fakeSlots applies what a slot's actor would forward.
type fakeSlots struct{ f *fixture }

func (s fakeSlots) SendLocal(m placement.Message) { s.Send(m) }

func (s fakeSlots) Send(m placement.Message) {
	if p, ok := m.(*actors.Progress); ok {
		_, _ = s.f.Propose(context.Background(), state.NewProgress(s.f.slot, p.Generation, p.Cursor))
	}
}

func (s fakeSlots) Submit(ctx context.Context, m *actors.Submit) (any, error) {
	return s.f.Propose(ctx, m.Command)
}

func (f *fixture) listResponses() []*actors.Recalled {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.responses)
}

// fakeClient is an Encoder, a Flusher and a Connection. Each event counts as one byte.
type fakeClient struct {
	stream *Stream
	batch  []string

	// isBlocked makes flushes wait, and isUnconfirmed withholds the confirmation of later writes.
	isBlocked, isUnconfirmed, wasReset, isClosed atomic.Bool

	mu             sync.Mutex
	events         []string
	confirmedBytes int
	deadline       time.Time
}

func startClient(stream *Stream) *fakeClient {
	c := &fakeClient{stream: stream}
	stream.Start(c, c, c)
	synctest.Wait()
	return c
}

func (c *fakeClient) appendEvent(name string) { c.batch = append(c.batch, name) }

func (c *fakeClient) ReserveBytes() int                           { return 1 << 20 }
func (c *fakeClient) FinishBatch() int                            { return len(c.batch) }
func (c *fakeClient) AppendReady(time.Duration)                   { c.appendEvent("ready") }
func (c *fakeClient) AppendCheckpoint(state.RecordPosition, bool) { c.appendEvent("checkpoint") }
func (c *fakeClient) AppendHeartbeat()                            { c.appendEvent("heartbeat") }
func (c *fakeClient) AppendGap(uint64, uint64)                    { c.appendEvent("gap") }
func (c *fakeClient) AppendClosed(reason state.CloseReason)       { c.appendEvent(string(reason)) }
func (c *fakeClient) WasReset() bool                              { return c.wasReset.Load() }
func (c *fakeClient) Close()                                      { c.isClosed.Store(true) }

func (c *fakeClient) AppendRecords(_ *record.Chunk, indexes []int32) int {
	c.batch = append(c.batch, slices.Repeat([]string{"record"}, len(indexes))...)
	return len(indexes)
}

func (c *fakeClient) TryFlush() bool {
	if c.isBlocked.Load() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.events, c.batch = append(c.events, c.batch...), nil; !c.isUnconfirmed.Load() {
		c.confirmedBytes = len(c.events)
	}
	return true
}

func (c *fakeClient) Flush() error {
	for ; !c.TryFlush(); time.Sleep(10 * time.Millisecond) {
		c.mu.Lock()
		isExpired := !c.deadline.IsZero() && !time.Now().Before(c.deadline)
		c.mu.Unlock()
		if isExpired {
			return os.ErrDeadlineExceeded
		}
	}
	return nil
}

func (c *fakeClient) SetFlushDeadline(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
}

func (c *fakeClient) WrittenBytes() uint64 { return uint64(len(c.listEvents())) }

func (c *fakeClient) ConfirmedBytes() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isUnconfirmed.Load() {
		c.confirmedBytes = len(c.events)
	}
	return uint64(c.confirmedBytes)
}

func (c *fakeClient) listEvents() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

func (c *fakeClient) requireEvents(t *testing.T, expected ...string) {
	t.Helper()
	synctest.Wait()
	if actual := c.listEvents(); !slices.Equal(actual, expected) {
		t.Fatalf("events=%.300s, expected %.300s", fmt.Sprint(actual), fmt.Sprint(expected))
	}
}
