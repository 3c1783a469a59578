package ops

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

const (
	writerCount = 3
	// writeInterval limits the write rate, so that several tests fit on two cores.
	writeInterval = 15 * time.Millisecond
	maxWrites     = 20_000
)

// load is an application that must make progress throughout each operational procedure.
// Each writer numbers the records of its own agent, and one consumer follows them all from a slot.
type load struct {
	fixture.Cluster
	client      *plait.Client
	publication string
	consumer    *plait.Subscription
	writing     errgroup.Group
	stopping    atomic.Bool
	failure     atomic.Pointer[error]

	written, consumed [writerCount]atomic.Uint64
}

// startLoad starts the application on these nodes, or on all.
func startLoad(cluster fixture.Cluster, nodes ...*localcluster.Node) *load {
	cluster.T.Helper()
	if nodes == nil {
		nodes = cluster.Nodes
	}
	config := plait.Config{Token: cluster.RootKey, RetryFor: clustertest.Timeout}
	for _, n := range nodes {
		config.URLs = append(config.URLs, n.URL)
	}
	client, err := plait.New(config)
	requireNoError(cluster.T, err)
	l := &load{Cluster: cluster, client: client, publication: cluster.NewClient(nodes[0]).CreatePublication("w0", "w1", "w2").Name}
	ctx := cluster.T.Context()
	l.consumer = client.Subscribe(ctx, plait.Source{Publication: l.publication, Slot: "app"}, func(_ context.Context, rec plait.Record) error {
		return l.recordFailure(countRecord(&l.consumed, rec))
	}, nil)
	for w := range writerCount {
		l.writing.Go(func() error { return l.recordFailure(l.write(ctx, w)) })
	}
	cluster.T.Cleanup(func() {
		_ = l.writing.Wait()
		<-l.consumer.Done()
		client.Close()
	})
	l.waitForProgress()
	return l
}

func (l *load) recordFailure(err error) error {
	if err != nil {
		l.failure.CompareAndSwap(nil, &err)
	}
	return err
}

func (l *load) write(ctx context.Context, w int) error {
	for n := uint64(1); n <= maxWrites && !l.stopping.Load(); n++ {
		startTime := time.Now()
		receipt, err := l.client.Append(ctx, plait.Entry{Agent: fmt.Sprint("w", w), Payload: n})
		if elapsed := time.Since(startTime); elapsed > time.Second {
			l.T.Logf("write %d of w%d took %s", n, w, elapsed.Round(time.Millisecond))
		}
		if errors.Is(err, plait.ErrDiskFull) {
			// The SDK leaves this to the application. The next seq shows that nothing was written.
			n--
			time.Sleep(10 * writeInterval)
			continue
		} else if err != nil {
			return fmt.Errorf("write %d of w%d: %w", n, w, err)
		} else if receipt.Seq != n {
			return fmt.Errorf("write %d of w%d got seq %d", n, w, receipt.Seq)
		}
		l.written[w].Store(n)
		time.Sleep(writeInterval)
	}
	return nil
}

// countRecord counts a record, which must be the next of its writer.
func countRecord(counts *[writerCount]atomic.Uint64, rec plait.Record) error {
	n := counts[rec.AgentID[1]-'0'].Add(1)
	if rec.Seq != n || string(rec.Payload) != strconv.FormatUint(n, 10) {
		return fmt.Errorf("expected record %d of %s, got seq %d with %s", n, rec.AgentID, rec.Seq, rec.Payload)
	}
	return nil
}

// waitForConsumer waits until the consumer has each writer's records so far, and more.
func (l *load) waitForConsumer(more uint64) {
	l.T.Helper()
	for w := range writerCount {
		target := l.written[w].Load() + more
		clustertest.WaitUntil(l.T, "the application to make progress", func() bool {
			if err := l.failure.Load(); err != nil {
				l.T.Fatal(*err)
			}
			select {
			case <-l.consumer.Done():
				l.T.Fatalf("the subscription ended: %v", l.consumer.Wait())
			default:
			}
			return l.consumed[w].Load() >= target
		})
	}
}

// waitForProgress waits until new records have been written and consumed.
func (l *load) waitForProgress() {
	l.T.Helper()
	l.waitForConsumer(5)
}

// stopAndVerify stops the application. Every acknowledged record must have been consumed
// once, and be on each of these nodes, or on all that run.
func (l *load) stopAndVerify(nodes ...*localcluster.Node) {
	l.T.Helper()
	l.waitForProgress()
	l.stopping.Store(true)
	requireNoError(l.T, l.writing.Wait())
	l.waitForConsumer(0)
	requireNoError(l.T, l.consumer.Close())
	if nodes == nil {
		nodes = l.ListRunningNodes()
	}
	for _, n := range nodes {
		l.verifyReplica(l.Cluster, n)
	}
}

func (l *load) verifyReplica(cluster fixture.Cluster, n *localcluster.Node) {
	l.T.Helper()
	for w, count := range l.countStoredRecords(cluster, n) {
		if expected := l.written[w].Load(); count != expected {
			l.T.Fatalf("%s has %d records of w%d, expected %d", n.Name, count, w, expected)
		}
	}
}

// countStoredRecords counts each writer's records on one node, where they must have no gap.
func (l *load) countStoredRecords(cluster fixture.Cluster, n *localcluster.Node) (counts [writerCount]uint64) {
	l.T.Helper()
	client, err := plait.New(plait.Config{URLs: []string{n.URL}, Token: cluster.RootKey})
	requireNoError(l.T, err)
	defer client.Close()
	var seen [writerCount]atomic.Uint64
	for rec, err := range client.History(newContext(l.T), plait.Source{Publication: l.publication}) {
		requireNoError(l.T, err)
		requireNoError(l.T, countRecord(&seen, rec))
	}
	for w := range counts {
		counts[w] = seen[w].Load()
	}
	return counts
}
