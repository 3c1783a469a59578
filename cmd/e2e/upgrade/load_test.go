package upgrade

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

const (
	loadPublicationPath = "/v1/publications/load"
	writerCount         = 3
	// requestInterval bounds the request rate of each writer and consumer.
	requestInterval = 20 * time.Millisecond
)

// With this many agents, every node hosts strand actors.
var loadAgents = []string{"load-0", "load-1", "load-2", "load-3", "load-4", "load-5", "load-6", "load-7", "load-8", "load-9"}

// load is the writers and consumers that run throughout the upgrade.
type load struct {
	cluster *mixedCluster
	// clients has one client for each node.
	clients   []probe.Client
	consumers []*consumer
	tail      *tailProcess

	stopWriters, stopConsumers context.CancelFunc
	writerGroup, consumerGroup sync.WaitGroup
	lastWriteID                atomic.Int64

	mutex    sync.Mutex
	receipts []probe.Doc
}

func startLoad(f *mixedCluster) *load {
	l := &load{cluster: f}
	for _, node := range f.Nodes {
		l.clients = append(l.clients, f.newVersionedClient(node).WithoutValidation())
	}
	root := l.clients[0]
	root.Post("/v1/publications", M{"name": "load", "agents": loadAgents}).ExpectStatus(http.StatusCreated)
	token := root.CreateKey(M{"write": []string{"load-*"}, "consume": []string{"load"}}).Token
	for index, client := range l.clients {
		l.clients[index] = client.WithToken(token)
	}
	l.consumers = []*consumer{
		{name: "explicit", ackMode: "explicit"},
		{name: "auto", ackMode: "auto"},
		{name: "last-event-id", ackMode: "auto", sendsPosition: true},
		{name: "no-slot", sendsPosition: true},
	}

	writerContext, stopWriters := context.WithCancel(f.T.Context())
	consumerContext, stopConsumers := context.WithCancel(f.T.Context())
	l.stopWriters, l.stopConsumers = stopWriters, stopConsumers
	f.T.Cleanup(func() {
		l.writerGroup.Wait()
		l.consumerGroup.Wait()
	})
	for _, c := range l.consumers {
		if c.ackMode != "" {
			l.clients[0].Post(loadPublicationPath+"/slots", M{"name": c.name, "ack": c.ackMode}).ExpectStatus(http.StatusCreated)
		}
		l.consumerGroup.Go(func() { c.run(consumerContext, l.clients) })
	}
	l.tail = startTail(f, token)
	for range writerCount {
		l.writerGroup.Go(func() {
			for waitForInterval(writerContext) {
				l.writeUntilAcknowledged()
			}
		})
	}
	return l
}

// waitForInterval reports whether ctx is still active after requestInterval.
func waitForInterval(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-time.After(requestInterval):
	}
	return ctx.Err() == nil
}

// isTransient reports whether a stopped node or an election explains the result of a request.
func isTransient(response probe.Response, err error) bool {
	return err != nil || slices.Contains([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, response.Status)
}

// writeUntilAcknowledged sends one record or one batch to random nodes, under one idempotency key.
func (l *load) writeUntilAcknowledged() {
	t, writeID := l.cluster.T, l.lastWriteID.Add(1)
	path, body, receiptsPath := probe.RecordsPath(pickRandom(loadAgents)), M{"payload": writeID}, "[@this]"
	if writeID%3 == 0 {
		var records []M
		for range 3 {
			records = append(records, M{"agent_id": pickRandom(loadAgents), "payload": writeID})
		}
		path, body, receiptsPath = "/v1/records", M{"records": records}, "records"
	}
	for {
		response, err := pickRandom(l.clients).WithHeader("Idempotency-Key", writeID).TryRequest(http.MethodPost, path, body)
		switch {
		case isTransient(response, err):
			if !waitForInterval(t.Context()) {
				return
			}
		case response.Status >= http.StatusBadRequest:
			t.Errorf("write %d was rejected: %v", writeID, response)
			return
		default:
			l.mutex.Lock()
			defer l.mutex.Unlock()
			l.receipts = append(l.receipts, response.List(receiptsPath)...)
			return
		}
	}
}

func pickRandom[T any](choices []T) T { return choices[rand.IntN(len(choices))] }

// getReceipts returns the receipts of all acknowledged records, in log order.
func (l *load) getReceipts() []probe.Doc {
	l.mutex.Lock()
	receipts := slices.Clone(l.receipts)
	l.mutex.Unlock()
	slices.SortFunc(receipts, func(a, b probe.Doc) int { return int(a.Cursor() - b.Cursor()) })
	return receipts
}

// waitForProgress waits until more records are acknowledged and every consumer has received them.
func (l *load) waitForProgress() {
	l.cluster.T.Helper()
	firstWriteID := l.lastWriteID.Load()
	clustertest.WaitUntil(l.cluster.T, "30 more writes", func() bool { return l.lastWriteID.Load() >= firstWriteID+30 })
	l.waitForConsumers()
}

func (l *load) waitForConsumers() {
	t := l.cluster.T
	t.Helper()
	receipts := l.getReceipts()
	lastCursor := receipts[len(receipts)-1].Cursor()
	for _, c := range l.consumers {
		clustertest.WaitUntil(t, fmt.Sprintf("consumer %s to reach cursor %d", c.name, lastCursor), func() bool { return t.Failed() || c.position.Load() >= lastCursor })
	}
	if t.Failed() {
		t.FailNow()
	}
}

// stopAndVerify ends the load, and compares every replica and every consumer with the receipts.
func (l *load) stopAndVerify() {
	l.stopWriters()
	l.writerGroup.Wait()
	l.waitForConsumers()
	l.stopConsumers()
	l.consumerGroup.Wait()

	l.verifyReplicas()
	for _, c := range l.consumers {
		l.verifyRecords("consumer "+c.name, c.records)
	}
	receipts := l.getReceipts()
	l.verifyRecords("the first release's plait tail", l.tail.stopAfter(receipts[len(receipts)-1]))
	l.cluster.T.Logf("%d records were acknowledged during the upgrade", len(receipts))
}

func (l *load) verifyReplicas() {
	for index, client := range l.clients {
		l.verifyRecords("the history on "+l.cluster.Nodes[index].Name, client.ReadHistory(loadPublicationPath+"/records"))
	}
}

// verifyRecords requires exactly the acknowledged records, in order.
func (l *load) verifyRecords(source string, records []probe.Doc) {
	t := l.cluster.T
	t.Helper()
	const identity = "[agent_id,seq,cursor,record_id,content_hash]"
	receipts := l.getReceipts()
	for index := range min(len(receipts), len(records)) {
		if actual, expected := records[index].Get(identity).Raw, receipts[index].Get(identity).Raw; actual != expected {
			t.Fatalf("%s: record %d is %s, expected %s", source, index, actual, expected)
		}
	}
	if len(records) != len(receipts) {
		t.Fatalf("%s has %d records, expected %d", source, len(records), len(receipts))
	}
}
