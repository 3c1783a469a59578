package ops

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
)

// formatContents records the responses of the release that wrote a data directory, just before it was killed.
type formatContents struct {
	// Responses has the body of each GET, by path.
	Responses map[string]json.RawMessage `json:"answers"`
	// Repeats are writes that had an idempotency key.
	Repeats []repeat `json:"repeats"`
	// Tokens has those of the keys "shop" and "revoked", which are valid only for this test data.
	Tokens map[string]string `json:"tokens"`
	View   string            `json:"view"`
}

type repeat struct {
	Path     string          `json:"path"`
	Key      string          `json:"key"`
	Body     json.RawMessage `json:"body"`
	Receipts json.RawMessage `json:"receipts"`
}

// lastReleasedFormat is the newest format with a fixture. A format gets one when it is released, since it may change until then.
const lastReleasedFormat = 1

func fixtureDir(format int) string { return filepath.Join("testdata", fmt.Sprint("format-", format)) }

// The files in testdata are never regenerated: a change that fails this test would make users' data unreadable.
func unpackFixture(t *testing.T, format int) (dir string) {
	archive, err := zip.OpenReader(filepath.Join(fixtureDir(format), "folder.zip"))
	requireNoError(t, err)
	defer archive.Close()
	dir = newDataDirectory(t)
	requireNoError(t, os.CopyFS(dir, archive))
	return dir
}

func TestTheMigrationOfTheRaftLogSurvivesACrashAtEachStep(t *testing.T) {
	t.Parallel()
	var f formatContents
	requireNoError(t, json.Unmarshal(readFile(t, filepath.Join(fixtureDir(1), "contents.json")), &f))
	dir, binary := unpackFixture(t, 1), clustertest.GetFailpointBinary(t)
	for _, point := range []string{"migrate-begun", "migrate-copying", "migrate-copied", "migrate-begun", "migrate-renamed"} {
		settings := writeFile(t, filepath.Join(t.TempDir(), "failpoints.json"), fmt.Appendf(nil, `{"CrashPoint":%q}`, point))
		cmd := exec.CommandContext(newContext(t), binary, "serve", "--data", dir, "--listen", reservePorts(t).Addr(0))
		cmd.Env = []string{failpoint.SettingsVariable + "=" + settings}
		if result := runCommand(t, cmd); cmd.ProcessState.ExitCode() != failpoint.CrashExitCode {
			t.Fatalf("%s was not reached: %v: %s", point, result.err, result.stderr)
		}
		runOffline(t, "verify", "--data", dir).expectOutput("is valid")
	}
	f.verifyOn(startInDirectory(t, dir))
	if bytes.Contains(readFile(t, filepath.Join(dir, "raft.db")), []byte("AppendedAt")) {
		t.Error("the bolt file still has entries")
	}
}

func TestTheDataDirectoriesAndBackupsOfEveryFormatStillOpen(t *testing.T) {
	t.Parallel()
	for format := 1; format <= lastReleasedFormat; format++ {
		from := fixtureDir(format)
		var f formatContents
		requireNoError(t, json.Unmarshal(readFile(t, filepath.Join(from, "contents.json")), &f))

		t.Run(fmt.Sprint("directory ", format), func(t *testing.T) {
			dir := unpackFixture(t, format)
			runOffline(t, "verify", "--data", dir).expectOutput("is valid")
			cluster := startInDirectory(t, dir)
			cluster.NewFirstClient().Get(probe.AddQuery("/v1/publications/orders/records", "after_hlc", 0, "view", f.View)).ExpectOK()
			f.verifyOn(cluster)
		})
		t.Run(fmt.Sprint("backup ", format), func(t *testing.T) {
			dir := newDataDirectory(t)
			runOffline(t, "restore", filepath.Join(from, "backup.plait"), "--data", dir).expectOutput(`"shop"`)
			f.verifyOn(startInDirectory(t, dir))
		})
	}
}

func (f formatContents) verifyOn(cluster fixture.Cluster) {
	t, c := cluster.T, cluster.NewFirstClient()
	for path, body := range f.Responses {
		expected := flattenJSON(t, body)
		for field, value := range expected {
			// Format 1 showed the position before every record as 0.
			if strings.HasSuffix(field, "_hlc") && string(value.(json.RawMessage)) == "0" {
				expected[field] = probe.OriginCursor
			}
		}
		c.Get(path).ExpectOK().ExpectFields(expected)
	}
	for _, w := range f.Repeats {
		c.WithHeader("Idempotency-Key", w.Key).Post(w.Path, string(w.Body)).ExpectOK().ExpectFields(flattenJSON(t, w.Receipts))
	}
	c.WithToken(f.Tokens["revoked"]).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	c.Get(probe.AddQuery(probe.RecordsPath("trimmed"), "after_seq", 1)).ExpectProblem(problem.CursorExpired)

	// New records can be appended, and a restart reads the data of both releases.
	shop, slot := c.WithToken(f.Tokens["shop"]), "/v1/publications/orders/records?slot=shop"
	unread := len(shop.Get(slot).ExpectOK().List("records"))
	next := shop.WriteRecord("orders", M{"type": "order.paid", "audience": []string{"acme"}}).ExpectFields(M{"seq": c.Get("/v1/agents/orders").Int("seq")})
	shop.Post(probe.RecordsPath("orders"), newSizedRecord(1)).ExpectProblem(problem.Forbidden, "any_audience")
	shop.Post(probe.RecordsPath("stock"), M{"payload": 1, "audience": []string{"acme"}}).ExpectStatus(http.StatusForbidden)
	requireNoError(t, cluster.Nodes[0].Stop())
	cluster.StartNodes(cluster.Nodes[0])
	shop.Get(slot).ExpectOK().ExpectFields(M{"records.#": unread + 1, fmt.Sprint("records.", unread, ".record_id"): next.Str("record_id")})
}

// flattenJSON lists every value of a document by its path, so that a later release may add fields.
func flattenJSON(t *testing.T, body json.RawMessage) M {
	all := M{}
	var walk func(path string, raw json.RawMessage)
	walk = func(path string, raw json.RawMessage) {
		switch raw[0] {
		case '{':
			var fields map[string]json.RawMessage
			requireNoError(t, json.Unmarshal(raw, &fields))
			for name, value := range fields {
				walk(path+"."+gjson.Escape(name), value)
			}
		case '[':
			var items []json.RawMessage
			requireNoError(t, json.Unmarshal(raw, &items))
			all[path[1:]+".#"] = len(items)
			for i, item := range items {
				walk(fmt.Sprint(path, ".", i), item)
			}
		default:
			all[path[1:]] = raw
		}
	}
	walk("", body)
	return all
}

func TestADataDirectoryOfANewerFormatIsRejectedAndUnmodified(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	n, receipt := cluster.Nodes[0], cluster.NewFirstClient().WriteRecord("orders")
	requireNoError(t, n.Stop())
	path := filepath.Join(n.Dir, "node.json")
	ours := readFile(t, path)
	writeFile(t, path, []byte(`{"format":999,"checksum":"of another kind"}`))

	requireNoError(t, n.Start())
	cluster.ExpectFailedExit(n, "format 999", "newer release")
	for _, args := range [][]string{{"verify"}, {"rebuild"}, {"recover", "--accept-loss"}} {
		runOffline(t, append(args, "--data", n.Dir)...).expectFailure("newer release")
	}
	writeFile(t, path, ours)
	cluster.StartNodes(n)
	cluster.NewFirstClient().Get(probe.RecordPath(receipt)).ExpectOK()
}
