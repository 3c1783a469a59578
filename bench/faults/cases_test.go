//go:build linux

package main

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// openStream returns after the ready event. The channel receives the later events, and is closed when the stream ends.
func openStream(ctx context.Context, f fixture, n *node, path string) <-chan response {
	events := make(chan response, 1<<14)
	f.workload.readers.Go(func() {
		defer close(events)
		for _, data := range f.client.streamEvents(ctx, n, path) {
			select {
			case events <- data:
			case <-ctx.Done():
			}
		}
	})
	if first := <-events; !first.Get("view").Exists() {
		f.report.abort(apiConformance, "%s began with %v, expected a ready event", path, first)
	}
	return events
}

// The follower's consumers resume on other nodes, and the final checks verify that they miss no record.
func TestPartitionedFollowerClosesItsStreams(t *testing.T) {
	runCleanScenario(t, networkLinks, func(n *nemesis) {
		follower := n.cluster.listMembersExcept(n.membership.waitForLeader())[0]
		ctx, cancel := context.WithTimeout(n.report.ctx, hangTimeout)
		defer cancel()
		events := openStream(ctx, n.fixture, follower, fullPublicationPath+"/stream?after_hlc=latest")
		heal, startTime := n.cluster.applyPartition(n.cluster.planIsolation(follower)), time.Now()
		n.checkAvailability("the partition began", n.cluster.listMembersExcept(follower))
		var last response
		for last = range events {
		}
		if elapsed := time.Since(startTime); last.Get("reason").Str != "unavailable" || elapsed > recoveryTimeout {
			n.report.fail(apiConformance, "the stream ended after %v with %v", elapsed, last)
		}
		if resp := n.client.get(follower, "/readyz"); resp.status != http.StatusServiceUnavailable {
			n.report.fail(apiConformance, "/readyz returned %v, expected 503", resp)
		}
		heal()
		n.checkRecovery()
	})
}

func TestAutoSlotLosesNoRecordsWhenPacketsAreDropped(t *testing.T) {
	const recordCount, publicationPath = 100, publicationsPath + "/lossy"
	runCleanScenario(t, networkLinks, func(n *nemesis) {
		members, writer := n.cluster.listMembers(), n.workload.writer
		blocked, healthy := members[0], members[1]
		n.client.createResource(publicationsPath, object{"name": "lossy", "agents": []string{"lossy"}})
		n.client.createResource(publicationPath+"/slots", object{"name": "auto"})
		ctx, cancel := context.WithTimeout(n.report.ctx, hangTimeout)
		defer cancel()
		blockedEvents := openStream(ctx, n.fixture, blocked, publicationPath+"/stream?slot=auto")
		n.report.abortOnError(blocked.host.setDropRules("output", "tcp sport 7475"))
		for range recordCount {
			if resp := writer.sendWrite(healthy, writer.newWriteTo("lossy")); !resp.isSuccess() {
				n.report.abort(apiConformance, "write: %v", resp)
			}
		}
		// This is long enough for the node to save the slot's progress, if it wrongly counted the records as delivered.
		n.report.sleep(time.Second)
		for len(blockedEvents) > 0 {
			if data := <-blockedEvents; data.Get("seq").Exists() {
				n.report.abort(harnessHealth, "the blocked link delivered %v", data)
			}
		}
		var lastSeq uint64
		for data := range openStream(ctx, n.fixture, healthy, publicationPath+"/stream?slot=auto") {
			if data.Get("seq").Uint() == lastSeq+1 {
				lastSeq++
			}
			if data.Get("caught_up").Bool() {
				break
			}
		}
		if lastSeq != recordCount {
			n.report.fail(orderedDelivery, "the new stream delivered the first %d of %d records", lastSeq, recordCount)
		}
		n.report.abortOnError(blocked.host.clearDropRules())
		n.checkRecovery()
	})
}

func TestConsumersBehindRetentionReceiveAnError(t *testing.T) {
	actual := runCleanScenario(t, 0, func(n *nemesis) {
		injectByName(n, "view-change")
		injectByName(n, "trim-forced")
		injectByName(n, "view-change", "kill")
		injectByName(n, "trim-forced", "kill")
	})
	if actual.Expirations == 0 {
		t.Error("no consumer received cursor_expired")
	}
}

func TestBitFlipStopsOneNodeAndDoesNotPropagate(t *testing.T) {
	kinds := []fileKind{segmentFile, raftFile, snapshotFile}
	actual := runCleanScenario(t, 0, func(n *nemesis) {
		for index, kind := range kinds {
			// A flip in a free page or in replayed data is harmless, so this repeats until a node is rebuilt.
			n.report.waitUntilWithin(2*hangTimeout, corruptionHandling, "corruption of the "+kind.name, func() bool {
				leader := n.membership.waitForLeader()
				n.injectRound(fault{"bit-flip", targetNode, func(in *injection) {
					in.target = in.cluster.listMembersExcept(leader)[0]
					writeUntilFileExists(in, kind)
					in.cluster.killNodes(in.target)
					path := corruptFile(in, kind, flipBit)
					in.cluster.killNodes(leader)
					in.cluster.startNodes(leader)
					restartOrRebuild(in, path)
				}})
				return n.report.result.RebuiltNodes > index
			})
		}
	})
	if actual.RebuiltNodes != len(kinds) {
		t.Errorf("%d nodes were rebuilt, expected %d", actual.RebuiltNodes, len(kinds))
	}
}

func TestPowerLossOnAllNodesKeepsEveryWriteAndAck(t *testing.T) {
	runCleanScenario(t, ext4Disks, func(n *nemesis) {
		for _, name := range []string{"power-all", "torn-all", "power-all"} {
			n.report.sleep(500 * time.Millisecond)
			injectByName(n, name)
		}
	})
}

// The writer checks each receipt's cursor against real time, and the consumers' sessions must not expire.
func TestLeaderClockSkewDoesNotAdvanceClusterTime(t *testing.T) {
	runCleanScenario(t, 0, func(n *nemesis) {
		n.injectRound(fault{"clock-ahead", clocks, func(in *injection) {
			leader, archive := skewLeaderClock(in, 48*time.Hour), in.workload.archive
			// With the whole log released, only a record's age prevents its removal.
			for trimmedCursor, trimCount := archive.startCursor, 0; trimCount < 3; in.report.sleep(pollInterval) {
				in.auditReplicas()
				archive.releaseAllConsumed()
				earliest := in.client.get(leader, clusterPath).Get("earliest").Uint()
				if age := getCursorAge(earliest); age < retainAge {
					in.report.fail(skewTolerance, "retention removed a record of age %v, expected at least %v", age, retainAge)
				}
				if earliest > trimmedCursor {
					trimmedCursor, trimCount = earliest, trimCount+1
				}
			}
		}})
	})
}

// skewLeaderClock returns the leader once a large skew is in effect on it. A correct server hides such a skew,
// so this first applies a tolerated one, which is visible in cursors, and waits for the large one to replace it.
func skewLeaderClock(in *injection, skew time.Duration) (leader *node) {
	const toleratedSkew = 800 * time.Millisecond
	getHeadAge := func() time.Duration {
		return getCursorAge(in.client.getWithRetry(leader, clusterPath).Get("head").Uint())
	}
	in.report.waitUntil(harnessHealth, "the tolerated skew to appear in cursors", func() bool {
		leader = in.membership.waitForLeader()
		for _, follower := range in.cluster.listMembersExcept(leader) {
			in.cluster.setClockSkew(follower, 0)
		}
		in.cluster.setClockSkew(leader, toleratedSkew)
		return getHeadAge() < -toleratedSkew/2
	})
	in.cluster.setClockSkew(leader, skew)
	// Once the head is in the past, the records trimmed under the tolerated skew are also older than retainAge.
	in.report.waitUntil(skewTolerance, "the leader to use the voters' median time", func() bool { return getHeadAge() >= 0 })
	return leader
}

func TestNodeWithHungSegmentWriteClosesItsStreams(t *testing.T) {
	runCleanScenario(t, 0, func(n *nemesis) {
		leader := n.membership.waitForLeader()
		for _, member := range []*node{n.cluster.listMembersExcept(leader)[0], leader} {
			ctx, cancel := context.WithTimeout(n.report.ctx, hangTimeout)
			events := openStream(ctx, n.fixture, member, fullPublicationPath+"/stream?after_hlc=latest")
			n.cluster.setFailpoints(member, func(settings *failpoint.Settings) { settings.AreSegmentsStalled = true })
			// The bound counts from the last record that the node could deliver.
			var last response
			lastRecordAt := time.Now()
			for last = range events {
				if last.Get("seq").Exists() {
					lastRecordAt = time.Now()
				}
			}
			if cancel(); last.Get("reason").Str != "unavailable" || time.Since(lastRecordAt) > recoveryTimeout {
				n.report.fail(apiConformance, "the stream ended %v after its last record, with %v", time.Since(lastRecordAt), last)
			}
			n.cluster.setFailpoints(member, func(settings *failpoint.Settings) { settings.AreSegmentsStalled = false })
			n.checkRecovery()
		}
	})
}

// A read index is only as good as its leader's majority, and a non-voter is no part of that.
func TestLeaderWithOnlyANonVoterServesNoRead(t *testing.T) {
	runCleanScenario(t, networkLinks, func(n *nemesis) {
		nonVoter := n.cluster.findSpare()
		nonVoter.Args = append(slices.Clone(serverArgs), "--non-voter")
		n.membership.joinNode(nonVoter)
		minority := []*node{n.membership.waitForLeader(), nonVoter}
		heal := n.cluster.applyPartition(n.cluster.planIsolation(minority...))
		var reads []func()
		for _, member := range minority {
			reads = append(reads, func() {
				if resp := n.client.get(member, fullPublicationPath); resp.getErrorCode() != "unavailable" {
					n.report.fail(linearizability, "%s has no majority, and responded to a read with %v", member.Name, resp)
				}
			})
		}
		runConcurrently(reads...)
		heal()
		n.membership.removeNode(nonVoter)
		n.checkRecovery()
	})
}
