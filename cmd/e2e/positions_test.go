package e2e

import (
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestNoPositionInAResponseIsAnAlias(t *testing.T) {
	c := startSingleNode(t)
	agent, pub, slot := createFeed(c)
	origin := M{"cursor_hlc": probe.OriginCursor, "acked_hlc": probe.OriginCursor}
	slot.ExpectFields(origin)
	c.AckSlot(slot, 0).ExpectFields(origin)
	c.Post(slot.SeekPath, M{"cursor_hlc": "earliest"}).ExpectOK().ExpectFields(origin)
	c.Get("/v1/cluster").ExpectFields(M{"earliest": probe.OriginCursor})

	positions := []int64{c.Get("/v1/cluster").Int("head"), c.OpenStream(changesPath).Ready.Cursor(), c.CreateSlot(pub, M{"cursor_hlc": "latest"}).Int("cursor_hlc")}
	for _, start := range []any{0, "earliest", "latest", "2020-01-01T00:00:00Z", probe.OriginCursor / 1000, probe.OriginCursor} {
		for _, path := range list(recordsPath(agent), pub.RecordsPath) {
			positions = append(positions, c.Get(addQuery(path, "after_hlc", start)).ExpectOK().ExpectFields(M{"truncated": probe.Absent}).Cursor())
		}
	}
	positions = append(positions, c.Get(slot.RecordsPath).ExpectOK().Cursor(), c.Get(addQuery(recordsPath(agent), "after_seq", 0)).ExpectOK().Cursor())
	for _, path := range list(slot.StreamPath, addQuery(pub.StreamPath, "after_hlc", 0), addQuery(pub.StreamPath, "after_hlc", "latest"), addQuery(agentStreamPath(agent), "after_seq", 0)) {
		stream := c.OpenStream(path)
		positions = append(positions, stream.Ready.ExpectFields(M{"truncated": probe.Absent}).Cursor(), stream.ExpectCaughtUp().Cursor())
	}

	record := c.WriteRecord(agent)
	for i, position := range positions {
		if position < probe.OriginCursor {
			t.Fatalf("position %d of %v is below the origin %d", i, positions, probe.OriginCursor)
		}
		expectSameRecords(t, c.Get(addQuery(pub.RecordsPath, "after_hlc", position)).ExpectOK().List("records"), record)
	}
}

func TestASeqUnixSecondsOrATruncatedCursorIsNotAPosition(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, slot := createFeed(a)
	receipts := a.WriteRecords(agent, 10)
	a.Post(slot.SeekPath, M{"cursor_hlc": receipts[4].Cursor()}).ExpectOK()
	slotBefore, cursor := a.Get(slot.Path).Doc, last(receipts).Cursor()

	for _, number := range []int64{1, 7, cursor / 1_000_000, cursor / 10, cursor / 100, probe.OriginCursor/1000 - 1, probe.OriginCursor - 1} {
		b.Post(slot.AckPath, M{"cursor": number}).ExpectProblem(problem.InvalidValue, "cursor")
		b.Post(slot.SeekPath, M{"cursor_hlc": number}).ExpectProblem(problem.InvalidValue)
		b.Post(pub.SlotsPath, M{"name": "new", "cursor_hlc": number}).ExpectProblem(problem.InvalidValue)
		for _, path := range list(recordsPath(agent), agentStreamPath(agent), pub.RecordsPath, pub.StreamPath) {
			b.Get(addQuery(path, "after_hlc", number)).ExpectProblem(problem.InvalidValue)
		}
		for _, path := range list(slot.StreamPath, addQuery(pub.StreamPath, "after_hlc", 0), addQuery(agentStreamPath(agent), "after_seq", 0)) {
			b.WithHeader(lastEventID, number).Get(path).ExpectProblem(problem.InvalidValue)
			b.Get(addQuery(path, "lastEventId", number)).ExpectProblem(problem.InvalidValue)
		}
	}
	b.Get(slot.Path).ExpectFields(M{"lag_records": 5, "ack": "auto", "generation": slotBefore.Int("generation")})
}

func TestAnAckOrASeekOverAnHourAheadIsInvalid(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	now := time.UnixMilli(a.WriteRecord(agent).Int("timestamp_ms"))
	tooLate, withinAnHour := now.Add(70*time.Minute), now.Add(50*time.Minute)

	b.Post(slot.AckPath, M{"cursor": tooLate.UnixMilli()}).ExpectProblem(problem.InvalidValue)
	for _, target := range []any{tooLate.UnixMilli(), tooLate.Format(time.RFC3339), "2999-01-01T00:00:00Z"} {
		b.Post(slot.SeekPath, M{"cursor_hlc": target}).ExpectProblem(problem.InvalidValue)
	}
	b.Get(slot.Path).ExpectFields(M{"lag_records": 1, "seeks": 0})

	b.AckSlot(slot, withinAnHour.UnixMilli()).ExpectFields(M{"lag_records": 0})
	b.Post(slot.SeekPath, M{"cursor_hlc": withinAnHour.Format(time.RFC3339)}).ExpectOK()
	b.OpenStream(slot.StreamPath).ExpectRecords(a.WriteRecord(agent))
}

func TestLastEventIDInTheQueryCountsAsTheHeader(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, autoSlot := createFeed(a)
	explicitSlot := a.CreateSlot(pub, M{"ack": "explicit"})
	receipts := a.WriteRecords(agent, 4)
	for _, path := range list(autoSlot.StreamPath, addQuery(pub.StreamPath, "after_hlc", "latest"), addQuery(agentStreamPath(agent), "after_seq", 0)) {
		resumed := addQuery(path, "lastEventId", receipts[0].Cursor())
		b.OpenStream(resumed).ExpectRecords(receipts[1:]...).ExpectCaughtUp()
		b.WithHeader(lastEventID, receipts[2].Cursor()).OpenStream(resumed).ExpectRecords(receipts[3]).ExpectCaughtUp()
		b.Get(addQuery(path, "lastEventId", "yesterday")).ExpectProblem(problem.InvalidValue)
	}
	b.OpenStream(addQuery(explicitSlot.StreamPath, "lastEventId", receipts[2].Cursor())).ExpectRecords(receipts...)
	b.OpenStream(addQuery(changesPathFor(agent), "lastEventId", receipts[0].Cursor())).ExpectRecords(a.WriteRecord(agent))
}
