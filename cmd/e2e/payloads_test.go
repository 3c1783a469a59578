package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

// expectStoredPayload sends a payload alone and in a batch, and checks every way of reading it.
func expectStoredPayload(t *testing.T, writer, reader probe.Client, sent, expected string) {
	t.Helper()
	agent, pub, slot := createFeed(writer)
	live, changes := reader.OpenStream(slot.StreamPath), reader.OpenStream(changesPathFor(agent))
	single := writer.Post(recordsPath(agent), `{"payload":`+sent+`}`).ExpectStatus(201).Doc
	writer.Post(batchPath, `{"records":[{"payload":`+sent+`,"agent_id":"`+agent+`"}]}`).ExpectStatus(201)
	for source, actual := range map[string][]Doc{
		"a slot":         live.ReadRecords(2),
		"changes":        changes.ReadRecords(2),
		"a strand":       reader.OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0)).ReadRecords(2),
		"history":        reader.ReadHistory(pub.RecordsPath),
		"a single fetch": {reader.Get(probe.RecordPath(single)).ExpectOK().Doc},
	} {
		for _, r := range actual {
			expectEqual(t, "the payload from "+source, r.Get("payload").Raw, expected)
		}
	}
}

func TestDigitsKeyOrderAndEscapesSurvive(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	const payload = `{"z":9007199254740993,"a":19.990,"m":[1E+400,-0,0.10e-2],"s":"\u00e9é\/<&>\ud83e\udded"}`
	expectStoredPayload(t, a, b, payload, payload)
}

func TestAnyJSONValueIsAPayload(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, payload := range list(`null`, `false`, `0`, `""`, `" two  spaces "`, `[]`, `{}`, `{"payload":{"cursor":1}}`) {
		expectStoredPayload(t, a, b, payload, payload)
	}
}

func TestLineBreaksInAPayloadNeverSplitAnEvent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	const (
		sent     = "{\r\n\t\"seps\": \"a\u2028b\u2029c\u0085d\",\r\n\t\"icon\": \"🧭\",\r\n\t\"text\": \"x\\n\\ndata: {}\\n\\n\"\r\n}"
		expected = `{"seps":"a\u2028b\u2029c\u0085d","icon":"🧭","text":"x\n\ndata: {}\n\n"}`
	)
	var before, after any
	requireNoError(t, json.Unmarshal([]byte(sent), &before))
	requireNoError(t, json.Unmarshal([]byte(expected), &after))
	expectEqual(t, "the value", after, before)
	expectStoredPayload(t, a, b, sent, expected)
}

func TestLineBreaksInLabelsNeverSplitAnEvent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	const label = "x\r\n\r\nevent: closed\u2028data: \x00"
	agent, _, slot := createFeed(a, M{"name": "two words"})
	a.WriteRecord(agent, M{"key": label, "type": label, "audience": list(label)})
	e := b.OpenStream(slot.StreamPath).ExpectEvent(probe.Written).ExpectFields(M{"key": label, "type": label, "audience": list(label)})
	if strings.Contains(e.Raw, "\u2028") {
		t.Fatalf("a raw line separator is in %v", e)
	}
}

func TestABodySavedByAWindowsEditorIsStoredIdentically(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			out, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			requireNoError(t, err)
			return out
		}
	}
	for _, save := range []func(string) string{
		func(text string) string { return "\ufeff" + text },
		func(text string) string { return "\r\n" + strings.ReplaceAll(text, ",", ",\r\n\r\n") + "\r\n\r\n" },
		utf16(unicode.LittleEndian),
		utf16(unicode.BigEndian),
	} {
		agent := newName("notes")
		a.Post(recordsPath(agent), save(`{"key":"ü","payload":["Zoë","🧭"]}`)).ExpectStatus(201)
		a.Post(batchPath, save(`{"records":[{"agent_id":"`+agent+`","key":"ü","payload":["Zoë","🧭"]}]}`)).ExpectStatus(201)
		pub := a.Post("/v1/publications", save(`{"name":"für-`+agent+`","agents":["`+agent+`"]}`)).ExpectStatus(201).ExpectFields(M{"name": "für-" + agent})
		actual := b.ReadHistory("/v1/publications/" + pub.Str("id") + "/records")
		expectEqual(t, "keys", collectStrings(actual, "key"), list("ü", "ü"))
		expectEqual(t, "payloads", collectStrings(actual, "payload"), list(`["Zoë","🧭"]`, `["Zoë","🧭"]`))
	}
}

func TestTextThatIsNotUTF8IsRejectedAndNeverRepaired(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent := newName("notes")
	for _, body := range list(
		"{\"payload\":\"caf\xe9\"}",
		"\ufeff{\"payload\":\"caf\xe9\"}",
		"{\"payload\":{\"\xed\xa0\x80\":1}}",
		"{\"payload\":1,\"key\":\"caf\xe9\"}",
	) {
		a.Post(recordsPath(agent), body).ExpectProblem(problem.BadJSON, "UTF-8")
	}
	a.Post("/v1/publications", "{\"name\":\"caf\xe9\"}").ExpectProblem(problem.BadJSON, "UTF-8")
	a.Get(agentPath(agent)).ExpectProblem(problem.NotFound)
}

func TestABodyThatIsNotOneJSONValueIsRejected(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent := newName("notes")
	for _, body := range list(
		``, `{`, `{"payload":}`, `{"payload":1,}`, `{'payload':1}`, `{"payload":01}`, `{"payload":[1 2]}`, `{"payload":NaN}`,
		`{"payload":tru}`, `{"payload":"\q"}`, "{\"payload\":\"a\nb\"}", `{"payload":1}{"payload":2}`, `{"payload":1} x`, `payload=1`,
	) {
		a.Post(recordsPath(agent), body).ExpectProblem(problem.BadJSON)
	}
	for _, body := range list(`[]`, `null`, `7`, `{}`, `{"payload":1,"payload":2}`) {
		a.Post(recordsPath(agent), body).ExpectStatus(400)
	}
	a.Get(agentPath(agent)).ExpectProblem(problem.NotFound)
}
