package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

// foreignAudiences are the audiences that a key confined to the party oak may not use. Nil is a public record.
var foreignAudiences = [][]string{nil, {"elm"}, {"oak", "elm"}, {"elm", "oak"}, {"Oak"}}

func newRecordBody(audience []string) M {
	if audience == nil {
		return M{"payload": 1}
	}
	return M{"payload": 1, "audience": audience}
}

func newBatchRecord(agent string, audience []string) M {
	record := newRecordBody(audience)
	record["agent_id"] = agent
	return record
}

func TestAConfinedKeyWritesOnlyForItsOwnParty(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, issue := range []func(M) probe.Key{
		a.CreateKey,
		a.CreateSession,
		a.WithToken(a.CreateKey(M{"write": list("*"), "party": "oak", "any_audience": true}).Token).CreateSession,
		a.WithToken(a.CreateKey(M{"write": list("*"), "all_parties": true}).Token).CreateSession,
	} {
		agent := newName("inbox")
		confined := b.WithToken(issue(M{"write": list(agent), "party": "oak"}).Token)
		ownRecord := newBatchRecord(agent, list("oak"))
		for _, audience := range foreignAudiences {
			confined.Post(recordsPath(agent), newRecordBody(audience)).ExpectProblem(problem.Forbidden, "audience", "oak", "any_audience")
			confined.Post(batchPath, M{"records": []M{ownRecord, newBatchRecord(agent, audience)}}).
				ExpectProblem(problem.Forbidden, "audience", "oak", "any_audience").ExpectFields(M{"index": 1})
		}
		confined.WriteRecord(agent, newRecordBody(list("oak"))).ExpectFields(M{"seq": 1})
		last(confined.WriteBatch(ownRecord, ownRecord)).ExpectFields(M{"seq": 3})
	}
}

func TestAConfinedKeyDeletesOnlyRecordsOfItsOwnPartyAlone(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("inbox")
	confined := b.WithToken(a.CreateKey(M{"write": list(agent), "party": "oak"}).Token)
	unconfined := b.WithToken(a.CreateKey(M{"write": list(agent), "party": "oak", "any_audience": true}).Token)
	writeRecord := func(audience ...string) string {
		return probe.RecordPath(a.WriteRecord(agent, newRecordBody(audience)))
	}

	for _, path := range list(writeRecord(), writeRecord("oak", "elm")) {
		confined.Delete(path).ExpectProblem(problem.Forbidden, "any_audience")
		unconfined.Delete(path).ExpectOK()
		// A repeated delete must not return the receipt of the other key's tombstone.
		confined.Delete(path).ExpectProblem(problem.Forbidden)
	}
	hidden := writeRecord("elm")
	confined.Delete(hidden).ExpectProblem(problem.NotFound)
	unconfined.Delete(hidden).ExpectProblem(problem.NotFound)
	confined.Delete(writeRecord("oak")).ExpectOK().ExpectFields(M{"seq": 7})
}

func TestAnUnconfinedKeyWritesForAnyAudience(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	for _, rights := range []M{{}, {"party": "oak", "any_audience": true}, {"party": "oak", "all_parties": true}, {"party": "oak", "admin": true}} {
		agent := newName("inbox")
		rights["write"] = list(agent)
		writer := b.WithToken(a.CreateKey(rights).Token)
		for _, audience := range foreignAudiences {
			writer.WriteRecord(agent, newRecordBody(audience))
			writer.WriteBatch(newBatchRecord(agent, audience))
		}
	}
}

func TestAnyAudienceGivesNoAccessToOtherPartiesRecords(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("inbox")
	writer := b.WithToken(a.CreateKey(M{"write": list(agent), "read": list(agent), "party": "oak", "any_audience": true}).Token)
	writer.Get(probe.RecordPath(writer.WriteRecord(agent, M{"audience": list("elm")}))).ExpectProblem(problem.NotFound)
	expectSameRecords(t, writer.ReadHistory(recordsPath(agent)))
}

func TestANullAudienceIsInvalidForEveryKey(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("inbox")
	for _, token := range list(a.Token, a.CreateKey(M{"write": list(agent)}).Token, a.CreateKey(M{"write": list(agent), "party": "oak"}).Token) {
		b.WithToken(token).Post(recordsPath(agent), `{"payload":1,"audience":null}`).ExpectProblem(problem.InvalidValue, "audience")
		batch := []M{newBatchRecord(agent, list("oak")), {"agent_id": agent, "payload": 1, "audience": nil}}
		b.WithToken(token).Post(batchPath, M{"records": batch}).ExpectProblem(problem.InvalidValue, "audience").ExpectFields(M{"index": 1})
	}
	a.Get(agentPath(agent)).ExpectProblem(problem.NotFound)
}
