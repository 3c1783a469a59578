package snapshot

import (
	"bytes"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/segment"
)

func FuzzSnapshot(f *testing.F) {
	replicaFixture := replicatest.New(f)
	replicaFixture.Write(record.Fields{Agent: []byte("a"), Payload: []byte("1")}, record.Fields{Agent: []byte("b"), Audience: []string{"x"}, Payload: []byte("2")})
	var seed bytes.Buffer
	if err := encode(&seed, replicaFixture.Capture()); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := decode(bytes.NewReader(data)); err != nil && !errors.Is(err, record.ErrCorrupt) {
			t.Fatalf("not reported as corruption: %v", err)
		}
	})
}

func TestNewTransferCancelsStalledTransfer(t *testing.T) {
	transfer := NewManager(Config{Segments: replicatest.New(t).Segments, Disk: disk.NewMonitor(t.TempDir())}).NewTransfer(func(entry.ID) bool { return false })
	var receivers sync.WaitGroup
	defer receivers.Wait()
	for range 2 {
		leader, follower := net.Pipe()
		defer leader.Close()
		receivers.Go(func() { transfer.ReceiveSegments(follower) })
		var response transferResponse
		err := errors.Join(leader.SetDeadline(time.Now().Add(segmentTimeout/4)),
			writeSizedJSON(leader, transferOffer{100, 2, []segment.Info{{First: 1, Last: 1, Bytes: 100, Records: 1}}}), readSizedJSON(leader, &response))
		if err != nil || len(response.Missing) != 1 {
			t.Fatalf("got %+v and %v, expected one missing segment", response, err)
		}
	}
}
