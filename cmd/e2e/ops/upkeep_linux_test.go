package ops

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
)

// writeRandomRecords writes about 1 MiB for each count, which the raft log cannot compress. It waits out a full disk.
func writeRandomRecords(c probe.Client, count int) (receipts []probe.Doc) {
	c.T.Helper()
	data := make([]byte, 750<<10)
	for range count {
		_, _ = rand.Read(data)
		clustertest.WaitUntil(c.T, "a write to be accepted", func() bool {
			response := c.WithoutValidation().Post(probe.RecordsPath("orders"), `{"payload":"`+base64.StdEncoding.EncodeToString(data)+`"}`)
			if response.Status == http.StatusCreated {
				receipts = append(receipts, response.Doc)
			}
			return response.Status == http.StatusCreated
		})
	}
	return receipts
}

// startWithSmallDisk starts three nodes with a cap of half of the last one's disk, and fills that cap.
func startWithSmallDisk(t *testing.T) (_ fixture.Cluster, small *localcluster.Node) {
	disk := mountSmallDisk(t)
	cluster := fixture.StartWithOptions(t, localcluster.Options{Nodes: 3, Args: []string{"--retain-bytes", "48MiB"}, Configure: func(i int, n *localcluster.Node) {
		if i == 2 {
			n.Dir = filepath.Join(disk, "data")
		}
	}})
	writeRandomRecords(cluster.NewFirstClient(), 52)
	return cluster, cluster.Nodes[2]
}

func expectCaughtUp(cluster fixture.Cluster, n *localcluster.Node) {
	cluster.T.Helper()
	cluster.WaitForMembers(cluster.Nodes)
	c := cluster.NewClient(n)
	receipt := writeRandomRecords(c, 1)[0]
	path := probe.AddQuery(probe.RecordsPath("orders"), "after_seq", receipt.Int("seq")-30, "limit", 1)
	c.WithoutValidation().Get(path).ExpectOK().ExpectFields(M{"records.0.seq": receipt.Int("seq") - 29})
}

func TestAFollowerOnASmallDiskCatchesUpAfterAWholeRetentionWindow(t *testing.T) {
	t.Parallel()
	cluster, small := startWithSmallDisk(t)
	requireNoError(t, small.Stop())
	cluster.WaitForLeader()
	writeRandomRecords(cluster.NewFirstClient(), 64)
	cluster.StartNodes(small)
	cluster.WaitForLog(small, "caught up from the leader's snapshot")
	expectCaughtUp(cluster, small)
}

func TestANodeIsRebuiltOnADiskThatIsOverHalfFull(t *testing.T) {
	t.Parallel()
	cluster, small := startWithSmallDisk(t)
	// The leader then has compacted the start of its log, as it has in any cluster of some age.
	writeRandomRecords(cluster.NewFirstClient(), 16)
	requireNoError(t, small.Stop())
	runOffline(t, "rebuild", "--data", small.Dir).expectOutput()
	cluster.StartNodes(small)
	expectCaughtUp(cluster, small)
}

func TestALimitFreesAFullDiskOnWhichNoSnapshotFits(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	cluster := startInDirectory(t, filepath.Join(disk, "data"))
	n, c := cluster.Nodes[0], cluster.NewFirstClient().WithoutValidation()
	agents := make([]string, 10_000)
	for i := range agents {
		agents[i] = fmt.Sprintf("%0120d", i)
	}
	for range 8 {
		c.CreatePublication(agents...)
	}
	// The segments are small enough to free one by one.
	requireNoError(t, n.Stop())
	n.Args = []string{"--retain-bytes", "64MiB"}
	cluster.StartNodes(n)
	receipts := writeRandomRecords(c, 36)
	requireNoError(t, n.Stop())
	var stat syscall.Statfs_t
	requireNoError(t, syscall.Statfs(disk, &stat))
	// The snapshot has 10 MB.
	writeFile(t, filepath.Join(disk, "filler"), make([]byte, int64(stat.Bavail)*stat.Bsize-4<<20))

	n.Args = []string{"--retain-bytes", "8MiB"}
	cluster.StartNodes(n)
	clustertest.WaitUntil(t, "the trimmed segments to be deleted", func() bool { return getSegmentBytes(n) < 12<<20 })
	cluster.KillNodes(n)
	runOffline(t, "verify", "--data", n.Dir).expectOutput("is valid")
	cluster.StartNodes(n)
	c.Get(probe.RecordPath(last(receipts))).ExpectOK()
	c.Get(probe.RecordPath(receipts[0])).ExpectStatus(http.StatusNotFound)
	requireNoError(t, os.Remove(filepath.Join(disk, "filler")))
	writeRandomRecords(c, 1)
}

func TestAStalledBackupPinsOnlyTheSegmentsThatItCopies(t *testing.T) {
	t.Parallel()
	const limit = 16 << 20
	cluster := fixture.Start(t, 1, "--retain-bytes", fmt.Sprint(limit))
	n, c := cluster.Nodes[0], cluster.NewFirstClient()
	writeRandomRecords(c, 15)
	request, err := http.NewRequestWithContext(newContext(t), http.MethodGet, n.URL+"/v1/backup", nil)
	requireNoError(t, err)
	request.Header.Set("Authorization", "Bearer "+cluster.RootKey)
	response, err := c.HTTP.Do(request)
	requireNoError(t, err)
	defer response.Body.Close()

	waitForTrim(c, writeRandomRecords(c, 64)[40])
	clustertest.WaitUntil(t, "the disk to hold the limit and the backup, and status to report both", func() bool {
		stored, onDisk := c.Get("/v1/cluster").Int("stored_bytes"), getSegmentBytes(n)
		return onDisk <= 2*limit && stored > limit && onDisk-stored < 1<<20
	})
	backup, err := io.ReadAll(response.Body)
	requireNoError(t, err)
	runOffline(t, "restore", writeFile(t, filepath.Join(t.TempDir(), "backup"), backup), "--data", newDataDirectory(t)).expectOutput("Restored 15 records")
}

func TestACopyOfSegmentsSurvivesASlowSync(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret, Args: []string{"--retain-bytes", "192MiB", "--snapshot-bytes", "4MiB"}})
	// The second segment exceeds the sockets' buffers, so the leader is blocked while the first is synced.
	writeRandomRecords(cluster.NewFirstClient(), 48)
	settings := writeFile(t, filepath.Join(t.TempDir(), "failpoints.json"), fmt.Append(nil, `{"ImportDelayNs":`, (4*time.Second).Nanoseconds(), "}"))
	n := cluster.AddNode()
	cluster.WipeNode(n)
	n.Binary, n.Env = clustertest.GetFailpointBinary(t), []string{failpoint.SettingsVariable + "=" + settings}
	cluster.StartNodes(n)
	if strings.Contains(n.Log(), "failed") {
		t.Error("the copy was interrupted")
	}
}

// The follower deletes segments that its snapshot lists, and its cluster is then lost with the trim that covers them.
func TestANodeThatCrashedWhileCatchingUpCanBeRecovered(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--retain-bytes", "8MiB", "--snapshot-bytes", "256KiB")
	n, c := cluster.Nodes[2], cluster.NewFirstClient()
	slot := c.CreateSlot(c.CreatePublication("orders"), explicit)
	receipts := writeRandomRecords(c, 8)
	cluster.NewClient(n).Get("/v1/agents/orders").ExpectFields(M{"seq": 8})
	requireNoError(t, n.Stop())
	cluster.WaitForLeader()
	writeRandomRecords(c, 4)
	waitForTrim(c, receipts[2])
	writeRandomRecords(c, 1)
	waitForTrim(c, receipts[3])
	// Both peers then have compacted the entries that it lacks.
	for _, peer := range cluster.Nodes[:2] {
		waitForSnapshot(cluster, peer)
	}
	settings := writeFile(t, filepath.Join(t.TempDir(), "failpoints.json"), []byte(`{"CrashPoint":"install-copying"}`))
	n.Binary, n.Env = clustertest.GetFailpointBinary(t), []string{failpoint.SettingsVariable + "=" + settings}
	requireNoError(t, n.Start())
	clustertest.WaitUntil(t, "the crash", func() bool { return !n.IsRunning() })
	findFiles(t, n.Dir, "segments/discarded-*")
	cluster.KillNodes(cluster.Nodes...)

	n.Binary = clustertest.GetBinary(t)
	runOffline(t, "recover", "--accept-loss", "--data", n.Dir).expectOutput()
	cluster.StartNodes(n)
	c = cluster.NewClient(n).WithoutValidation()
	c.Get(slot.Path).ExpectFields(M{"expired": true})
	firstSeq := c.Get(probe.RecordsPath("orders") + "?after_seq=0").ExpectProblem(problem.CursorExpired).Int("seq")
	c.OpenStream(probe.AddQuery("/v1/agents/orders/stream", "after_seq", firstSeq)).ExpectRecords(receipts[firstSeq:]...).ExpectRecords(c.WriteRecord("orders"))
}
