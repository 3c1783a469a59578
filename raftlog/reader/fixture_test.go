package reader

import (
	"context"
	"sync"
	"testing"

	"github.com/plaitlog/plait/raftlog/replica/replicatest"
)

type fixture struct {
	*replicatest.Fixture
	Records
	hub *Hub
}

func newFixture(t *testing.T) *fixture {
	r := replicatest.New(t)
	f := &fixture{r, NewRecords(r.Replica, r.Segments), NewHub(r.Replica)}
	r.OnApplied = f.hub.NotifyApplied
	ctx, cancel := context.WithCancel(context.Background())
	var hub sync.WaitGroup
	hub.Go(func() { f.hub.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		hub.Wait()
	})
	return f
}
