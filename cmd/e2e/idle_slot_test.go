package e2e

import (
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestASessionsSlotDoesNotExpireUnderAnIdleStream(t *testing.T) {
	t.Parallel()
	// In the failpoints build, an edge refreshes its hold on a slot at every tick.
	cluster, clock := fixture.StartWithClockSkew(t, 0, "--heartbeat", "100ms")
	c := cluster.NewFirstClient()
	agent := newName("orders")
	publication := c.CreatePublication(agent)
	browser := c.WithToken(c.CreateSession(M{"consume": list(publication.ID), "ttl_s": 30 * 24 * 3600}).Token)
	held, unused := browser.CreateSlot(publication), browser.CreateSlot(publication)
	stream := browser.OpenStream(held.StreamPath)
	for day := range 9 {
		skew := time.Duration(day+1) * 24 * time.Hour
		expectedMs := time.Now().Add(skew - time.Hour).UnixMilli()
		clock.SetSkew(skew)
		// A session shows the server's time without appending a record, which would wake the stream.
		clustertest.WaitUntil(t, "the clock to advance", func() bool { return c.CreateSession(M{}).Int("created_at_ms") > expectedMs })
		// The heartbeats of a new stream show that the server has run for several ticks since the clock moved.
		timer := c.OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0))
		timer.ExpectEvent(probe.Heartbeat)
		timer.ExpectEvent(probe.Heartbeat)
		timer.Close()
	}
	browser.Get(unused.Path).ExpectProblem(problem.NotFound)
	stream.ExpectRecords(c.WriteRecord(agent))
}
