package ops

import (
	"net/http"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

var explicit = M{"ack": "explicit"}

func last(docs []probe.Doc) probe.Doc { return docs[len(docs)-1] }

// waitForSegmentBytes waits until the segments of each running node total at most maxBytes.
func waitForSegmentBytes(cluster fixture.Cluster, maxBytes int64) {
	cluster.T.Helper()
	for _, n := range cluster.ListRunningNodes() {
		clustertest.WaitUntil(cluster.T, n.Name+" to free its disk", func() bool { return getSegmentBytes(n) <= maxBytes })
	}
}

func TestEverythingIsKeptByDefault(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1, "--snapshot-bytes", "64KiB")
	c := cluster.NewFirstClient().WithoutValidation()
	slot, receipts := c.CreateSlot(c.CreatePublication(), explicit), c.WriteRecords("orders", 500, newSizedRecord(4000))
	c.AckSlot(slot, last(receipts).Cursor())
	waitForSnapshot(cluster, cluster.Nodes[0])
	requireNoError(t, cluster.Nodes[0].Stop())
	cluster.StartNodes(cluster.Nodes[0])
	c.Get("/v1/cluster").ExpectFields(M{"earliest": probe.OriginCursor, "holds": []M{}})
	c.Get(probe.RecordPath(receipts[0])).ExpectOK()
}

func TestRetainAgeWaitsForSlotsAndThenFreesEveryDisk(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--retain-age", "1s")
	_, followers := cluster.WaitForRoles()
	c := cluster.NewClient(followers[0]).WithoutValidation()
	orders := c.CreatePublication("orders")
	billing := c.CreateSlot(orders, explicit, M{"name": "billing"})
	// Its position stays before every record, yet it has nothing to read.
	idle := c.CreateSlot(c.CreatePublication("quiet"), explicit)

	unconsumed := c.WriteRecords("unwanted", 10)
	receipts := c.WriteRecords("orders", 1000, newSizedRecord(2000))
	status := c.WaitForFields("/v1/cluster", M{"earliest": last(unconsumed).Cursor(), "holds.#": 1, "holds.0.slot_id": billing.ID, "holds.0.publication_id": orders.ID})
	if held := status.Int("holds.0.bytes"); held < 1000*2000 || held > status.Int("stored_bytes") {
		t.Fatalf("the slot holds all of 2 MB, but the status is %v", status)
	}
	runCLI(cluster, followers[1], "cluster", "status").expectOutput("billing", billing.ID, orders.Name, "MiB")
	c.Get(probe.RecordPath(unconsumed[0])).ExpectStatus(http.StatusNotFound)

	c.AckSlot(billing, receipts[599].Cursor())
	for _, n := range cluster.Nodes {
		cluster.NewClient(n).WaitForFields("/v1/cluster", M{"earliest": receipts[599].Cursor()})
	}
	stream := c.OpenStream(billing.StreamPath).ExpectRecords(receipts[600:]...)

	c.AckSlot(billing, last(receipts).Cursor())
	waitForSegmentBytes(cluster, 0)
	c.Get("/v1/cluster").ExpectFields(M{"stored_bytes": 0, "holds": []M{}})

	// An empty log retains its seqs, across a restart and on a new node, and no slot has missed anything.
	requireNoError(t, followers[1].Kill())
	cluster.StartNodes(followers[1])
	added := cluster.AddNode()
	cluster.WaitForMembers(cluster.Nodes)
	stream.ExpectRecords(cluster.NewClient(added).WriteRecord("orders").ExpectFields(M{"seq": 1001}))
	c.OpenStream(idle.StreamPath).ExpectRecords(cluster.NewClient(followers[1]).WriteRecord("quiet"))
}

func TestRetainAgeKeepsRecentRecordsAndWhatAWorkingConsumerNeeds(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--retain-age", "2s")
	l := startLoad(cluster)
	for range 3 {
		before := cluster.NewFirstClient().Get("/v1/cluster").Int("earliest")
		clustertest.WaitUntil(t, "a trim", func() bool {
			status := cluster.NewFirstClient().Get("/v1/cluster")
			if youngest := status.Int("head") - status.Int("earliest"); youngest < 2_000_000 {
				t.Fatalf("a record aged %d microseconds was trimmed", youngest)
			}
			return status.Int("earliest") > before
		})
	}
	l.waitForProgress()
}

func TestRetainBytesExpiresASlotWhichCanThenSeek(t *testing.T) {
	t.Parallel()
	const limit = 2 << 20
	cluster := fixture.Start(t, 3, "--retain-bytes", "2MiB")
	_, followers := cluster.WaitForRoles()
	c, absent := cluster.NewClient(followers[0]).WithoutValidation(), followers[1]
	orders := c.CreatePublication("orders")
	slot := c.CreateSlot(orders, explicit)
	requireNoError(t, absent.Stop())
	receipts := c.WriteRecords("orders", 4000, newSizedRecord(2000))
	// The allowance is for the index files in the segments directory.
	waitForSegmentBytes(cluster, limit+limit/20)
	cluster.StartNodes(absent)
	waitForSegmentBytes(cluster, limit+limit/20)

	for _, n := range cluster.Nodes {
		c := cluster.NewClient(n)
		earliest := c.Get(slot.StreamPath).ExpectProblem(problem.CursorExpired, "seek").Int("earliest")
		c.Get(slot.RecordsPath).ExpectProblem(problem.CursorExpired)
		c.Get(probe.AddQuery(probe.RecordsPath("orders"), "after_seq", 1)).ExpectProblem(problem.CursorExpired)
		c.WithHeader("Last-Event-ID", receipts[0].Cursor()).Get(probe.AddQuery(orders.StreamPath, "after_hlc", "latest")).ExpectProblem(problem.CursorExpired)
		if status := c.Get("/v1/cluster").ExpectFields(M{"earliest": earliest}); status.Int("stored_bytes") > limit || status.Int("stored_bytes") < limit*3/4 {
			t.Fatalf("expected nearly %d bytes kept, got %v", limit, status)
		}
	}
	runCLI(cluster, absent, "tail", orders.Name, "--slot", slot.Str("name"), "--no-follow").expectFailure("retention")

	kept := c.ReadHistory(orders.RecordsPath)
	c.Post(slot.SeekPath, M{"cursor_hlc": "earliest"}).ExpectOK().ExpectFields(M{"lag_records": len(kept)})
	c.OpenStream(slot.StreamPath).ExpectRecords(receipts[len(receipts)-len(kept):]...).ExpectCaughtUp()
	c.AckSlot(slot, last(receipts).Cursor()).ExpectFields(M{"lag_records": 0})
}

func TestAStalledStreamThatRetainBytesPassesEndsWithoutASkip(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1, "--retain-bytes", "4MiB")
	c := cluster.NewFirstClient().WithoutValidation()
	slot := c.CreateSlot(c.CreatePublication(), explicit)
	stream := c.OpenStream(slot.StreamPath)
	// This exceeds the socket buffers.
	c.WriteRecords("orders", 400, newSizedRecord(100_000))
	waitForSegmentBytes(cluster, 5<<20)
	seq := int64(0)
	end, err := stream.TryReadUntil(func(e probe.Event) bool {
		if e.Name == probe.Written {
			seq++
			e.ExpectFields(M{"seq": seq})
		}
		return e.Name == probe.Closed || seq == 400
	})
	requireNoError(t, err)
	end.ExpectFields(M{"reason": "cursor_expired", "retry": false})
}

func TestASizeLimitOnAnExistingLogKeepsItsNewestRecords(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	n, c := cluster.Nodes[0], cluster.NewFirstClient().WithoutValidation()
	receipts := c.WriteRecords("orders", 1500, newSizedRecord(2000))
	requireNoError(t, n.Stop())
	n.Args = []string{"--retain-bytes", "2MiB"}
	cluster.StartNodes(n)
	c.WaitForFields(probe.RecordPath(receipts[0]), M{"status": http.StatusNotFound})
	c.Get(probe.RecordPath(receipts[700])).ExpectOK()
	c.WriteRecords("orders", 1500, newSizedRecord(2000))
	waitForSegmentBytes(cluster, 2<<20+100<<10)
}
