package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// readSequentialRecords reads n records, and returns an error unless each agent's seqs
// are consecutive. The probe checks that the cursors increase.
func readSequentialRecords(s *probe.Stream, n int, seqs map[string]int64) error {
	for i := range n {
		e, err := s.TryReadRecord()
		if err != nil {
			return fmt.Errorf("after %d of %d records: %w", i, n, err)
		}
		agent := e.Str("agent_id")
		if seqs[agent]++; e.Int("seq") != seqs[agent] {
			return fmt.Errorf("got %v, expected seq %d", e, seqs[agent])
		}
	}
	return nil
}

// writeBatches writes batches of equal records, and keeps no receipts.
func writeBatches(c probe.Client, agent string, batches, perBatch, payloadBytes int) error {
	record := `{"agent_id":"` + agent + `","payload":"` + buildJSONString(payloadBytes) + `"}`
	body := `{"records":[` + strings.Join(slices.Repeat(list(record), perBatch), ",") + `]}`
	for range batches {
		if _, err := tryWrite(c, batchPath, body); err != nil {
			return err
		}
	}
	return nil
}

var heapLine = regexp.MustCompile(`# HeapAlloc = (\d+)`)

// getLiveHeapMiB returns a node's heap size after garbage collection. The resident
// set size would include memory-mapped files.
func getLiveHeapMiB(c probe.Client) int {
	c.T.Helper()
	// The first collection only moves pooled buffers to the victim cache.
	c.Get("/debug/pprof/heap?gc=1").ExpectOK()
	bytes, err := strconv.Atoi(heapLine.FindStringSubmatch(c.Get("/debug/pprof/heap?gc=1&debug=1").ExpectOK().Raw)[1])
	requireNoError(c.T, err)
	return bytes / mebibyte
}

func expectBoundedHeapGrowth(c probe.Client, before, maxGrowthMiB int) {
	c.T.Helper()
	now := getLiveHeapMiB(c)
	c.T.Logf("the live heap went from %d to %d MiB", before, now)
	if now > before+maxGrowthMiB {
		c.T.Fatalf("expected the heap to grow by at most %d MiB", maxGrowthMiB)
	}
}

func TestStreamsOpenedDuringWritesEachGetEveryRecordOnceInOrder(t *testing.T) {
	nodes := fixture.Start(t, 3).NewClients()
	const stored, writers, streams = 5000, 3, 50
	writesPerWriter := scaleForShortMode(400)
	pub := nodes[0].CreatePublication()
	nodes[0].WriteRecords("well-0", stored)
	paths, openAfterWrites := make([]string, streams), make([]int64, streams)
	d := newSeededRandom(t)
	for i := range paths {
		paths[i], openAfterWrites[i] = addQuery(pub.StreamPath, "after_hlc", 0), d.Int64N(int64(writers*writesPerWriter))
		if i%2 == 0 {
			paths[i] = nodes[0].CreateSlot(pub).StreamPath
		}
	}

	var written atomic.Int64
	reached := make([]chan struct{}, writers*writesPerWriter)
	for i := range reached {
		reached[i] = make(chan struct{})
	}
	readers := startConcurrently(t, streams, func(i int) error {
		<-reached[openAfterWrites[i]]
		s, err := nodes[i%3].TryOpenStream(paths[i])
		if err != nil {
			return err
		}
		return readSequentialRecords(s, stored+writers*writesPerWriter, map[string]int64{})
	})
	runConcurrently(t, writers, func(w int) error {
		for range writesPerWriter {
			if _, err := tryWrite(nodes[w], recordsPath(fmt.Sprint("well-", w)), M{"payload": w}); err != nil {
				return err
			}
			close(reached[written.Add(1)-1])
		}
		return nil
	})
	readers()
}

func TestALongBacklogOfOneAgentIsNotSkippedForAnothersNewerRecord(t *testing.T) {
	a, b, c := useSharedCluster(t)
	busy, quiet := newName("busy"), newName("quiet")
	slot := a.CreateSlot(a.CreatePublication(quiet, busy))
	all := append(b.WriteRecords(busy, 5000), a.WriteRecord(quiet))
	c.OpenStream(slot.StreamPath).ExpectRecords(all...).ExpectCaughtUp()
}

func TestARecordWrittenAsAStreamBecomesIdleNeverWaitsForATimer(t *testing.T) {
	// Each round writes two records concurrently, so that the second commits as the
	// readers of the first become idle. No timer wakes them for an hour.
	nodes := fixture.Start(t, 3, "--heartbeat", "1h", "--keep-alive", "1h").NewClients()
	const agentCount, readers = 4, 10
	runConcurrently(t, agentCount, func(agentIndex int) (err error) {
		agent := fmt.Sprint("agent-", agentIndex)
		streams := make([]*probe.Stream, readers)
		for i := range streams {
			if streams[i], err = nodes[i%3].TryOpenStream(list(addQuery(agentStreamPath(agent), "after_seq", 0), changesPathFor(agent))[i%2]); err != nil {
				return err
			}
		}
		for round := range scaleForShortMode(100_000) / agentCount / readers {
			written := make(chan error, 2)
			for i := range 2 {
				go func() { written <- writeBatches(nodes[(round+i)%3].WithoutValidation(), agent, 1, 1, 2) }()
			}
			if err := errors.Join(<-written, <-written); err != nil {
				return err
			}
			start := time.Now()
			for _, s := range streams {
				if err := readSequentialRecords(s, 2, map[string]int64{agent: 2 * int64(round)}); err != nil {
					return err
				}
			}
			if elapsed := time.Since(start); elapsed > latencyLimit {
				return fmt.Errorf("round %d of %s came after %s", round, agent, elapsed)
			}
		}
		return nil
	})
}

func TestAStalledReaderCostsNoMemoryBlocksNoOtherClientAndLosesNothing(t *testing.T) {
	nodes := fixture.Start(t, 3).NewClients()
	c := nodes[0]
	agent, pub, slot := createFeed(c)
	stalled, healthy := c.OpenStream(slot.StreamPath), c.OpenStream(c.CreateSlot(pub).StreamPath)

	// 200 MB, in four rounds. The first two fill the node's bounded caches.
	const perBatch, payloadBytes = 50, 10_000
	batches, seqs, warmHeapMiB := scaleForShortMode(100), map[string]int64{}, 0
	for round := range 4 {
		writer := startConcurrently(t, 1, func(int) error { return writeBatches(nodes[1], agent, batches, perBatch, payloadBytes) })
		requireNoError(t, readSequentialRecords(healthy, batches*perBatch, seqs))
		writer()
		if round == 1 {
			warmHeapMiB = getLiveHeapMiB(c)
		}
	}
	expectBoundedHeapGrowth(c, warmHeapMiB, 40)
	requireNoError(t, readSequentialRecords(stalled, 4*batches*perBatch, map[string]int64{}))
}

func TestASlotAMillionBehindGetsThemAllInBoundedMemory(t *testing.T) {
	nodes := fixture.Start(t, 3).NewClients()
	c := nodes[2]
	slot := c.CreateSlot(c.CreatePublication())
	total := scaleForShortMode(1_000_000)
	runConcurrently(t, 2, func(i int) error {
		return writeBatches(nodes[i].WithoutValidation(), fmt.Sprint("silo-", i), total/2/5000, 5000, 100)
	})
	c.Get(slot.Path).ExpectFields(M{"lag_records": total})

	before := getLiveHeapMiB(c)
	s, seqs := c.OpenStream(slot.StreamPath), map[string]int64{}
	for range 4 {
		requireNoError(t, readSequentialRecords(s, total/4, seqs))
		expectBoundedHeapGrowth(c, before, 64)
	}
	s.ExpectCaughtUp()
	c.WaitForFields(slot.Path, M{"lag_records": 0})

	// A page scans a bounded range, so an empty one reports has_more.
	if !testing.Short() {
		page := c.Get(addQuery("/v1/publications/"+slot.Str("publication_id")+"/records", "select", M{"where": M{"no": "match"}})).ExpectOK()
		page.ExpectFields(M{"records": []M{}, "has_more": true})
	}
}

func TestAnyPositionOfALongLogCanBeFoundBeforeAndAfterARestart(t *testing.T) {
	cluster := fixture.Start(t, 1)
	c, d := cluster.NewFirstClient(), newSeededRandom(t)
	// Three segments, in which the rare agent has runs of all lengths and long absences.
	var rare []Doc
	for range scaleForShortMode(300) {
		requireNoError(t, writeBatches(c.WithoutValidation(), fmt.Sprint("common-", d.IntN(3)), 1, 1+d.IntN(1000), 1000))
		if d.IntN(4) == 0 || rare == nil {
			rare = append(rare, c.WriteRecords("rare", 1+d.IntN(1<<d.IntN(9)))...)
		}
	}
	pub := c.CreatePublication("rare")
	slot := c.CreateSlot(pub)
	for range 2 {
		for range 100 {
			i := d.IntN(len(rare))
			expected := rare[i+1 : min(i+4, len(rare))]
			for _, path := range list(addQuery(recordsPath("rare"), "after_seq", i+1), addQuery(pub.RecordsPath, "after_hlc", rare[i].Cursor())) {
				expectSameRecords(t, c.Get(addQuery(path, "limit", 3)).ExpectOK().List("records"), expected...)
			}
			c.Get(addQuery(recordsPath("rare"), "after_hlc", rare[i].Cursor()-1, "limit", 1)).ExpectOK().ExpectFields(M{"seq": i + 1})
			c.Get(probe.RecordPath(rare[i])).ExpectOK().ExpectFields(M{"seq": i + 1})
			c.Post(slot.SeekPath, M{"cursor_hlc": rare[i].Cursor()}).ExpectOK().ExpectFields(M{"lag_records": len(rare) - i - 1})
		}
		expectSameRecords(t, c.ReadHistory(pub.RecordsPath), rare...)
		cluster.KillNodes(cluster.Nodes[0])
		cluster.StartStoppedNodes()
	}
}
