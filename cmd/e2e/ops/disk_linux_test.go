package ops

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

// mountSmallDisk mounts 96 MiB, of which a node keeps a quarter free.
func mountSmallDisk(t *testing.T) string {
	dir := t.TempDir()
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=96m")
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("the test needs permission to mount a tmpfs: %v", err)
	}
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func TestRecordsThatFillTheDiskAreRejectedUntilASlotIsDeleted(t *testing.T) {
	t.Parallel()
	cluster := startInDirectory(t, mountSmallDisk(t), "--retain-age", "1s")
	c := cluster.NewFirstClient().WithoutValidation()
	orders := c.CreatePublication("orders")
	working, abandoned := c.CreateSlot(orders, explicit), c.CreateSlot(orders, explicit)
	var receipts []probe.Doc
	for range 1000 {
		response := c.Post(probe.RecordsPath("orders"), newSizedRecord(200_000))
		if response.Status != http.StatusCreated {
			break
		}
		receipts = append(receipts, response.Doc)
	}
	c = cluster.NewFirstClient()
	c.Post(probe.RecordsPath("orders"), newSizedRecord(1)).ExpectProblem(problem.DiskFull, "node1", "nearly full").ExpectFields(M{"retryable": true})
	c.Get("/v1/agents/orders").ExpectFields(M{"seq": len(receipts)})
	c.Get("/readyz").ExpectOK()
	if c.GetMetrics()["plait_disk_low"] != 1 {
		t.Fatal("plait_disk_low is not 1")
	}

	requireNoError(t, cluster.Nodes[0].Kill())
	cluster.StartNodes(cluster.Nodes[0])
	c.OpenStream(working.StreamPath).ExpectRecords(receipts[:3]...).Close()
	c.Get(probe.RecordPath(last(receipts))).ExpectOK()
	c.AckSlot(working, last(receipts).Cursor())
	c.Get("/v1/cluster").ExpectFields(M{"holds.#": 1, "holds.0.slot_id": abandoned.ID})
	c.Delete(abandoned.Path).ExpectStatus(http.StatusNoContent)
	clustertest.WaitUntil(t, "writes to resume", func() bool {
		return c.Post(probe.RecordsPath("orders"), newSizedRecord(1)).Status == http.StatusCreated
	})
	c.Get("/v1/agents/orders").ExpectFields(M{"seq": len(receipts) + 1})
}

func TestOneFollowersFullDiskPausesWritersUntilSpaceIsFreed(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	cluster := fixture.StartWithOptions(t, localcluster.Options{Nodes: 3, Configure: func(i int, n *localcluster.Node) {
		if i == 2 {
			n.Dir = filepath.Join(disk, "data")
		}
	}})
	l := startLoad(cluster)
	filler := writeFile(t, filepath.Join(disk, "filler"), nil)
	f, err := os.OpenFile(filler, os.O_WRONLY, 0)
	requireNoError(t, err)
	requireNoError(t, errors.Join(syscall.Fallocate(int(f.Fd()), 0, 0, 80<<20), f.Close()))
	for _, n := range cluster.Nodes {
		var response probe.Response
		clustertest.WaitUntil(t, "a rejection", func() bool {
			response = cluster.NewClient(n).Post(probe.RecordsPath("other"), newSizedRecord(1))
			return response.Status != http.StatusCreated
		})
		response.ExpectProblem(problem.DiskFull, "node3")
	}
	l.waitForConsumer(0)
	requireNoError(t, os.Remove(filler))
	l.stopAndVerify()
}

func TestANodeThatRunsOutOfDiskSpaceLosesNothing(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	cluster := startInDirectory(t, filepath.Join(disk, "data"))
	n, c := cluster.Nodes[0], cluster.NewFirstClient().WithoutValidation()
	orders, receipts := c.CreatePublication("orders"), c.WriteRecords("orders", 20)
	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 96<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("expected a full disk, got %v", err)
	}
	// Records are now rejected, but slot creations are still appended to the raft log.
	var slots []string
	clustertest.WaitUntil(t, "the node to run out of disk space", func() bool {
		if created, _ := c.TryRequest(http.MethodPost, orders.SlotsPath, M{"name": probe.NewName("slot")}); created.Status == http.StatusCreated {
			slots = append(slots, created.Str("id"))
		}
		return !n.IsRunning()
	})
	cluster.ExpectFailedExit(n, "no space left")

	requireNoError(t, os.Remove(filler))
	cluster.StartNodes(n)
	for _, id := range slots {
		c.Get(orders.SlotsPath + "/" + id).ExpectOK()
	}
	c.OpenStream("/v1/agents/orders/stream?after_seq=0").ExpectRecords(receipts...).ExpectRecords(c.WriteRecord("orders"))
}
