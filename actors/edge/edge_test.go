package edge

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

func TestStreamBackfillsThenDeliversLiveRecordsAndHeartbeats(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.write()
		client := f.attach()
		client.requireEvents(t, "ready", "record", "checkpoint")
		f.write()
		time.Sleep(testHeartbeat)
		client.requireEvents(t, "ready", "record", "checkpoint", "record", "heartbeat")
	})
}

func TestAutoSlotAdvancesOnlyThroughConfirmedBytes(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		client, confirmed := f.attach(), f.write()
		client.isUnconfirmed.Store(true)
		unconfirmed := f.write()
		time.Sleep(10 * tickInterval)
		f.requireSlotCursor(confirmed)
		client.isUnconfirmed.Store(false)
		time.Sleep(tickInterval)
		f.requireSlotCursor(unconfirmed)
	})
}

func TestDisconnectSavesTheDeliveredCursorAndReleasesTheSlot(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		client, delivered := f.attach(), f.write()
		client.isUnconfirmed.Store(true)
		f.write()
		client.stream.NotifyDisconnected()
		time.Sleep(confirmTimeout + 2*confirmPollInterval)
		f.requireSlotCursor(delivered)
		if holder := f.Slots.Get(f.slot).Holder; holder != (state.Holder{}) || !client.isClosed.Load() || f.host.CountStreams() != 0 {
			t.Fatalf("holder=%v isClosed=%t streams=%d, expected a closed and released stream", holder, client.isClosed.Load(), f.host.CountStreams())
		}
	})
}

func TestResetRewindsTheSlot(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		client, delivered := f.attach(), f.write()
		time.Sleep(tickInterval)
		f.requireSlotCursor(delivered)
		client.wasReset.Store(true)
		client.stream.NotifyDisconnected()
		synctest.Wait()
		f.attach().requireEvents(t, "ready", "record", "checkpoint")
	})
}

func TestRecallPausesUntilItsTimeoutAndReportsConfirmedProgress(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		client := f.attach()
		client.isUnconfirmed.Store(true)
		delivered := f.write()
		f.host.DeliverRecall(&actors.Recall{Member: "self", Edge: 1})
		if time.Sleep(confirmTimeout / 2); len(f.listResponses()) != 0 {
			t.Fatal("the edge responded before its last write was confirmed")
		}
		client.isUnconfirmed.Store(false)
		time.Sleep(confirmPollInterval)
		if responses := f.listResponses(); len(responses) != 1 || responses[0].Progress.GetCursor() != delivered {
			t.Fatalf("responses=%v, expected cursor=%d", responses, delivered)
		}
		f.write()
		client.requireEvents(t, "ready", "checkpoint", "record")
		time.Sleep(recallPause)
		client.requireEvents(t, "ready", "checkpoint", "record", "record")
	})
}

func TestRecallOfAnUnknownEdgeHasAnEmptyResponse(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.host.DeliverRecall(&actors.Recall{Member: "self", Edge: 7})
		if responses := f.listResponses(); len(responses) != 1 || responses[0].Edge != 7 || responses[0].Progress != nil {
			t.Fatalf("responses=%v, expected one for edge 7 without progress", responses)
		}
	})
}

func TestSupersededStreamWaitsForASuspendedClient(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		suspended := f.attach()
		suspended.isBlocked.Store(true)
		f.write()
		f.attach()
		time.Sleep(takeoverCloseTimeout - time.Second)
		suspended.isBlocked.Store(false)
		time.Sleep(time.Second)
		suspended.requireEvents(t, "ready", "checkpoint", "record", "superseded")
		if holder := f.Slots.Get(f.slot).Holder; holder.Edge != 2 {
			t.Fatalf("holder=%v, expected edge 2", holder)
		}
	})
}

func TestShutdownDoesNotWaitForABlockedClient(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.attach().isBlocked.Store(true)
		f.write()
		start := time.Now()
		f.host.CloseStreams()
		f.host.WaitForStreams()
		if _, err := f.host.Reserve(&state.FeedRequest{Key: state.Root}); time.Since(start) > closeTimeout+2*confirmTimeout || !problem.Is(err, problem.Unavailable) {
			t.Fatalf("the shutdown took %v, and Reserve then returned %v", time.Since(start), err)
		}
	})
}

func TestNodeWithoutQuorumSendsNoHeartbeat(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		client := f.attach()
		f.hasLostQuorum.Store(true)
		time.Sleep(testHeartbeat)
		client.requireEvents(t, "ready", "checkpoint", "unavailable")
	})
}

func TestStalledChangeStreamSkipsToItsNewestRecords(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		stream, _ := f.host.Reserve(&state.FeedRequest{Key: state.Root})
		feed, err := f.host.env.Records.OpenFeed(&state.FeedRequest{Key: state.Root, IsLive: true, After: state.Latest})
		if err != nil {
			t.Fatal(err)
		}
		stream.SetFeed(feed)
		client := startClient(stream)
		client.isBlocked.Store(true)
		for range 1 + 2*retainedRecordCount {
			f.write()
		}
		time.Sleep(stallTimeout + 2*tickInterval)
		client.isBlocked.Store(false)
		time.Sleep(time.Second)
		client.requireEvents(t, append([]string{"ready", "record", "gap"}, slices.Repeat([]string{"record"}, retainedRecordCount)...)...)
	})
}

func TestStreamCountIsBounded(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.attach()
		reserved, _ := f.host.Reserve(&state.FeedRequest{Key: state.Root})
		if _, err := f.host.Reserve(&state.FeedRequest{Key: state.Root}); !problem.Is(err, problem.Overloaded) {
			t.Fatalf("Reserve returned %v, expected overloaded", err)
		}
		if reserved.Cancel(); f.host.CountStreams() != 1 {
			t.Fatalf("streams=%d, expected 1", f.host.CountStreams())
		}
	})
}
