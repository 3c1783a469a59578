// Package conformance runs one list of scenarios against both SDKs.
package conformance

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

type scenario struct {
	name string
	run  func(*fixture)
}

// These run while one node after another is killed and restarted.
var killScenarios = []scenario{
	{"a slot delivers each record once", testSlotSurvivesKills},
	{"a publication delivers each record once", testPublicationSurvivesKills},
	{"a strand delivers each selected record once", testStrandSurvivesKills},
	{"successive consumers of a slot handle each record once", testRestartsSurviveKills},
	{"appends and batches are written once", testWritesSurviveKills},
	{"concurrent appends each have their own outcome", testConcurrentAppendsSurviveKills},
	{"a producer keeps order", testProducerSurvivesKills},
	{"history is complete", testHistorySurvivesKills},
}

// These inject their own faults, or need to know which node a client is on.
var stableScenarios = []scenario{
	{"large events are reassembled from single bytes", testSingleByteWrites},
	{"a proxy's 502 loses nothing", testBadGateway},
	{"default nginx does not buffer events", testBehindNginx},
	{"missed heartbeats cause a failover", testMissedHeartbeats},
	{"an unresponsive node causes a failover", testUnresponsiveNode},
	{"a subscription's own reconnects do not supersede it", testOwnReconnects},
	{"a start from latest survives a reconnect", testLatestSurvivesReconnect},
	{"a full queue stops reading", testFullQueue},
	{"fail_on_overflow ends the subscription", testOverflow},
	{"a failed handler leaves the cursor before its record", testHandlerFailure},
	{"a checkpoint passes hidden records", testHiddenRecords},
	{"permanent errors are typed", testPermanentErrors},
	{"a changed view ends the subscription", testChangedView},
	{"view_changed fails every subscription until it is accepted", testViewChangedUntilAccepted},
	{"an added agent without earlier records keeps a slot's subscription", testAddedAgentWithoutEarlierRecords},
	{"an added agent's records among unacknowledged ones are not skipped", testAddedAgentDuringDisconnect},
	{"a slot without a party stops before a record with an audience", testPartyRequired},
	{"tokens are refreshed", testTokenRefresh},
	{"a slot is acknowledged only after the handler", testAckAfterHandler},
	{"close flushes the last ACK", testCloseFlushesAck},
	{"an auto slot is made explicit", testAutoSlot},
	{"another consumer supersedes the subscription", testSuperseded},
	{"a consumer that attached during a disconnect keeps the slot", testSupersededDuringDisconnect},
	{"a subscription follows a seek", testSeek},
	{"a write whose response is lost is written once", testLostResponses},
	{"exhausted retries report whether the write may have been applied", testRetriesExhausted},
	{"rejected writes are typed", testRejectedWrites},
	{"a tombstone names its target", testTombstone},
	{"the current state is read by key, compact and newest first", testCurrentState},
	{"history pages by the position scanned", testHistoryPages},
}

// These run on a node whose retention removes every record that no slot holds.
var retentionScenarios = []scenario{
	{"an empty strand's position expires after a trim", testEmptyStrandPositionExpires},
}

const driverVariable = "PLAIT_CONFORMANCE_DRIVER"

func TestMain(m *testing.M) {
	if os.Getenv(driverVariable) != "" {
		runGoDriver()
		return
	}
	m.Run()
}

var driverCommands = map[string]func(*testing.T) *exec.Cmd{
	"go": func(*testing.T) *exec.Cmd {
		driver := exec.Command(must(os.Executable()))
		driver.Env = append(os.Environ(), driverVariable+"=1")
		return driver
	},
	"ts": func(t *testing.T) *exec.Cmd {
		if err := buildTypeScript(); err != nil {
			t.Fatal(err)
		}
		return exec.Command("node", "../ts/test/driver.mjs")
	},
}

var buildTypeScript = sync.OnceValue(func() error {
	// "go test" records the files read, and invalidates its cached result when they change.
	_, _ = os.ReadDir("../ts/src")
	_, _ = os.ReadDir("../ts/test")
	if out, err := exec.Command("npm", "run", "build", "--prefix", "../ts").CombinedOutput(); err != nil {
		return fmt.Errorf(`build the TypeScript SDK, which needs "npm ci" first: %w: %s`, err, out)
	}
	return nil
})

func TestStableCluster(t *testing.T) {
	startSharedCluster(t, 3).runScenarios(t, stableScenarios, 8)
}

func TestUnderRetention(t *testing.T) {
	// Each SDK gets a new node: the scenario starts from a log that was never trimmed.
	for name, newDriverCommand := range driverCommands {
		for _, scenario := range retentionScenarios {
			t.Run(scenario.name+"/"+name, func(t *testing.T) {
				scenario.run(startSharedCluster(t, 1, "--retain-age", "1s").newFixture(t, func() *exec.Cmd { return newDriverCommand(t) }))
			})
		}
	}
}

func TestUnderKills(t *testing.T) {
	s := startSharedCluster(t, 3)
	ctx, stop := context.WithCancel(t.Context())
	var killer sync.WaitGroup
	defer killer.Wait()
	defer stop()
	killer.Go(func() {
		if err := s.killNodesRoundRobin(ctx); ctx.Err() == nil {
			t.Error(err)
		}
	})
	s.runScenarios(t, killScenarios, 2*len(killScenarios))
}
