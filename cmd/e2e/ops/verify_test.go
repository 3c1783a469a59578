package ops

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestVerifyFindsAFlippedBitInAnyFile(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1, "--snapshot-bytes", "1KiB")
	n := cluster.Nodes[0]
	cluster.NewFirstClient().WriteRecord("orders", M{"payload": "needle"})
	cluster.NewFirstClient().WriteRecords("orders", 99)
	waitForSnapshot(cluster, n)
	runOffline(t, "verify", "--data", n.Dir).expectFailure("in use")
	runOffline(t, "verify", "--data", t.TempDir()).expectFailure("not a Plait data directory")
	requireNoError(t, n.Stop())
	runOffline(t, "verify", "--data", n.Dir).expectOutput("is valid", "100 records")

	for pattern, marker := range map[string]string{
		"segments/*.seg": "needle", "snapshots/*/state.bin": "orders", "snapshots/*/meta.json": "node1", "node.json": "node1", "raft.db": "\xed\xda\x0c\xed",
	} {
		path := findFiles(t, n.Dir, pattern)[0]
		valid := readFile(t, path)
		name, _, _ := strings.Cut(pattern, "/")
		writeFile(t, path, flipBit(valid, bytes.Index(valid, []byte(marker))))
		runOffline(t, "verify", "--data", n.Dir).expectFailure("corrupt", name)
		requireNoError(t, os.Remove(path))
		runOffline(t, "verify", "--data", n.Dir).expectFailure("corrupt")
		writeFile(t, path, valid)
	}
	runOffline(t, "verify", "--data", n.Dir).expectOutput("is valid")
}

func TestVerifyReportsCorruptionAfterTheSnapshotWhichAStartRepairs(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	n, receipts := cluster.Nodes[0], cluster.NewFirstClient().WriteRecords("orders", 100)
	clustertest.WaitUntil(t, "the segment to be written", func() bool {
		return getSegmentBytes(n) > 0 && getSegmentBytes(n) == cluster.NewFirstClient().Get("/v1/cluster").Int("stored_bytes")
	})
	requireNoError(t, n.Kill())
	runOffline(t, "verify", "--data", n.Dir).expectOutput("is valid", "100 records")
	path := findFiles(t, n.Dir, "segments/*.seg")[0]
	valid := readFile(t, path)
	writeFile(t, path, valid[:len(valid)-5])
	runOffline(t, "verify", "--data", n.Dir).expectOutput("is valid", "99 records")
	writeFile(t, path, flipBit(valid, bytes.LastIndex(valid, []byte("true"))))
	runOffline(t, "verify", "--data", n.Dir).expectFailure(path, "Nothing is lost")

	cluster.StartNodes(n)
	cluster.NewFirstClient().OpenStream("/v1/agents/orders/stream?after_seq=0").ExpectRecords(receipts...).Close()
	requireNoError(t, n.Stop())
	runOffline(t, "verify", "--data", n.Dir).expectOutput("is valid", "100 records")
}
