package ops

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

// waitForTrim waits until retention has removed the record with this receipt.
func waitForTrim(c probe.Client, receipt probe.Doc) {
	c.T.Helper()
	c.WaitForFields(probe.RecordPath(receipt), M{"status": http.StatusNotFound})
}

// forceTrimThrough writes to an unrelated agent until --retain-bytes 2MiB has removed the record with this receipt.
func forceTrimThrough(c probe.Client, receipt probe.Doc) {
	c.T.Helper()
	c.WithoutValidation().WriteRecords("filler", 30, newSizedRecord(100_000))
	waitForTrim(c, receipt)
}

func TestACursorFromAnEmptyStrandExpiresWhenLaterRecordsAreTrimmed(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1, "--retain-age", "1s").NewFirstClient()
	// The first agent is read before the log has any record, and the second after a trim.
	for _, agent := range []string{"orders", "refunds"} {
		pub := c.CreatePublication(agent)
		pagePaths, streamPaths := []string{probe.RecordsPath(agent), pub.RecordsPath}, []string{"/v1/agents/" + agent + "/stream", pub.StreamPath}
		var cursors []int64
		for i := range pagePaths {
			stream := c.OpenStream(probe.AddQuery(streamPaths[i], "after_hlc", "earliest"))
			cursors = append(cursors, c.Get(pagePaths[i]).ExpectOK().Cursor(), stream.Ready.ID, stream.ExpectCaughtUp().ID)
			stream.Close()
		}

		waitForTrim(c, last(c.WriteRecords(agent, 5)))
		for _, cursor := range cursors {
			for _, path := range append(pagePaths, streamPaths...) {
				c.Get(probe.AddQuery(path, "after_hlc", cursor)).ExpectProblem(problem.CursorExpired)
			}
			for _, path := range streamPaths {
				c.WithHeader("Last-Event-ID", cursor).Get(probe.AddQuery(path, "after_hlc", "earliest")).ExpectProblem(problem.CursorExpired)
			}
			c.Post(pub.SlotsPath, M{"name": "late", "cursor_hlc": cursor}).ExpectProblem(problem.CursorExpired)
		}
		c.Get(probe.AddQuery(probe.RecordsPath(agent), "after_seq", 0)).ExpectProblem(problem.CursorExpired)
	}
}

func TestAReadFromEarliestIsTruncatedOnlyIfItsAgentsLostRecords(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1, "--retain-bytes", "2MiB").NewFirstClient()
	intactCursor := c.Get(probe.RecordsPath("intact")).ExpectOK().Cursor()
	forceTrimThrough(c, c.WriteRecord("trimmed"))

	for agent, expected := range map[string]M{"trimmed": {"truncated": true}, "intact": {"truncated": probe.Absent}} {
		pub, record := c.CreatePublication(agent), c.WriteRecord(agent)
		slot := c.CreateSlot(pub, explicit)
		slot.ExpectFields(M{"expired": false, "lost_records": 0})
		for _, path := range []string{probe.RecordsPath(agent), pub.RecordsPath, probe.AddQuery(pub.RecordsPath, "after_hlc", 0), slot.RecordsPath} {
			c.Get(path).ExpectOK().ExpectFields(expected).ExpectFields(M{"records.#.cursor": []int64{record.Cursor()}})
		}
		for _, path := range []string{probe.AddQuery("/v1/agents/"+agent+"/stream", "after_hlc", "earliest"), probe.AddQuery(pub.StreamPath, "after_hlc", 0), slot.StreamPath} {
			c.OpenStream(path).ExpectRecords(record).Ready.ExpectFields(expected)
		}

		notTruncated := M{"truncated": probe.Absent}
		c.Get(probe.AddQuery(pub.RecordsPath, "after_hlc", record.Cursor())).ExpectOK().ExpectFields(notTruncated)
		c.OpenStream(probe.AddQuery(pub.StreamPath, "after_hlc", "latest")).Ready.ExpectFields(notTruncated)
		c.AckSlot(slot, record.Cursor())
		c.OpenStream(slot.StreamPath).Ready.ExpectFields(notTruncated)
		c.Post(slot.SeekPath, M{"cursor_hlc": "earliest"}).ExpectOK()
		c.OpenStream(slot.StreamPath).ExpectRecords(record).Ready.ExpectFields(expected)
	}
	// A position before the trim point stays valid for agents that lost nothing.
	c.Get(probe.AddQuery(probe.RecordsPath("intact"), "after_hlc", intactCursor)).ExpectOK().ExpectFields(M{"records.#": 1})
}

func TestAWriteResentAfterItsRecordsWereTrimmedGetsItsFirstReceipts(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1, "--retain-age", "1s")
	c := cluster.NewFirstClient()
	c.WriteRecord("orders")
	requests := []struct {
		path string
		body M
	}{
		{probe.RecordsPath("orders"), M{"payload": "single"}},
		{"/v1/records", M{"records": []M{{"agent_id": "orders", "payload": 1}, {"agent_id": "stock", "payload": 2}, {"agent_id": "orders", "payload": 3}}}},
	}
	var firstResponses []string
	for i, request := range requests {
		firstResponses = append(firstResponses, c.WithHeader("Idempotency-Key", i).Post(request.path, request.body).ExpectStatus(http.StatusCreated).Raw)
	}
	expectFirstReceipts := func() {
		t.Helper()
		for i, request := range requests {
			if response := c.WithHeader("Idempotency-Key", i).Post(request.path, request.body).ExpectOK(); response.Raw != firstResponses[i] {
				t.Fatalf("expected %s from %v", firstResponses[i], response)
			}
		}
		c.Get("/v1/agents/orders").ExpectFields(M{"seq": 4})
	}

	waitForTrim(c, c.WriteRecord("marker"))
	expectFirstReceipts()
	requireNoError(t, cluster.Nodes[0].Stop())
	cluster.StartNodes(cluster.Nodes[0])
	expectFirstReceipts()
}

func TestAnExpiredSlotShowsInTheSlotTheListsTheStatusAndTheMetrics(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1, "--retain-bytes", "2MiB")
	c := cluster.NewFirstClient()
	orders := c.CreatePublication("orders")
	slot, caughtUp := c.CreateSlot(orders, explicit, M{"name": "billing"}), c.CreateSlot(orders, explicit, M{"name": "shipping"})
	receipts := c.WriteRecords("orders", 120)
	c.AckSlot(slot, receipts[19].Cursor()).ExpectFields(M{"expired": false, "lost_records": 0})
	c.AckSlot(caughtUp, last(receipts).Cursor())
	forceTrimThrough(c, last(receipts))
	kept := c.WriteRecord("orders")

	monitor, unprivileged := c.WithToken(c.CreateKey(M{"monitor": true}).Token), c.WithToken(c.CreateKey(M{}).Token)
	lostSeries := fmt.Sprintf(`plait_slot_lost_records{publication=%q,slot="billing",slot_id=%q}`, orders.Name, slot.ID)
	expectSlotIsExpired := func() {
		t.Helper()
		for _, reader := range []probe.Client{c, monitor} {
			reader.Get(slot.Path).ExpectOK().ExpectFields(M{"expired": true, "lost_records": 100})
			for _, path := range []string{orders.SlotsPath, "/v1/slots"} {
				reader.Get(path).ExpectOK().ExpectFields(M{`slots.#(expired==true)#.id`: []string{slot.ID}, `slots.#(name=="billing").lost_records`: 100})
			}
			reader.Get("/v1/cluster").ExpectOK().ExpectFields(M{
				"expired_slot_count": 1,
				"expired_slots":      []M{{"publication_id": orders.ID, "slot_id": slot.ID, "name": "billing", "lost_records": 100}},
			})
			expectMetrics(reader, map[string]float64{"plait_slots_expired": 1, lostSeries: 100})
		}
	}
	expectSlotIsExpired()
	unprivileged.Get("/v1/cluster").ExpectOK().ExpectFields(M{"expired_slot_count": 1, "expired_slots": []M{}})
	expectMetrics(unprivileged, map[string]float64{"plait_slots_expired": 1})
	if text := unprivileged.Get("/metrics").Raw; strings.Contains(text, slot.ID) {
		t.Errorf("a key without monitor sees slot %s in:\n%s", slot.ID, text)
	}

	// Neither a restart nor a change of mode hides the loss.
	requireNoError(t, cluster.Nodes[0].Stop())
	cluster.StartNodes(cluster.Nodes[0])
	c.Patch(slot.Path, M{"ack": "auto"}).ExpectOK()
	c.Get(slot.StreamPath).ExpectProblem(problem.CursorExpired)
	expectSlotIsExpired()

	c.Post(slot.SeekPath, M{"cursor_hlc": "earliest"}).ExpectOK().ExpectFields(M{"expired": false, "lost_records": 0})
	c.Get("/v1/cluster").ExpectFields(M{"expired_slot_count": 0, "expired_slots": []M{}})
	expectMetrics(c, map[string]float64{"plait_slots_expired": 0})
	c.OpenStream(slot.StreamPath).ExpectRecords(kept)
}

func TestASessionsSlotDoesNotBlockRetention(t *testing.T) {
	t.Parallel()
	c := fixture.Start(t, 1, "--retain-age", "1s").NewFirstClient()
	orders := c.CreatePublication("orders")
	browser := c.WithToken(c.CreateSession(M{"consume": []string{orders.ID}, "party": "oak"}).Token)
	sessionSlot, backendSlot := browser.CreateSlot(orders, explicit), c.CreateSlot(orders, explicit)
	receipts := c.WriteRecords("orders", 5)
	c.Get("/v1/cluster").ExpectFields(M{"holds.#.slot_id": []string{backendSlot.ID}})
	c.AckSlot(backendSlot, last(receipts).Cursor())
	expectMetrics(c, map[string]float64{"plait_slot_lag_max_seconds": 0})

	waitForTrim(c, last(receipts))
	browser.Get(sessionSlot.Path).ExpectOK().ExpectFields(M{"expired": true, "lost_records": 5})
	browser.Get(sessionSlot.StreamPath).ExpectProblem(problem.CursorExpired)
	c.Get("/v1/cluster").ExpectFields(M{"holds": []M{}, "expired_slot_count": 0, "expired_slots": []M{}})
	expectMetrics(c, map[string]float64{"plait_slots_expired": 0})
}
