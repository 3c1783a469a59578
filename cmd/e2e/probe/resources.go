package probe

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// OriginCursor is the position before every record: 2020-01-01 in Unix microseconds.
const OriginCursor int64 = 1_577_836_800_000_000

var nameCounter atomic.Int64

// NewName returns a name that is unique in this process, so that tests can share a cluster.
func NewName(prefix string) string { return fmt.Sprintf("%s-%05d", prefix, nameCounter.Add(1)) }

// RecordsPath is the path of an agent's records.
func RecordsPath(agent string) string { return "/v1/agents/" + agent + "/records" }

// RecordPath is the path of the record with this receipt.
func RecordPath(receipt Doc) string {
	return RecordsPath(receipt.Str("agent_id")) + "/" + receipt.Str("record_id")
}

// WriteRecord appends a record and returns its receipt. The fields, if given, are the
// request's body; there is a default payload.
func (c Client) WriteRecord(agent string, fields ...M) Doc {
	c.T.Helper()
	return c.Post(RecordsPath(agent), mergeFields(M{"payload": M{"ok": true}}, fields)).ExpectStatus(http.StatusCreated).Doc
}

// WriteBatch appends records atomically and returns their receipts.
func (c Client) WriteBatch(records ...M) []Doc {
	c.T.Helper()
	return c.Post("/v1/records", M{"records": records}).ExpectStatus(http.StatusCreated).List("records")
}

// WriteRecords appends n equal records, as WriteRecord would, and returns their receipts.
func (c Client) WriteRecords(agent string, n int, fields ...M) []Doc {
	c.T.Helper()
	record := encodeJSON(mergeFields(M{"agent_id": agent, "payload": M{"ok": true}}, fields))
	batchSize := min(5000, max(1, (2<<20)/len(record)))
	var receipts []Doc
	for len(receipts) < n {
		list := slices.Repeat([]string{record}, min(batchSize, n-len(receipts)))
		body := `{"records":[` + strings.Join(list, ",") + `]}`
		receipts = append(receipts, c.Post("/v1/records", body).ExpectStatus(http.StatusCreated).List("records")...)
	}
	return receipts
}

// ReadHistory reads a history path to its end, a page at a time, from its start.
func (c Client) ReadHistory(path string) []Doc {
	c.T.Helper()
	var records []Doc
	for after := int64(0); ; {
		page := c.Get(AddQuery(path, "after_hlc", after)).ExpectOK()
		records, after = append(records, page.List("records")...), page.Cursor()
		if !page.Get("has_more").Bool() {
			return records
		}
	}
}

// Publication names a publication and its routes.
type Publication struct{ ID, Name, Path, RecordsPath, StreamPath, SlotsPath string }

// CreatePublication creates a publication over these agents, or over all if none is given.
func (c Client) CreatePublication(agents ...string) Publication {
	c.T.Helper()
	created := c.Post("/v1/publications", M{"name": NewName("pub"), "agents": agents}).ExpectStatus(http.StatusCreated)
	path := "/v1/publications/" + created.Str("id")
	return Publication{created.Str("id"), created.Str("name"), path, path + "/records", path + "/stream", path + "/slots"}
}

// Slot names a slot and its routes. Its Doc is the slot at creation.
type Slot struct {
	Doc
	ID, Path, AckPath, SeekPath, RecordsPath, StreamPath string
}

// CreateSlot creates a slot. A name is generated unless fields has one.
func (c Client) CreateSlot(p Publication, fields ...M) Slot {
	c.T.Helper()
	created := c.Post(p.SlotsPath, mergeFields(M{"name": NewName("consumer")}, fields)).ExpectStatus(http.StatusCreated)
	id := created.Str("id")
	path := p.SlotsPath + "/" + id
	return Slot{created.Doc, id, path, path + "/ack", path + "/seek", AddQuery(p.RecordsPath, "slot", id), AddQuery(p.StreamPath, "slot", id)}
}

// AckSlot acknowledges a slot through a cursor and returns the slot.
func (c Client) AckSlot(s Slot, cursor int64) Doc {
	c.T.Helper()
	return c.Post(s.AckPath, M{"cursor": cursor}).ExpectOK().Doc
}

// Key is a key or a session. Its Doc is the response to its creation.
type Key struct {
	Doc
	Token, Path string
}

// CreateKey creates a key with these rights.
func (c Client) CreateKey(rights M) Key {
	c.T.Helper()
	return c.createCredential("/v1/keys", mergeFields(M{"name": NewName("key")}, []M{rights}))
}

// CreateSession creates a session with these rights.
func (c Client) CreateSession(rights M) Key {
	c.T.Helper()
	return c.createCredential("/v1/sessions", rights)
}

func (c Client) createCredential(path string, body M) Key {
	c.T.Helper()
	created := c.Post(path, body).ExpectStatus(http.StatusCreated)
	return Key{created.Doc, created.Str("token"), path + "/" + created.Str("id")}
}

// WaitForFields polls path until the response has the expected fields.
func (c Client) WaitForFields(path string, expected M) Doc {
	c.T.Helper()
	var last Response
	defer func() {
		if !last.Matches(expected) {
			c.T.Logf("last response: %v", last)
		}
	}()
	clustertest.WaitUntil(c.T, fmt.Sprint(path, " to show ", expected), func() bool {
		last, _ = c.TryRequest(http.MethodGet, path, nil)
		return last.Matches(expected)
	})
	return last.Doc
}

func mergeFields(base M, overrides []M) M {
	for _, m := range overrides {
		maps.Copy(base, m)
	}
	return base
}
