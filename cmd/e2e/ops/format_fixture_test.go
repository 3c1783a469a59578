package ops

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
)

var makeFixture = flag.Bool("make-fixture", false, "write testdata for the current format, which must have none yet")

func TestMakeTheFixtureOfANewFormat(t *testing.T) {
	if !*makeFixture {
		t.Skip("run once when a new format is released, with -make-fixture")
	}
	to := fixtureDir(datadir.Format)
	requireNoError(t, os.MkdirAll(filepath.Dir(to), 0o755))
	requireNoError(t, os.Mkdir(to, 0o755))
	// The clock is a century ahead, so that the fixture's idempotency keys never expire.
	cluster, _ := fixture.StartWithClockSkew(t, 100*365*24*time.Hour, "--retain-age", "1s", "--snapshot-bytes", "1KiB")
	n, c := cluster.Nodes[0], cluster.NewFirstClient()
	f := formatContents{Responses: map[string]json.RawMessage{}}
	once := func(path, key, body string) probe.Doc {
		response := c.WithHeader("Idempotency-Key", key).Post(path, body).ExpectStatus(http.StatusCreated)
		f.Repeats = append(f.Repeats, repeat{path, key, []byte(body), []byte(response.Raw)})
		return response.Doc
	}

	// A trim that stops at a record which a slot holds leaves its segment sealed, with an index.
	c.Post("/v1/publications", M{"name": "orders", "agents": []string{"orders"}}).ExpectStatus(http.StatusCreated)
	orders, all := probe.Publication{SlotsPath: "/v1/publications/orders/slots"}, probe.Publication{SlotsPath: "/v1/publications/all/slots"}
	c.CreateSlot(orders, explicit, M{"name": "shop", "party": "acme", "select": M{"types": []string{"order.paid"}}})
	trimmed := c.WriteBatch(M{"agent_id": "trimmed", "payload": 1}, M{"agent_id": "trimmed", "payload": 2}, M{"agent_id": "orders", "payload": 3})[1]
	c.WaitForFields("/v1/cluster", M{"earliest": trimmed.Cursor()})
	c.Post("/v1/publications", M{"name": "all"}).ExpectStatus(http.StatusCreated)
	shop := c.CreateKey(M{"name": "shop", "write": []string{"ord*"}, "consume": []string{"orders"}, "party": "acme"})
	revoked := c.CreateKey(M{"name": "revoked", "admin": true})
	f.Tokens = map[string]string{"shop": shop.Token, "revoked": revoked.Token}
	billing := c.CreateSlot(orders, explicit, M{"name": "billing"})
	placed := once(probe.RecordsPath("orders"), "first", `{"payload":{"total":19.990,"id":9007199254740993,"note":"é\u2028😀"},"key":"ord_1","type":"order.paid"}`)
	hidden := c.WriteRecord("orders", M{"audience": []string{"globex", "initech"}, "type": "order.paid"})
	c.Delete(probe.RecordPath(hidden)).ExpectOK()
	c.AckSlot(billing, placed.Cursor())

	// All of that is in a snapshot, and what follows is only in the raft log.
	waitForSnapshot(cluster, n)
	requireNoError(t, n.Stop())
	n.Args = nil
	cluster.StartNodes(n)
	once("/v1/records", "second", `{"records":[{"agent_id":"orders","payload":[1],"type":"order.paid","audience":["acme"]},{"agent_id":"stock","payload":null}]}`)
	deleted := c.Delete(probe.RecordPath(placed)).ExpectOK()
	c.AckSlot(billing, deleted.Cursor())
	sought := c.CreateSlot(all, M{"name": "audit", "cursor_hlc": "latest", "select": M{"where": M{"total": 10}, "partition": M{"index": 1, "of": 4}}})
	c.Post(sought.SeekPath, M{"cursor_hlc": placed.Cursor()}).ExpectOK()
	c.Post("/v1/publications", M{"name": "paused", "agents": []string{"stock"}, "enabled": false}).ExpectStatus(http.StatusCreated)
	c.CreateKey(M{"name": "reader", "read": []string{"*"}, "all_parties": true, "ttl_s": 86400})
	c.Delete(revoked.Path).ExpectStatus(http.StatusNoContent)

	f.View = c.Get("/v1/publications/orders/records").ExpectOK().Str("view")
	for path, field := range map[string]string{
		"/v1/agents": "agents", "/v1/publications": "publications", "/v1/slots": "slots", "/v1/keys": "keys",
		probe.RecordsPath("orders"): "records", probe.RecordsPath("stock"): "records", "/v1/publications/orders/records?slot=shop": "records",
	} {
		var items []map[string]json.RawMessage
		requireNoError(t, json.Unmarshal([]byte(c.Get(path).ExpectOK().Get(field).Raw), &items))
		for _, item := range items {
			delete(item, "lag_ms")
			delete(item, "view") // A restore changes it.
		}
		f.Responses[path] = encodeJSON(t, M{field: items})
	}
	writeFile(t, filepath.Join(to, "contents.json"), encodeJSON(t, f))
	writeFile(t, filepath.Join(to, "backup.plait"), readFile(t, createBackup(cluster, n)))

	requireNoError(t, n.Kill())
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	requireNoError(t, archive.AddFS(os.DirFS(n.Dir)))
	requireNoError(t, archive.Close())
	writeFile(t, filepath.Join(to, "folder.zip"), packed.Bytes())
}

func encodeJSON(t *testing.T, value any) []byte {
	text, err := json.MarshalIndent(value, "", " ")
	requireNoError(t, err)
	return append(text, '\n')
}
