package e2e

import (
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestGoTestEventsAreReadUnchangedFromAnotherNode(t *testing.T) {
	a, b, c := useSharedCluster(t)
	packages := list("container/list", "encoding/csv", "html", "unicode/utf8")
	out, err := exec.CommandContext(t.Context(), "go", slices.Concat(list("test", "-json", "-short", "-vet=off"), packages)...).Output()
	requireNoError(t, err)

	prefix, sent := newName("go"), map[string][]string{}
	var batch []M
	for line := range strings.Lines(string(out)) {
		agent := prefix + ":" + strings.ReplaceAll(gjson.Get(line, "Package").Str, "/", ".")
		sent[agent] = append(sent[agent], strings.TrimSpace(line))
		batch = append(batch, M{"agent_id": agent, "type": gjson.Get(line, "Action").Str, "payload": json.RawMessage(line)})
	}
	if len(sent) != len(packages) || len(batch) < 500 {
		t.Fatalf("go test printed %d events of %d packages", len(batch), len(sent))
	}
	pub := b.CreatePublication(slices.Collect(maps.Keys(sent))...)
	live := b.OpenStream(b.CreateSlot(pub).StreamPath)
	for part := range slices.Chunk(batch, 100) {
		a.WriteBatch(part...)
	}

	for _, all := range [][]Doc{live.ReadRecords(len(batch)), c.ReadHistory(pub.RecordsPath)} {
		actual := map[string][]string{}
		for _, r := range all {
			actual[r.Str("agent_id")] = append(actual[r.Str("agent_id")], r.Get("payload").Raw)
		}
		expectEqual(t, "the events", actual, sent)
	}
	passed := c.ReadHistory(addQuery(pub.RecordsPath, "select", M{"where": M{"Action": "pass"}}))
	expectEqual(t, "passes", len(passed), strings.Count(string(out), `"Action":"pass"`))
}
