package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

const retryInterval = 25 * time.Millisecond

// postWithRetries posts to random nodes until the request succeeds or fails permanently.
func postWithRetries(ctx context.Context, nodes []probe.Client, path string, body any) (Doc, error) {
	for deadline := time.Now().Add(clustertest.Timeout); ; time.Sleep(retryInterval) {
		r, err := nodes[rand.IntN(len(nodes))].TryRequest(http.MethodPost, path, body)
		if err == nil && r.Status < http.StatusMultipleChoices {
			return r.Doc, nil
		}
		if err == nil && !r.Get("retryable").Bool() || time.Now().After(deadline) || ctx.Err() != nil {
			return r.Doc, fmt.Errorf("stopped retrying after %v, error %w", r, err)
		}
	}
}

// consumer reads a slot and reconnects after each failure.
type consumer struct {
	slot              probe.Slot
	acks, sendsID     bool
	actual            []Doc // each record once
	seen, ackedCursor int64
	count             atomic.Int64
}

// run reads until a record's payload is "end".
func (c *consumer) run(ctx context.Context, nodes []probe.Client) error {
	for ; ctx.Err() == nil; time.Sleep(retryInterval) {
		node := nodes[rand.IntN(len(nodes))]
		if c.sendsID && c.seen > 0 {
			node = node.WithHeader(lastEventID, c.seen)
		}
		s, err := node.TryOpenStream(c.slot.StreamPath)
		if err != nil {
			continue
		}
		if from := s.Ready.Cursor(); from < c.ackedCursor || c.sendsID && from < c.seen {
			return fmt.Errorf("%v resumed at %d, having seen %d and acknowledged %d", c.slot, from, c.seen, c.ackedCursor)
		}
		for e, err := s.TryReadRecord(); err == nil; e, err = s.TryReadRecord() {
			if e.ID > c.seen {
				c.actual, c.seen = append(c.actual, e.Doc), e.ID
				c.count.Add(1)
			}
			if e.Str("payload") == "end" {
				return nil
			}
			if c.acks && len(c.actual)%10 == 0 {
				if _, err := postWithRetries(ctx, nodes, c.slot.AckPath, M{"cursor": e.ID}); err != nil {
					return err
				}
				c.ackedCursor = e.ID
			}
		}
		s.Close()
	}
	return ctx.Err()
}

func TestKillingTheLeaderAFollowerOrEveryNodeLosesNothing(t *testing.T) {
	cluster := fixture.Start(t, 3, "--snapshot-bytes", "65536")
	nodes, ctx := cluster.NewClients(), t.Context()
	pub := nodes[0].CreatePublication()
	consumers := []*consumer{
		{slot: nodes[0].CreateSlot(pub, M{"ack": "explicit"}), acks: true},
		{slot: nodes[1].CreateSlot(pub), sendsID: true},
		{slot: nodes[2].CreateSlot(pub)},
	}
	waitForConsumers := startConcurrently(t, len(consumers), func(i int) error { return consumers[i].run(ctx, nodes) })

	var (
		mu       sync.Mutex
		receipts []Doc
		stop     atomic.Bool
	)
	waitForWriters := startConcurrently(t, 6, func(w int) error {
		for i := 0; !stop.Load(); i++ {
			key := fmt.Sprint(w, "/", i)
			receipt, err := postWithRetries(ctx, nodes, recordsPath(fmt.Sprint("writer-", w%4)), M{"payload": key, "idempotency_key": key})
			if err != nil {
				return err
			}
			mu.Lock()
			receipts = append(receipts, receipt)
			mu.Unlock()
		}
		return nil
	})
	// Eight intervals of 125 records total at least 1,000 writes.
	waitForProgress := func() {
		t.Helper()
		for _, c := range consumers {
			from := c.count.Load()
			clustertest.WaitUntil(t, "more records to be written and read", func() bool { return c.count.Load() >= from+125 })
		}
	}
	for _, targets := range list("leader", "follower", "all", "leader") {
		waitForProgress()
		switch leader, follower, other := waitForThreeRoles(cluster); targets {
		case "leader":
			cluster.KillNodes(leader)
		case "follower":
			cluster.KillNodes(follower)
		case "all":
			cluster.KillNodes(leader, follower, other)
			cluster.StartStoppedNodes()
		}
		waitForProgress()
		cluster.StartStoppedNodes()
	}
	stop.Store(true)
	waitForWriters()
	receipts = append(receipts, nodes[0].WriteRecord("writer-0", M{"payload": "end"}))
	waitForConsumers()

	// Every write was retried until it was acknowledged, so a second record
	// under one key would be a record without a receipt.
	slices.SortFunc(receipts, func(x, y Doc) int { return cmp.Compare(x.Cursor(), y.Cursor()) })
	for _, node := range nodes {
		expectSameRecords(t, node.ReadHistory(pub.RecordsPath), receipts...)
	}
	for _, c := range consumers {
		expectSameRecords(t, c.actual, receipts...)
	}
}

func TestAnAckSurvivesLeaderFailure(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, follower, _ := waitForThreeRoles(cluster)
	c := cluster.NewClient(leader)
	agent, _, slot := createFeed(c, M{"ack": "explicit"})
	first := c.WriteRecords(agent, 100)
	s := c.OpenStream(slot.StreamPath).ExpectRecords(first...)
	c.AckSlot(slot, last(first).Cursor())
	s.Close()
	second := c.WriteRecords(agent, 100)
	cluster.KillNodes(leader)

	// No retry is needed: the request blocks until the election ends.
	cluster.NewClient(follower).OpenStream(slot.StreamPath).ExpectRecords(second...).ExpectCaughtUp().ExpectFields(M{"cursor": last(second).Cursor()})
}

func TestAWriteThatCannotReachAMajorityIsNeverAcknowledgedAndIsSafeToResend(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, follower, other := waitForThreeRoles(cluster)
	c, agents := cluster.NewClient(leader), buildNumberedNames("order", 12)
	requireNoError(t, errors.Join(follower.Pause(), other.Pause()))
	responses, body := make([]probe.Response, len(agents)), M{"payload": 1, "idempotency_key": "k"}
	runConcurrently(t, len(agents), func(i int) (err error) {
		responses[i], err = c.TryRequest(http.MethodPost, recordsPath(agents[i]), body)
		return err
	})
	requireNoError(t, errors.Join(follower.Resume(), other.Resume()))
	requireNoError(t, cluster.WaitReady(newContext(t)))

	for i, agent := range agents {
		if responses[i].Status == http.StatusServiceUnavailable {
			c.WaitForFields(agentPath(agent), M{"code": problem.NotFound})
		} else {
			responses[i].ExpectProblem(problem.OutcomeUnknown)
		}
		receipt, err := postWithRetries(t.Context(), cluster.NewClients(), recordsPath(agent), body)
		requireNoError(t, err)
		expectSameRecords(t, c.ReadHistory(recordsPath(agent)), receipt)
	}
}

func TestRequestsSucceedAcrossAnElection(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, follower, other := waitForThreeRoles(cluster)
	nodes := []probe.Client{cluster.NewClient(follower), cluster.NewClient(other)}
	agent, _, slot := createFeed(nodes[0])
	s := nodes[1].OpenStream(slot.StreamPath)
	cluster.KillNodes(leader)
	// Enough agents that some had their actor on the dead node.
	runConcurrently(t, 20, func(i int) error {
		_, err := tryWrite(nodes[i%2], recordsPath(fmt.Sprint("agent-", i)), M{"payload": i})
		return err
	})
	s.ExpectRecords(nodes[0].WriteRecord(agent))
}

func TestATakeoverOfUnknownOutcomeIsNotReportedAsARejection(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	leader, follower, other := waitForThreeRoles(cluster)
	c := cluster.NewClient(leader)
	slot := c.CreateSlot(c.CreatePublication("a"))
	requireNoError(t, errors.Join(follower.Pause(), other.Pause()))
	response := c.Get(slot.StreamPath)
	requireNoError(t, errors.Join(follower.Resume(), other.Resume()))
	requireNoError(t, cluster.WaitReady(newContext(t)))

	if response.Status == http.StatusServiceUnavailable {
		c.WaitForFields(slot.Path, M{"generation": 0})
	} else {
		response.ExpectProblem(problem.OutcomeUnknown)
	}
	c.WaitForFields(slot.Path, M{"connected": false})
}
