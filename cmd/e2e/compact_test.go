package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

// keyedRecord is the test's copy of a record. target is 0 unless it is a tombstone.
type keyedRecord struct {
	receipt        Doc
	agent, key     string
	audience       []string
	cursor, target int64
}

// isReplaced is the definition in the manual.
func (r keyedRecord) isReplaced(log []keyedRecord) bool {
	return r.key != "" && slices.ContainsFunc(log, func(other keyedRecord) bool {
		switch {
		case other.agent != r.agent || other.key != r.key || !slices.Equal(sortStrings(other.audience...), sortStrings(r.audience...)):
			return false
		case r.target != 0:
			return other.target == 0 && other.cursor > r.target
		case other.target != 0:
			return other.target >= r.cursor
		}
		return other.cursor > r.cursor
	})
}

// foldedState maps an agent and key to the cursor of its record.
type foldedState map[[2]string]int64

func (s foldedState) apply(r keyedRecord) {
	if id := [2]string{r.agent, r.key}; r.key != "" && r.target == 0 {
		s[id] = r.cursor
	} else if s[id] <= r.target {
		delete(s, id)
	}
}

// keyedReader reads one view with compact=true, a little at a time.
type keyedReader struct {
	token, path, party string
	agents, keys       []string
	position           int64
	state              foldedState
}

func (k *keyedReader) listVisible(log []keyedRecord) []keyedRecord {
	return slices.DeleteFunc(slices.Clone(log), func(r keyedRecord) bool {
		return !slices.Contains(k.agents, r.agent) || k.keys != nil && !slices.Contains(k.keys, r.key) ||
			k.party != "" && r.audience != nil && !slices.Contains(r.audience, k.party)
	})
}

func (k *keyedReader) buildPath(route string, pairs ...any) string {
	if k.keys != nil {
		pairs = append(pairs, "select", M{"keys": k.keys})
	}
	return addQuery(k.path+route, pairs...)
}

func (k *keyedReader) applyDoc(d Doc) {
	k.state.apply(keyedRecord{agent: d.Str("agent_id"), key: d.Str("key"), cursor: d.Cursor(), target: d.Int("deletes_cursor")})
	k.position = d.Cursor()
}

// advance reads one page, or part of one stream, and reports whether it caught up.
func (k *keyedReader) advance(c probe.Client, random seededRandom) bool {
	c, limit := c.WithToken(k.token), 1+random.IntN(40)
	if random.IntN(2) == 0 {
		page := c.Get(k.buildPath("/records", "compact", true, "after_hlc", k.position, "limit", limit)).ExpectOK()
		for _, d := range page.List("records") {
			k.applyDoc(d)
		}
		k.position = page.Cursor()
		return !page.Get("has_more").Bool()
	}
	s := c.OpenStream(k.buildPath("/stream", "compact", true, "after_hlc", k.position))
	defer s.Close()
	for range limit {
		e, err := s.TryReadEvent()
		if requireNoError(c.T, err); e.Name == probe.Written {
			k.applyDoc(e.Doc)
		} else if k.position = e.ID; e.Get("caught_up").Bool() {
			return true
		}
	}
	return false
}

// readCursors pages through history from a position.
func (k *keyedReader) readCursors(c probe.Client, limit int, positionName string, position any, pairs ...any) (cursors []int64) {
	for hasMore := true; hasMore; {
		page := c.WithToken(k.token).Get(k.buildPath("/records", append(pairs, positionName, position, "limit", limit)...)).ExpectOK()
		cursors, position, hasMore = append(cursors, probe.CollectInts(page.List("records"), "cursor")...), page.Cursor(), page.Get("has_more").Bool()
	}
	return cursors
}

// checkPages compares each kind of history, from a random position, with the log.
func (k *keyedReader) checkPages(c probe.Client, random seededRandom, log []keyedRecord) {
	start, limit := pickRandom(random, log).cursor, 5+random.IntN(200)
	var all, compact, older []int64
	for _, r := range k.listVisible(log) {
		if r.cursor < start {
			older = slices.Insert(older, 0, r.cursor)
		} else if r.cursor > start {
			if all = append(all, r.cursor); !r.isReplaced(log) {
				compact = append(compact, r.cursor)
			}
		}
	}
	expectEqual(c.T, k.buildPath(" in full"), k.readCursors(c, limit, "after_hlc", start), all)
	expectEqual(c.T, k.buildPath(" compact"), k.readCursors(c, limit, "after_hlc", start, "compact", true), compact)
	expectEqual(c.T, k.buildPath(" newest first"), k.readCursors(c, limit, "before_hlc", start, "order", "desc"), older)
}

func TestACompactReadFoldsToTheStateOfTheFullRead(t *testing.T) {
	t.Parallel()
	// This build has segments of 64 KiB.
	cluster, _ := fixture.StartWithClockSkew(t, 0)
	node, c, random := cluster.Nodes[0], cluster.NewFirstClient().WithoutValidation(), newSeededRandom(t)
	agents, keys := list("farm.a", "farm.b", "mill"), list("")
	for i := range 5 + random.IntN(60) {
		keys = append(keys, fmt.Sprint("key", i))
	}
	var log []keyedRecord
	var readers []*keyedReader
	for i := range 8 {
		k := &keyedReader{token: cluster.RootKey, keys: pickSubset(random, keys[1:5]), position: probe.OriginCursor, state: foldedState{}}
		switch k.agents, k.path = agents[2:], agentPath("mill"); i % 4 {
		case 1:
			k.agents, k.path = agents[:2], c.CreatePublication("farm.*").Path
		case 2:
			k.agents, k.path = agents[1:], c.CreatePublication(agents[1:]...).Path
		case 3:
			k.agents, k.path = agents, c.CreatePublication().Path
		}
		if i >= 4 {
			k.party = pickRandom(random, partyChoices)
			k.token = c.CreateKey(M{"read": list("*"), "watch": slices.DeleteFunc(list(strings.TrimPrefix(k.path, "/v1/publications/")), func(id string) bool { return id[0] == '/' }), "party": k.party}).Token
		}
		readers = append(readers, k)
	}
	writeRecords := func() {
		var batch []M
		for range 1 + random.IntN(30) {
			r := keyedRecord{agent: pickRandom(random, agents), key: keys[random.IntN(1+random.IntN(len(keys)))], audience: pickSubset(random, partyChoices[:2])}
			fields := M{"agent_id": r.agent, "payload": strings.Repeat("x", random.IntN(2000))}
			if r.key != "" {
				fields["key"] = r.key
			}
			if r.audience != nil {
				fields["audience"] = r.audience
			}
			batch, log = append(batch, fields), append(log, r)
		}
		for i, receipt := range c.WriteBatch(batch...) {
			r := &log[len(log)-len(batch)+i]
			r.receipt, r.cursor = receipt, receipt.Cursor()
		}
	}
	writeRecords()
	for range scaleForShortMode(500) {
		switch k, step := pickRandom(random, readers), random.IntN(100); {
		case step < 20:
			writeRecords()
		case step < 45:
			r := log[len(log)-1-random.IntN(1+random.IntN(len(log)))]
			if r.target == 0 && !slices.ContainsFunc(log, func(other keyedRecord) bool { return other.target == r.cursor }) {
				r.target, r.cursor = r.cursor, c.Delete(probe.RecordPath(r.receipt)).ExpectOK().Cursor()
				log = append(log, r)
			}
		case step < 80:
			if expected := (foldedState{}); k.advance(c, random) {
				for _, r := range k.listVisible(log) {
					expected.apply(r)
				}
				if !maps.Equal(k.state, expected) {
					t.Fatalf("%s as %q folds to\n%v\nexpected\n%v", k.buildPath(""), k.party, k.state, expected)
				}
			}
		case step < 85:
			// From any start, given the state at that position.
			k.position, k.state = pickRandom(random, log).cursor, foldedState{}
			for _, r := range k.listVisible(log) {
				if r.cursor <= k.position {
					k.state.apply(r)
				}
			}
		case step < 96:
			k.checkPages(c, random, log)
		case step < 98:
			if paths, _ := filepath.Glob(filepath.Join(node.Dir, "segments", "*.keys.idx")); len(paths) > 0 {
				path := pickRandom(random, paths)
				if data, _ := os.ReadFile(path); len(data) > 0 {
					data[random.IntN(len(data))] ^= 1
					requireNoError(t, os.WriteFile(path, data, 0o600))
				}
			}
		default:
			requireNoError(t, pickRandom(random, []func() error{node.Kill, node.Stop})())
			cluster.StartNodes(node)
		}
	}
}

func TestACompactStreamCatchesUpWhileWritesGoOnAndThenSendsEveryRecord(t *testing.T) {
	c := startSingleNode(t).WithoutValidation()
	c.OpenStream(addQuery(agentStreamPath("empty"), "after_seq", 0, "compact", true)).ExpectCaughtUp()
	// There are more keys than a reader plans at once.
	for range 2 {
		batch := make([]M, 9000)
		for i := range batch {
			batch[i] = M{"agent_id": "busy", "key": fmt.Sprint(i), "payload": strings.Repeat("x", 1000)}
		}
		c.WriteBatch(batch...)
	}
	s := c.OpenStream(addQuery(agentStreamPath("busy"), "after_seq", 0, "compact", true))
	later := c.WriteRecords("busy", 3000, M{"key": "8999"})
	state := s.ReadRecords(9000)
	state[0].ExpectFields(M{"seq": 9001})
	s.ExpectCaughtUp().ExpectFields(M{"seq": 18_000})
	s.ExpectRecords(later...)
}

func TestIncompatibleReadParametersAreRejected(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a, M{"select": M{"types": list("t")}})
	for _, path := range list(
		addQuery(recordsPath(agent), "order", "desc", "compact", true), addQuery(recordsPath(agent), "order", "desc", "wait", "1s"),
		addQuery(recordsPath(agent), "order", "desc", "after_seq", 1), addQuery(slot.RecordsPath, "order", "desc"),
		addQuery(recordsPath(agent), "order", "newest"), addQuery(recordsPath(agent), "before_hlc", "latest"),
		addQuery(pub.RecordsPath, "compact", true, "select", M{"where": M{"a": 1}}), addQuery(slot.RecordsPath, "compact", true), addQuery(slot.StreamPath, "compact", true),
		addQuery("/v1/agents", "match", "a b"),
	) {
		a.Get(path).ExpectProblem(problem.InvalidValue)
	}
}

func TestAStreamFromTheHeadOfTheNewestPageMissesNothing(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	empty := b.Get(addQuery(pub.RecordsPath, "order", "desc")).ExpectOK().ExpectFields(M{"records.#": 0, "has_more": false})
	r := a.WriteRecords(agent, 3)
	page := b.Get(addQuery(recordsPath(agent), "order", "desc", "limit", 2)).ExpectOK()
	expectSameRecords(t, page.List("records"), r[2], r[1])
	later := a.WriteRecord(agent)
	b.OpenStream(addQuery(pub.StreamPath, "after_hlc", page.Int("head"))).ExpectRecords(later)
	b.OpenStream(addQuery(pub.StreamPath, "after_hlc", empty.Int("head"))).ExpectRecords(r...)
}

func TestHeadersAreStoredAndCountNeitherInTheHashNorInARepeat(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	headers := M{"traceparent": "00-ab", "payload": "\n\u2028data: é"}
	receipt := a.WriteRecord(agent, M{"payload": 1, "headers": headers, "idempotency_key": "k", "audience": list("oak")})
	receipt.ExpectFields(M{"flags": 0, "content_hash": fmt.Sprintf("%x", sha256.Sum256([]byte(receipt.Str("record_id")+"1")))})
	for _, repeated := range []any{nil, M{"traceparent": "other"}} {
		b.Post(recordsPath(agent), M{"payload": 1, "headers": repeated, "idempotency_key": "k", "audience": list("oak")}).ExpectOK().ExpectFields(M{"seq": 1})
	}
	expected, path := M{"headers": headers, "payload": 1, "flags": 0, "audience": list("oak")}, addQuery(pub.StreamPath, "after_hlc", 0)
	b.Get(probe.RecordPath(receipt)).ExpectFields(expected)
	b.OpenStream(path).ReadRecords(1)[0].ExpectFields(expected)
	b.OpenStream(addQuery(path, "format", "batch")).ReadBatchedRecords(1)[0].ExpectFields(expected)
	b.Delete(probe.RecordPath(receipt)).ExpectOK().ExpectFields(M{"headers": probe.Absent, "deletes_cursor": receipt.Cursor()})

	a.WriteRecord(agent, M{"headers": M{"k": strings.Repeat("\x01", 4095)}})
	a.Post(recordsPath(agent), M{"payload": 1, "headers": M{"k": strings.Repeat("x", 4096)}}).ExpectProblem(problem.LimitExceeded, "headers")
	for _, invalid := range list(`[]`, `{"a":1}`, `{"a":null}`, `{"":"x"}`, `{"a":"1","a":"2"}`, `{"a":"\ud800"}`) {
		a.Post(recordsPath(agent), `{"payload":1,"headers":`+invalid+`}`).ExpectProblem(problem.InvalidValue, "headers")
	}
}
