package ops

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

func createBackup(cluster fixture.Cluster, n *localcluster.Node) string {
	cluster.T.Helper()
	file := filepath.Join(cluster.T.TempDir(), "backup.plait")
	runCLI(cluster, n, "backup", file).expectOutput("saved")
	return file
}

func newDataDirectory(t *testing.T) string { return filepath.Join(t.TempDir(), "data") }

func TestALiveBackupRestoresIntoANewCluster(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "64KiB")
	c := cluster.NewFirstClient()
	orders := c.CreatePublication("orders")
	slot, receipts := c.CreateSlot(orders, explicit), c.WriteRecords("orders", 10)
	once := c.WriteRecord("orders", M{"idempotency_key": "once"})
	c.AckSlot(slot, receipts[3].Cursor())
	view := c.OpenStream(slot.StreamPath).Ready.Str("view")
	key, revoked := c.CreateKey(M{"name": "shop\x1b[2J", "consume": []string{orders.ID}, "all_parties": true}), c.CreateKey(M{"name": "leaked", "admin": true})
	session := c.CreateSession(M{"read": []string{"*"}})
	c.WithToken(key.Token).Get("/v1/backup").ExpectProblem(problem.Forbidden)

	l := startLoad(cluster)
	before := l.written[0].Load()
	_, followers := cluster.WaitForRoles()
	file := createBackup(cluster, followers[0])
	c.Delete(revoked.Path).ExpectStatus(http.StatusNoContent)
	later := c.WriteRecord("orders")
	l.stopAndVerify()

	dir := newDataDirectory(t)
	listed := runOffline(t, "restore", file, "--data", dir).expectOutput("2 publications, 2 slots and 2 keys", key.Str("id"), revoked.Str("id"), `"leaked"  admin`)
	if strings.Contains(listed, session.Str("id")) || strings.Contains(listed, "\x1b") {
		t.Fatalf("a session or an escape is listed:\n%q", listed)
	}
	runOffline(t, "verify", "--data", dir).expectOutput("is valid")

	restored := startInDirectory(t, dir)
	requireNoError(t, restored.Nodes[0].Stop())
	restored.Secret = cluster.Secret
	restored.StartNodes(restored.Nodes[0])
	restored.AddNode()
	restored.AddNode()
	restored.WaitForMembers(restored.Nodes)
	c = restored.NewClient(restored.Nodes[2])

	stored := l.countStoredRecords(restored, restored.Nodes[2])
	if stored[0] < before {
		t.Fatalf("%d records were acknowledged before the backup, which has %d", before, stored[0])
	}
	c.Get("/v1/publications/" + l.publication).ExpectFields(M{"event_count": stored[0] + stored[1] + stored[2]})
	c.Get(slot.Path).ExpectFields(M{"acked_hlc": receipts[3].Cursor(), "connected": false, "lag_records": 7})
	c.Post(probe.RecordsPath("orders"), M{"payload": M{"ok": true}, "idempotency_key": "once"}).ExpectOK().ExpectFields(M{"record_id": once.Str("record_id")})
	c.WithToken(key.Token).OpenStream(slot.StreamPath).ExpectRecords(receipts[4:]...).ExpectRecords(once, c.WriteRecord("orders").ExpectFields(M{"seq": 12}))

	c.WithToken(revoked.Token).Get("/v1/me").ExpectOK()
	c.WithToken(session.Token).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	c.WithToken(cluster.RootKey).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	c.Get(probe.AddQuery(orders.RecordsPath, "after_hlc", receipts[3].Cursor(), "view", view)).ExpectProblem(problem.ViewChanged)
	c.Get(probe.AddQuery(orders.RecordsPath, "after_hlc", later.Cursor())).ExpectProblem(problem.ViewChanged)
	c.Get(probe.AddQuery(orders.RecordsPath, "after_hlc", receipts[3].Cursor())).ExpectOK()
}

func TestABackupIsCompleteAlthoughRetentionPassesIt(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1, "--retain-bytes", "16MiB")
	c := cluster.NewFirstClient().WithoutValidation()
	old := c.WriteRecords("orders", 150, newSizedRecord(100_000))
	request, err := http.NewRequestWithContext(newContext(t), http.MethodGet, c.URL+"/v1/backup", nil)
	requireNoError(t, err)
	request.Header.Set("Authorization", "Bearer "+cluster.RootKey)
	download, err := c.HTTP.Do(request)
	requireNoError(t, err)
	defer download.Body.Close()

	c.WriteRecords("orders", 200, newSizedRecord(100_000))
	c.WaitForFields(probe.RecordPath(last(old)), M{"status": http.StatusNotFound})
	dir := newDataDirectory(t)
	restore := newCommand(t, "restore", "-", "--data", dir)
	restore.Stdin = download.Body
	runCommand(t, restore).expectOutput("150 records")
	waitForSegmentBytes(cluster, 17<<20)
	startInDirectory(t, dir).NewFirstClient().WithoutValidation().Get(probe.RecordPath(old[0])).ExpectOK()
}

func TestRestoreRejectsACorruptFileOrANonEmptyDirectory(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	cluster.NewFirstClient().WriteRecords("orders", 50, newSizedRecord(100))
	file := createBackup(cluster, cluster.Nodes[0])
	valid := readFile(t, file)

	corrupt := map[string][]byte{"empty": nil, "text": []byte("plait\n"), "longer": append(bytes.Clone(valid), '\n'), "twice": bytes.Repeat(valid, 2)}
	for _, offset := range []int{0, 7, 8, 13, 16, 20, 24, 100, len(valid) / 2, len(valid) - 1} {
		corrupt[fmt.Sprint("bit flipped at ", offset)], corrupt[fmt.Sprint("truncated at ", offset)] = flipBit(valid, offset), valid[:offset]
	}
	for name, data := range corrupt {
		dir := newDataDirectory(t)
		result := runOffline(t, "restore", writeFile(t, filepath.Join(t.TempDir(), name), data), "--data", dir)
		result.expectFailure("cannot restore", name)
		if !strings.Contains(result.stderr, "corrupt") && !strings.Contains(result.stderr, "not a Plait backup") {
			t.Errorf("no cause is named in %s", result.stderr)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("restoring the backup %q left a data directory", name)
		}
	}

	runOffline(t, "restore", file, "--data", cluster.Nodes[0].Dir).expectFailure("not empty")
	cluster.NewFirstClient().WriteRecord("orders").ExpectFields(M{"seq": 51})
	notes := writeFile(t, filepath.Join(t.TempDir(), "notes"), []byte("mine"))
	runOffline(t, "restore", file, "--data", filepath.Dir(notes)).expectFailure("not empty")
	runOffline(t, "restore", file, "--data", notes).expectFailure("not a directory")
	probe.ExpectSubstrings(t, string(readFile(t, notes)), "mine")
}

func TestARestoreThatIsInterruptedLeavesNothingToServe(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	cluster.NewFirstClient().WriteRecords("orders", 50, newSizedRecord(100))
	valid := readFile(t, createBackup(cluster, cluster.Nodes[0]))
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL} {
		dir := newDataDirectory(t)
		restore := newCommand(t, "restore", "-", "--data", dir)
		in, err := restore.StdinPipe()
		requireNoError(t, err)
		requireNoError(t, restore.Start())
		_, err = io.Copy(in, bytes.NewReader(valid[:len(valid)-10]))
		requireNoError(t, err)
		clustertest.WaitUntil(t, "the restore to begin", func() bool {
			_, err := os.Stat(filepath.Join(dir, "segments"))
			return err == nil
		})
		requireNoError(t, restore.Process.Signal(signal))
		if restore.Wait() == nil {
			t.Fatal("the interrupted restore exited with status 0")
		}
		if signal == syscall.SIGKILL {
			runOffline(t, "serve", "--data", dir, "--listen", reservePorts(t).Addr(0)).expectFailure("was interrupted", "restore again")
		} else if _, err := os.Stat(dir); err == nil {
			t.Fatal("the restore left a data directory after SIGINT")
		}
	}
}
