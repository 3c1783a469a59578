package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

// expectSelection fails unless every route returns exactly the expected records for a selection.
func expectSelection(c probe.Client, agent string, pub probe.Publication, selection M, expected ...Doc) {
	c.T.Helper()
	slot := c.CreateSlot(pub, M{"select": selection, "ack": "explicit"})
	for _, path := range list(addQuery(recordsPath(agent), "select", selection), addQuery(pub.RecordsPath, "select", selection), slot.RecordsPath) {
		expectSameRecords(c.T, c.Get(path).ExpectOK().List("records"), expected...)
	}
	for _, path := range list(addQuery(agentStreamPath(agent), "after_seq", 0, "select", selection), addQuery(pub.StreamPath, "after_hlc", 0, "select", selection), slot.StreamPath) {
		s := c.OpenStream(path).ExpectRecords(expected...)
		s.ExpectCaughtUp()
		s.Close()
	}
}

func TestEveryPartOfASelectionMustHold(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	r := []Doc{
		a.WriteRecord(agent, M{"type": "lent", "key": "atlas", "payload": M{"member": M{"plan": "family"}}}),
		a.WriteRecord(agent, M{"type": "lent", "key": "novel", "payload": M{"member": M{"plan": "student"}}}),
		a.WriteRecord(agent, M{"type": "returned", "key": "atlas", "payload": M{"member": M{"plan": "student"}}}),
		a.WriteRecord(agent, M{"payload": M{"member": "student"}}),
	}
	student := M{"member.plan": "student"}
	expectSelection(b, agent, pub, M{}, r...)
	expectSelection(b, agent, pub, M{"types": list("lent")}, r[0], r[1])
	expectSelection(b, agent, pub, M{"types": list("returned", "lent")}, r[:3]...)
	expectSelection(b, agent, pub, M{"keys": list("atlas")}, r[0], r[2])
	expectSelection(b, agent, pub, M{"where": student}, r[1], r[2])
	expectSelection(b, agent, pub, M{"types": list("lent"), "where": student}, r[1])
	expectSelection(b, agent, pub, M{"types": list("lent"), "keys": list("atlas"), "where": student})
	b.CreateSlot(pub, M{"select": M{"where": student}}).ExpectFields(M{"select": M{"where": student}})
}

func TestWhereComparesValuesExactly(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	var r []Doc
	for _, value := range list(`10`, `10.0`, `1e1`, `"10"`, `9007199254740992`, `9007199254740993`, `true`, `null`, `"\u00e9"`, `[10]`) {
		r = append(r, a.WriteRecord(agent, M{"payload": json.RawMessage(`{"v":` + value + `}`)}))
	}
	a.WriteRecord(agent, M{"payload": M{"w": 10}})
	for value, expected := range map[string][]Doc{
		`10`: r[:3], `"10"`: r[3:4], `9007199254740993`: r[5:6], `true`: r[6:7], `null`: r[7:8], `"é"`: r[8:9], `[true,"10",7]`: {r[3], r[6]},
	} {
		expectSelection(b, agent, pub, M{"where": M{"v": json.RawMessage(value)}}, expected...)
	}
	expectSelection(b, agent, pub, M{"where": M{"*": 10}})
}

func TestATombstonePassesWhereButNotTypesOrKeys(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	target := a.WriteRecord(agent, M{"type": "lent", "key": "atlas", "payload": M{"days": 7}})
	tombstone := a.Delete(probe.RecordPath(target)).ExpectOK().Doc
	expectSelection(b, agent, pub, M{"where": M{"days": 14}}, tombstone)
	expectSelection(b, agent, pub, M{"types": list("lent"), "keys": list("atlas")}, target, tombstone)
	expectSelection(b, agent, pub, M{"types": list("returned")})
}

func TestPartitionsSplitAFeedByTheHashOfKeyOrAgent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	var shares [3][]Doc
	for i := range 40 {
		by, fields := agent, M{}
		if i%4 != 0 {
			by = fmt.Sprint("pallet-", i%13)
			fields["key"] = by
		}
		share := xxhash.Sum64String(by) % 3
		shares[share] = append(shares[share], a.WriteRecord(agent, fields))
	}
	for index, expected := range shares {
		expectSelection(b, agent, pub, M{"partition": M{"index": index, "of": 3}}, expected...)
	}
}

func TestASelectionThatCannotMatchIsRejected(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	_, pub, _ := createFeed(a)
	for _, selection := range []M{
		{"types": []string{}}, {"keys": []string{}}, {"types": "lent"},
		{"where": M{"v": []int{}}}, {"where": M{"v": M{"$gt": 1}}}, {"where": M{"a..b": 1}},
		{"partition": M{"index": 3, "of": 3}}, {"partition": M{"index": 0, "of": 0}}, {"partition": M{"index": -1, "of": 2}},
	} {
		a.Get(addQuery(pub.RecordsPath, "select", selection)).ExpectProblem(problem.InvalidValue, "select")
		a.Post(pub.SlotsPath, M{"name": "picky", "select": selection}).ExpectProblem(problem.InvalidValue, "select")
	}
}

func TestAMatchAfterASavedPositionArrivesWhereverThePageEnded(t *testing.T) {
	a, b, c := useSharedCluster(t)
	expected := M{"types": list("match")}
	for _, size := range []int{10, 1000} {
		for n := size - 1; n <= size+1; n++ {
			for _, filler := range list("match", "other") {
				agent := newName("sieve")
				backlog := a.WriteRecords(agent, n, M{"type": filler})
				if filler == "other" {
					backlog = nil
				}
				history := addQuery(recordsPath(agent), "select", expected, "limit", size)
				stream := addQuery(agentStreamPath(agent), "select", expected)

				page := b.Get(history).ExpectOK()
				seen := page.List("records")
				for page.Get("has_more").Bool() {
					page = b.Get(addQuery(history, "after_seq", page.Int("seq"))).ExpectOK()
					seen = slices.Concat(seen, page.List("records"))
				}
				expectSameRecords(t, seen, backlog...)
				page.ExpectFields(M{"seq": n})
				first := b.OpenStream(addQuery(stream, "after_seq", 0))
				checkpoint := first.ExpectRecords(backlog...).ExpectCaughtUp().ExpectFields(M{"seq": n})
				first.Close()

				match := a.WriteRecord(agent, M{"type": "match"})
				for _, saved := range []Doc{page.Doc, checkpoint} {
					for name, position := range (M{"after_seq": saved.Int("seq"), "after_hlc": saved.Cursor()}) {
						expectSameRecords(t, c.Get(addQuery(history, name, position)).ExpectOK().List("records"), match)
						c.OpenStream(addQuery(stream, name, position)).ExpectRecords(match).Close()
					}
				}
			}
		}
	}
}
