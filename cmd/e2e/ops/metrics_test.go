package ops

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

// waitForSnapshot waits until all that was written is in a snapshot. The node needs a small --snapshot-bytes.
func waitForSnapshot(cluster fixture.Cluster, n *localcluster.Node) {
	cluster.T.Helper()
	// The first snapshot to complete may have started before the last write.
	agents := make([]string, 300)
	for i := range agents {
		agents[i] = rand.Text()
	}
	target := cluster.NewClient(n).GetMetrics()["plait_snapshots_total"] + 2
	clustertest.WaitUntil(cluster.T, "a snapshot", func() bool {
		// These add entries to the raft log, and no records.
		c := cluster.NewClient(n).WithoutValidation()
		for range 10 {
			c.Delete(c.CreatePublication(agents...).Path).ExpectStatus(http.StatusNoContent)
		}
		return cluster.NewClient(n).GetMetrics()["plait_snapshots_total"] >= target
	})
}

func TestMetricsReflectClusterActivity(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, followers := cluster.WaitForRoles()
	c := cluster.NewClient(leader)
	orders := c.CreatePublication("orders")
	behind, stream := c.CreateSlot(orders, explicit, M{"name": `a "slot"`}), c.OpenStream(probe.AddQuery(orders.StreamPath, "after_hlc", "latest"))
	stream.ExpectCaughtUp()
	stream.ExpectRecords(c.WriteRecords("orders", 7)...)
	c.WithToken("wrong").Get("/metrics").ExpectProblem(problem.Unauthorized)
	requireNoError(t, followers[0].Kill())

	lag := fmt.Sprintf(`plait_slot_lag_records{publication=%q,slot="a \"slot\"",slot_id=%q}`, orders.Name, behind.ID)
	for name, expected := range map[string]float64{
		"plait_ready": 1, "plait_raft_leader": 1, "plait_streams": 1, "plait_disk_low": 0, lag: 7,
		"plait_records_applied_total": 7, "plait_records_delivered_total": 7, `plait_refusals_total{code="unauthorized"}`: 1,
		`plait_members{status="alive"}`: 2, `plait_members{status="dead"}`: 1, `plait_members{status="left"}`: 0,
	} {
		clustertest.WaitUntil(t, fmt.Sprint(name, " to be ", expected), func() bool {
			actual, ok := c.GetMetrics()[name]
			return ok && actual == expected
		})
	}
	series := c.GetMetrics()
	for _, name := range []string{
		"plait_commit_seconds_count", "plait_delivery_seconds_count", "plait_slot_lag_max_seconds", "plait_raft_term",
		"plait_raft_applied_index", "plait_stored_bytes", "plait_disk_free_bytes", "go_goroutines",
	} {
		if series[name] <= 0 {
			t.Errorf("%s is %v", name, series[name])
		}
	}
	if _, ok := series[`plait_actors{kind="slots"}`]; !ok {
		t.Error("actors are not counted")
	}

	// A key with no rights is enough to scrape, and sees no names.
	bare := c.WithToken(c.CreateKey(M{}).Token)
	if text := bare.Get("/metrics").ExpectOK().Raw; strings.Contains(text, orders.Name) || !strings.Contains(text, "plait_slot_lag_max_seconds") {
		t.Errorf("a key with no rights gets:\n%s", text)
	}
	bare.Get("/v1/cluster").ExpectOK().ExpectFields(M{"holds": []M{}})
	bare.Get("/debug/pprof/heap").ExpectProblem(problem.Forbidden)
	probe.ExpectSubstrings(t, c.Get("/debug/pprof/goroutine?debug=1").ExpectOK().Raw, "goroutine profile")
}

func TestSeriesDoNotGrowWithAgentsSlotsOrPaths(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1).NewFirstClient().WithoutValidation()
	addResources := func() int {
		for range 60 {
			agent := probe.NewName("agent")
			c.WriteRecord(agent)
			c.CreateSlot(c.CreatePublication(agent))
			c.Get("/" + agent).ExpectStatus(http.StatusNotFound)
		}
		return len(c.GetMetrics())
	}
	if before, after := addResources(), addResources(); after != before {
		t.Fatalf("%d series became %d", before, after)
	}
}

func TestLogsAreIdleAndHoldNoPayloadOrToken(t *testing.T) {
	t.Parallel()
	const private = "private-4111-1111"
	cluster := fixture.Start(t, 3, "--log-level", "debug")
	leader, followers := cluster.WaitForRoles()
	c := cluster.NewClient(followers[0])
	key, session := c.CreateKey(M{"write": []string{"*"}}), c.CreateSession(M{"read": []string{"*"}})
	stream := c.WithToken("").OpenStream(probe.AddQuery("/api/v1/changes", "access_token", session.Token))
	cluster.WaitForMembers(cluster.Nodes)
	lines := strings.Count(followers[0].Log(), "\n")
	for range 50 {
		stream.ExpectRecords(c.WithToken(key.Token).WriteRecord(probe.NewName("agent"), M{"payload": private}))
		c.Post(probe.RecordsPath("orders"), `{"payload":"`+private).ExpectProblem(problem.BadJSON)
		c.WithToken(private).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	}
	if more := strings.Count(followers[0].Log(), "\n") - lines; more > 25 {
		t.Errorf("150 requests logged %d lines", more)
	}

	// Messages for the actors of a dead node are the most likely to be logged in full.
	requireNoError(t, leader.Kill())
	for range 10 {
		_, _ = c.WithToken(key.Token).TryRequest(http.MethodPost, probe.RecordsPath(probe.NewName("agent")), M{"payload": private})
	}
	for _, n := range cluster.Nodes {
		for _, secret := range []string{private, key.Token, session.Token, cluster.RootKey, cluster.Secret} {
			if strings.Contains(n.Log(), secret) {
				t.Errorf("%s has logged %s", n.Name, secret)
			}
		}
	}
}
