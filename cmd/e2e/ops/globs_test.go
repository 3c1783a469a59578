package ops

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAGlobCoversLaterAgentsWithNoChangeOfView(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	c := cluster.NewFirstClient()
	first := c.WriteRecord("orders.eu")
	pub := c.CreatePublication("orders.*", "*.audit", "stock")
	slot := c.CreateSlot(pub, explicit)
	s := c.OpenStream(probe.AddQuery(slot.StreamPath, "view", slot.Str("view"))).ExpectRecords(first)
	c.WriteRecord("orders")
	s.ExpectRecords(c.WriteRecord("orders.us"), c.WriteRecord("mail.audit"), c.WriteRecord("stock"))
	c.AckSlot(slot, first.Cursor())
	for range 2 {
		c.Get(slot.Path).ExpectFields(M{"lag_records": 3, "view": slot.Str("view"), "view_changed": false})
		c.Get(pub.Path).ExpectFields(M{"event_count": 3})
		requireNoError(t, cluster.Nodes[0].Stop())
		cluster.StartNodes(cluster.Nodes[0])
	}
	c.Get("/v1/agents?match=orders.*").ExpectFields(M{"agents.#.agent_id": []string{"orders.eu", "orders.us"}})
	c.WithToken(c.CreateKey(M{"read": []string{"*.us", "stock"}}).Token).Get("/v1/agents?match=*s").ExpectFields(M{"agents.#.agent_id": []string{"orders.us"}})
	c.Patch(pub.Path, M{"agents": []string{"ord*"}}).ExpectOK()
	c.Get(slot.Path).ExpectFields(M{"lag_records": 2})
	c.Delete(pub.Path).ExpectStatus(204)
	c.WriteRecord("orders.eu")
}

func TestOnlyTrimsOfItsOwnAgentsExpireASlotOnAGlob(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1, "--retain-bytes", "2MiB").NewFirstClient()
	pub := c.CreatePublication("orders.*")
	slot := c.CreateSlot(pub, explicit)
	forceTrimThrough(c, c.WriteRecord("other"))
	c.Get(slot.Path).ExpectFields(M{"expired": false})
	c.Get(probe.AddQuery(pub.RecordsPath, "order", "desc")).ExpectFields(M{"truncated": probe.Absent})
	forceTrimThrough(c, last(c.WriteRecords("orders.eu", 2, M{"key": "k"})))
	c.Get(slot.Path).ExpectFields(M{"expired": true, "lost_records": 2})
	c.Get(slot.RecordsPath).ExpectProblem(problem.CursorExpired)
	c.WriteRecord("orders.us", M{"key": "k"})
	for _, query := range [][]any{{"order", "desc"}, {"compact", true}, {"order", "desc", "select", M{"keys": []string{"k"}}}} {
		c.Get(probe.AddQuery(pub.RecordsPath, query...)).ExpectFields(M{"records.#.agent_id": []string{"orders.us"}, "truncated": true, "has_more": false})
	}
}

func TestASlotOnAGlobHoldsItsRecordsBack(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1, "--retain-age", "1s").NewFirstClient()
	slot := c.CreateSlot(c.CreatePublication("orders.*"), explicit)
	batch := c.WriteBatch(M{"agent_id": "other", "payload": 1}, M{"agent_id": "orders.eu", "payload": 2})
	waitForTrim(c, batch[0])
	c.Get(probe.RecordPath(batch[1])).ExpectOK()
	c.AckSlot(slot, batch[1].Cursor())
	waitForTrim(c, batch[1])
}
