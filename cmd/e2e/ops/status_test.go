package ops

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// expectMetrics fails unless one scrape has each series with its expected value.
func expectMetrics(c probe.Client, expected map[string]float64) {
	c.T.Helper()
	series := c.GetMetrics()
	for name, expectedValue := range expected {
		if value, exists := series[name]; !exists || value != expectedValue {
			c.T.Fatalf("%s: value=%v exists=%v, expected %v", name, value, exists, expectedValue)
		}
	}
}

func TestClusterStatusShowsEachMembersReleaseDiskAndRetentionLimits(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	unlimited, limited := cluster.Nodes[0], cluster.AddNode("--retain-age", "90m", "--retain-bytes", "64MiB")
	cluster.WaitForMembers(cluster.Nodes)
	for _, node := range cluster.Nodes {
		c := cluster.NewClient(node)
		c.WaitForFields("/v1/cluster", fixture.BuildMemberFields(limited, M{"retain_age_ms": 90 * 60_000, "retain_bytes": 64 << 20, "feature_level": 2}))
		status := c.WaitForFields("/v1/cluster", fixture.BuildMemberFields(unlimited, M{"retain_age_ms": 0, "retain_bytes": 0, "feature_level": 2}))
		for _, m := range status.ExpectFields(M{"feature_level": 2}).List("members") {
			if m.Str("release") == "" || m.Int("disk_free_bytes") <= 0 {
				t.Errorf("expected release and disk_free_bytes in %v", m)
			}
		}
		expectMetrics(c, map[string]float64{"plait_feature_level": 2})
	}
}

func TestANewNodeDoesNotReportAFullDisk(t *testing.T) {
	t.Parallel()
	if status := fixture.Start(t, 1).NewFirstClient().Get("/v1/cluster").ExpectOK(); status.Get("members.0.disk_free_bytes").Raw == "0" {
		t.Fatalf("expected disk_free_bytes to be measured or null in %v", status)
	}
}

func TestTheMaximumLagIsThatOfTheOldestUnreadRecord(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1).NewFirstClient().WithoutValidation()
	// These slots have the lowest positions, but will have the newest unread record.
	quiet := c.CreatePublication("quiet")
	for range 50 {
		c.CreateSlot(quiet, explicit)
	}
	lagging := c.CreateSlot(c.CreatePublication("orders"), explicit)
	c.AckSlot(lagging, c.WriteRecords("orders", 2)[0].Cursor())
	clustertest.WaitUntil(t, "lag_ms to reach 4000", func() bool { return c.Get(lagging.Path).Int("lag_ms") >= 4000 })
	c.WriteRecord("quiet")
	if lagSeconds := c.GetMetrics()["plait_slot_lag_max_seconds"]; lagSeconds < 4 {
		t.Fatalf("plait_slot_lag_max_seconds is %v, expected at least 4", lagSeconds)
	}
}

func TestMetricsCountSlotsWhoseViewChanged(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1).NewFirstClient()
	pub := c.CreatePublication("orders")
	c.WriteRecord("refunds")
	atHead := M{"cursor_hlc": c.WriteRecord("orders").Cursor()}
	slot := c.CreateSlot(pub, atHead)
	c.CreateSlot(pub)
	c.WithToken(c.CreateSession(M{"consume": []string{pub.ID}}).Token).CreateSlot(pub, atHead)

	c.Patch(pub.Path, M{"agents": []string{"orders", "refunds"}}).ExpectOK()
	expectMetrics(c, map[string]float64{"plait_slots_view_changed": 1})
	c.Post(slot.SeekPath, M{"cursor_hlc": "current"}).ExpectOK()
	expectMetrics(c, map[string]float64{"plait_slots_view_changed": 0})
}
