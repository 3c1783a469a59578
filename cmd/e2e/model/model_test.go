package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

type M = probe.M

var (
	seedFlag  = flag.Uint64("seed", 0, "the seed of the random choices; 0 picks one")
	stepsFlag = flag.Int("steps", 1500, "the number of random operations for each kind of retention")
)

const (
	retainAge = time.Second
	// retainBytes is the smallest cap that the server accepts.
	retainBytes = 1 << 20
	// Each wait for retention takes up to two seconds, so it happens only once in this many steps.
	stepsPerRetentionWait = 400
	// traceLineCount is how many operations a failure prints.
	traceLineCount = 60
)

var (
	agentNames  = []string{"alpha", "beta", "gamma", "delta", "epsilon"}
	recordTypes = []string{"created", "updated"}
)

// fillerAgent gets the large records that exceed the size cap.
const fillerAgent = "filler"

// simulation is one server, the model of its log, and its readers.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	root   probe.Client
	// hasSizeCap is false if retention is by age alone, and so must never pass a slot.
	hasSizeCap, hasAgeLimit bool

	records      []record
	publications []*publication
	readers      []reader
	trace        []traceLine
	// outcomeCounts shows that a run has reached the cases that it is meant to test.
	outcomeCounts map[string]int
}

// reader is a client that remembers its position, and recovers from each error as documented.
type reader interface {
	fmt.Stringer
	// runRandomOperation reads, reconnects, or changes the reader's slot.
	runRandomOperation()
	// readToEnd reads until no record is left, or until an error and its recovery. It reports whether none is left.
	readToEnd() bool
}

func TestReadersGetEveryRecordOrAnError(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64N(1e9) + 1
	}
	t.Logf("-seed %d", seed)
	ageFlags, sizeFlags := []string{"--retain-age", retainAge.String()}, []string{"--retain-bytes", fmt.Sprint(retainBytes)}
	for index, retention := range []struct {
		name  string
		flags []string
	}{{"size", sizeFlags}, {"age", ageFlags}, {"both", slices.Concat(sizeFlags, ageFlags)}} {
		t.Run(retention.name, func(t *testing.T) {
			t.Parallel()
			cluster := fixture.Start(t, 1, retention.flags...)
			s := &simulation{
				t: t, random: rand.New(rand.NewPCG(seed, uint64(index))), root: cluster.NewFirstClient(),
				hasSizeCap: retention.name != "age", hasAgeLimit: retention.name != "size", outcomeCounts: map[string]int{},
			}
			s.run(*stepsFlag)
		})
	}
}

func (s *simulation) run(stepCount int) {
	s.createReaders()
	// The positions that an empty log returns must be real ones too.
	s.readAllToEnd()
	s.writeRecords()
	s.waitForRetention()
	for step := 1; step <= stepCount; step++ {
		switch choice := s.random.IntN(100); {
		case step%stepsPerRetentionWait == 0:
			s.waitForRetention()
		case choice < 16:
			s.writeRecords()
		case choice < 19 && s.hasSizeCap:
			// Retention then trims while the following operations run.
			s.writeFiller(retainBytes / pickRandom(s, 4, 8, 16))
		case choice >= 97:
			pickRandom(s, s.publications...).changeAgents()
		default:
			pickRandom(s, s.readers...).runRandomOperation()
		}
	}
	for _, agent := range agentNames {
		s.writeBatch(M{"agent_id": agent, "type": recordTypes[0], "payload": "last"})
	}
	s.readAllToEnd()
	s.t.Logf("%d records; outcomes: %v", len(s.records), s.outcomeCounts)
	for _, outcome := range []string{"record", "cursor_expired", "view_changed", "truncated"} {
		if s.outcomeCounts[outcome] == 0 {
			s.t.Errorf("no reader had the outcome %s in %d steps", outcome, stepCount)
		}
	}
}

func (s *simulation) createReaders() {
	for _, agents := range [][]string{agentNames[:1], agentNames[1:3], nil} {
		p := s.createPublication(agents)
		s.publications = append(s.publications, p)
		for _, usesStream := range []bool{false, true} {
			s.readers = append(s.readers, s.newPublicationReader(p, usesStream))
		}
		for _, mode := range []slotMode{explicitStream, explicitStream, explicitPages, autoStream} {
			s.readers = append(s.readers, s.newSlotReader(p, mode))
		}
	}
	for index, agent := range agentNames[:4] {
		s.readers = append(s.readers, s.newStrandReader(agent, index%2 == 0, index < 2))
	}
}

func (s *simulation) readAllToEnd() {
	for _, r := range s.readers {
		s.readUntilDone(r)
	}
}

// readUntilDone fails if the documented recoveries do not bring a reader to the end of the log.
func (s *simulation) readUntilDone(r reader) {
	// A slot without a party recovers once for each record that has an audience.
	for errorCount := 0; !r.readToEnd(); errorCount++ {
		if errorCount > len(s.records)+10 {
			s.fail(r, "no progress after %d recoveries", errorCount)
		}
	}
}

func (s *simulation) writeRecords() {
	drafts := make([]M, pickRandom(s, 1, 1, 2, 6))
	for index := range drafts {
		// The later agents are written rarely, so that they often have no record before a reader's position.
		agent := agentNames[min(s.random.IntN(len(agentNames)), s.random.IntN(len(agentNames)))]
		drafts[index] = M{"agent_id": agent, "type": pickRandom(s, recordTypes...), "payload": len(s.records) + index}
		if s.random.IntN(5) == 0 {
			drafts[index]["audience"] = []string{pickRandom(s, "acme", "globex")}
		}
	}
	s.writeBatch(drafts...)
}

func (s *simulation) writeFiller(payloadBytes int) {
	s.writeBatch(M{"agent_id": fillerAgent, "type": "filler", "payload": strings.Repeat("x", payloadBytes)})
}

func (s *simulation) writeBatch(drafts ...M) {
	receipts := s.root.WithoutValidation().Post("/v1/records", M{"records": drafts}).ExpectStatus(http.StatusCreated).List("records")
	for index, receipt := range receipts {
		written := record{cursor: receipt.Cursor(), seq: receipt.Int("seq"), id: receipt.Str("record_id"), agent: receipt.Str("agent_id")}
		written.recordType, _ = drafts[index]["type"].(string)
		if audience, ok := drafts[index]["audience"].([]string); ok {
			written.audience = audience[0]
		}
		s.records = append(s.records, written)
		s.logOperation(nil, "write %v", written)
	}
}

// waitForRetention lets retention remove all that it may, while the readers without a slot are idle.
func (s *simulation) waitForRetention() {
	lastCursor := s.getLastCursor()
	if s.hasAgeLimit && (!s.hasSizeCap || s.random.IntN(2) == 0) {
		for _, r := range s.readers {
			if slot, ok := r.(*slotReader); ok {
				lastCursor = min(lastCursor, slot.releaseRecords())
			}
		}
	} else {
		for range 3 {
			s.writeFiller(retainBytes / 2)
		}
	}
	clustertest.WaitUntil(s.t, fmt.Sprint("retention to trim through ", lastCursor), func() bool {
		_, found := s.findRecord(s.getTrimmed(), lastCursor, func(record) bool { return true })
		return !found
	})
}

func pickRandom[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

// traceLine is one operation. Its reader is nil for one that concerns all readers.
type traceLine struct {
	reader fmt.Stringer
	text   string
}

func (s *simulation) logOperation(r fmt.Stringer, format string, arguments ...any) {
	s.trace = append(s.trace, traceLine{r, fmt.Sprintf(format, arguments...)})
}

// fail ends the test, and prints the last operations that concern the reader.
func (s *simulation) fail(r fmt.Stringer, format string, arguments ...any) {
	s.t.Helper()
	var lines []string
	for _, line := range s.trace {
		if line.reader == nil || line.reader.String() == r.String() {
			lines = append(lines, line.text)
		}
	}
	s.t.Fatalf("%v: %s\ntrimmed through %d, after these operations:\n%s",
		r, fmt.Sprintf(format, arguments...), s.getTrimmed(), strings.Join(lines[max(0, len(lines)-traceLineCount):], "\n"))
}
