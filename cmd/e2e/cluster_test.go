package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestEveryNodeDescribesTheSameCluster(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, client := range []probe.Client{a, b, c} {
		head := a.WriteRecord(newName("probe")).Cursor()
		status := client.WaitForFields("/v1/cluster", M{"members.#.status": list("alive", "alive", "alive")})
		for _, n := range sharedNodes.Nodes {
			status.ExpectFields(M{fixture.BuildMemberPath(n) + ".addr": n.ClusterAddr, fixture.BuildMemberPath(n) + ".voter": true, fixture.BuildMemberPath(n) + ".http": n.URL})
		}
		if !strings.HasPrefix(status.Str("leader"), "node") || status.Int("head") < head {
			t.Fatalf("expected a leader, and a head of %d or more, in %v", head, status)
		}
	}
}

func TestAClusterFormsWhicheverNodeStartsFirst(t *testing.T) {
	t.Parallel()
	cluster := fixture.New(t, localcluster.Options{Nodes: 3})
	// Each node listens before the next starts, and has only one other node in --join.
	for _, i := range []int{2, 0, 1} {
		n := cluster.Nodes[i]
		n.Join = list(cluster.Nodes[(i+1)%3].ClusterAddr)
		requireNoError(t, n.Start())
		c := cluster.NewClient(n).WithToken("")
		c.WaitForFields("/healthz", M{"status": "alive"})
		if i != 1 {
			c.Get("/readyz").ExpectProblem(problem.Unavailable)
		}
	}
	requireNoError(t, cluster.WaitReady(newContext(t)))
	nodes := cluster.NewClients()
	written := nodes[0].WriteRecord("first")
	for _, c := range nodes {
		expectSameRecords(t, c.ReadHistory(recordsPath("first")), written)
	}
}

func TestAClusterFormsAgainWithAllItsStateAfterEveryNodeStops(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	check := createSampleState(cluster.NewFirstClient())
	for _, n := range cluster.Nodes {
		requireNoError(t, n.Stop())
	}
	// Two of the three nodes form a quorum, in a different start order.
	requireNoError(t, cluster.Nodes[2].Start())
	requireNoError(t, cluster.Nodes[1].Start())
	requireNoError(t, cluster.WaitReady(newContext(t)))
	check(cluster.NewClients()[2])
	cluster.StartStoppedNodes()
	check(cluster.NewFirstClient())
}

func TestActorsSpreadOverTheMembersAndMoveWhenOneDies(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, killedNode, other := waitForThreeRoles(cluster)
	c := cluster.NewClient(other)
	const feeds = 40 // the probability that a member hosts no actor of a kind is then below one in a million
	agents, slots, streams := make([]string, feeds), make([]probe.Slot, feeds), make([]*probe.Stream, feeds)
	for i := range feeds {
		agents[i], _, slots[i] = createFeed(c, M{"ack": "auto"})
		streams[i] = c.OpenStream(slots[i].StreamPath)
	}
	useOnce := func() {
		for i, slot := range slots {
			written := c.WriteRecord(agents[i])
			streams[i].ExpectRecords(written)
			c.Patch("/v1/publications/"+slot.Str("publication_id"), M{"enabled": true}).ExpectOK()
			defer c.WaitForFields(slot.Path, M{"cursor_hlc": written.Cursor(), "connected": true, "generation": streams[i].Ready.Int("generation")})
		}
	}
	// An actor starts at its next message, and a node gets messages only from the first ping that finds it caught up.
	useAll := func(hosts ...*localcluster.Node) {
		clustertest.WaitUntil(t, fmt.Sprint("each kind of actor to be spread over ", len(hosts), " members"), func() bool {
			useOnce()
			status := c.Get("/v1/cluster").ExpectOK()
			for _, kind := range list("strands", "publications", "slots") {
				total, fewest := int64(0), int64(feeds)
				for _, n := range hosts {
					count := status.Int(fixture.BuildMemberPath(n) + ".actors." + kind)
					total, fewest = total+count, min(fewest, count)
				}
				if total < feeds || fewest == 0 {
					return false
				}
			}
			return true
		})
	}
	useAll(leader, killedNode, other)
	cluster.KillNodes(killedNode)
	useAll(leader, other)
	c.WaitForFields("/v1/cluster", M{fixture.BuildMemberPath(killedNode) + ".status": "dead", fixture.BuildMemberPath(killedNode) + ".actors.slots": 0})
	cluster.StartStoppedNodes()
	c.WaitForFields("/v1/cluster", M{fixture.BuildMemberPath(killedNode) + ".status": "alive"})
	useAll(leader, killedNode, other)
}

func TestASlotIsNotShownAsConnectedToADeadNode(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, killedNode, _ := waitForThreeRoles(cluster)
	c := cluster.NewClient(leader)
	_, _, slot := createFeed(c)
	cluster.NewClient(killedNode).OpenStream(slot.StreamPath)
	c.Get(slot.Path).ExpectFields(M{"connected": true, "node": killedNode.Name})
	cluster.KillNodes(killedNode)
	c.WaitForFields(slot.Path, M{"connected": false, "node": nil})
}

func TestAFarBehindFollowerCatchesUpThroughASnapshot(t *testing.T) {
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "65536")
	leader, laggingNode, other := waitForThreeRoles(cluster)
	c := cluster.NewClient(leader)
	all := c.WriteRecords("archive", 10)
	cluster.KillNodes(laggingNode)
	check := createSampleState(c)
	// At full size this also fills a segment.
	all = append(all, writePastRaftLog(c, "archive", max(30, scaleForShortMode(72)))...)
	cluster.StartStoppedNodes()
	if !strings.Contains(laggingNode.Log(), "caught up from the leader's snapshot") {
		t.Fatal("the lagging node did not log a snapshot installation")
	}

	// The lagging node is now required for a quorum.
	cluster.KillNodes(leader)
	for range 2 {
		c = cluster.NewClient(laggingNode)
		all = append(all, c.WriteRecord("archive"))
		expectSameRecords(t, c.ReadHistory(recordsPath("archive")), all...)
		c.Get(probe.RecordPath(all[20])).ExpectOK()
		check(c)
		cluster.KillNodes(laggingNode)
		requireNoError(t, laggingNode.Start())
		requireNoError(t, laggingNode.WaitReady(newContext(t)))
		requireNoError(t, other.WaitReady(newContext(t)))
	}
}

func TestANodeWithoutAQuorumIsUnavailableAndServesNoStaleData(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3, "--heartbeat", "200ms")
	leader, survivor, other := waitForThreeRoles(cluster)
	c := cluster.NewClient(survivor)
	agent, pub, slot := createFeed(c)
	streams := openEveryStreamKind([]probe.Client{c}, c.Token, agent, pub)
	cluster.KillNodes(leader, other)
	for _, s := range streams {
		s.ExpectClosed("unavailable").ExpectFields(M{"retry": true})
	}
	c.Get("/readyz").ExpectProblem(problem.Unavailable)
	c.Get("/healthz").ExpectOK()

	// Each request blocks for an election first, so they run concurrently.
	var write, read, stream probe.Response
	var browser *probe.Stream
	runConcurrently(t, 4, func(i int) (err error) {
		switch i {
		case 0:
			write, err = c.TryRequest("POST", recordsPath(agent), M{"payload": 1})
		case 1:
			read, err = c.TryRequest("GET", pub.RecordsPath, nil)
		case 2:
			stream, err = c.TryRequest("GET", slot.StreamPath, nil)
		case 3:
			browser, err = c.WithHeader("Accept", "text/event-stream").WithHeader(lastEventID, probe.OriginCursor+7).TryOpenUnread(slot.StreamPath)
		}
		return err
	})
	for _, response := range []probe.Response{write, read, stream} {
		response.ExpectProblem(problem.Unavailable)
	}
	browser.ExpectClosed("unavailable").ExpectFields(M{"retry": true})
	expectEqual(t, "the browser's last event id", browser.LastID, probe.OriginCursor+7)

	cluster.StartStoppedNodes()
	c.OpenStream(slot.StreamPath).ExpectRecords(c.WriteRecord(agent).ExpectFields(M{"seq": 1}))
}
