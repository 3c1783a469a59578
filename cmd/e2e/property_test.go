package e2e

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

var seedFlag = flag.Uint64("seed", 0, "repeat the random tests of this seed; 0 picks one")

// seededRandom prints its seed when the test fails.
type seededRandom struct{ *rand.Rand }

func newSeededRandom(t *testing.T) seededRandom {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("repeat with -seed %d", seed)
	return seededRandom{rand.New(rand.NewPCG(seed, 0))}
}

func pickRandom[T any](d seededRandom, from []T) T { return from[d.IntN(len(from))] }

// pickSubset returns nil or a non-empty subset of from.
func pickSubset[T any](d seededRandom, from []T) []T {
	if d.IntN(2) == 0 {
		return nil
	}
	from = slices.Clone(from)
	d.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:1+d.IntN(len(from))]
}

var (
	partyChoices = list("oak", "elm", "ash")
	typeChoices  = list("sown", "grown", "mown")
	keyChoices   = list("rye", "oat", "hop", "pea")
	gradeChoices = []int{1, 2, 3}
)

// modelRecord is the test's copy of a written record.
type modelRecord struct {
	receipt          Doc
	agent, kind, key string
	audience         []string
	grade            int
	tombstone        bool
}

// referenceView is a direct implementation of the specified view. A nil list matches everything.
type referenceView struct {
	agents, types, keys []string
	grades              []int
	party               string
	allParties          bool
	index, of           uint64
}

func (v referenceView) shows(f modelRecord) bool {
	by := f.key
	if by == "" {
		by = f.agent
	}
	return slices.Contains(v.agents, f.agent) &&
		(f.audience == nil || v.allParties || slices.Contains(f.audience, v.party)) &&
		(v.types == nil || slices.Contains(v.types, f.kind)) &&
		(v.keys == nil || slices.Contains(v.keys, f.key)) &&
		(v.grades == nil || f.tombstone || slices.Contains(v.grades, f.grade)) &&
		xxhash.Sum64String(by)%v.of == v.index
}

func (v referenceView) buildSelection() M {
	m := M{"partition": M{"index": v.index, "of": v.of}}
	setIf(m, "types", v.types, v.types != nil)
	setIf(m, "keys", v.keys, v.keys != nil)
	setIf(m, "where", M{"crop.grade": v.grades}, v.grades != nil)
	return m
}

func setIf(m M, name string, value any, set bool) {
	if set {
		m[name] = value
	}
}

// writeRandomBatch writes a random batch, and sometimes a tombstone.
func writeRandomBatch(d seededRandom, c probe.Client, agents []string, log []modelRecord) []modelRecord {
	modelRecords, batch := make([]modelRecord, 1+d.IntN(60)), []M{}
	for i := range modelRecords {
		f := modelRecord{
			agent: pickRandom(d, agents), audience: pickSubset(d, partyChoices), grade: pickRandom(d, gradeChoices),
			kind: pickRandom(d, append(list(""), typeChoices...)), key: pickRandom(d, append(list(""), keyChoices...)),
		}
		m := M{"agent_id": f.agent, "payload": M{"pad": buildJSONString(2 + d.IntN(300)), "crop": M{"grade": f.grade}}}
		setIf(m, "type", f.kind, f.kind != "")
		setIf(m, "key", f.key, f.key != "")
		setIf(m, "audience", f.audience, f.audience != nil)
		modelRecords[i], batch = f, append(batch, m)
	}
	for i, receipt := range c.WriteBatch(batch...) {
		modelRecords[i].receipt = receipt
	}
	if f := pickRandom(d, modelRecords); d.IntN(2) == 0 {
		f.receipt, f.tombstone = c.Delete(probe.RecordPath(f.receipt)).ExpectOK().Doc, true
		modelRecords = append(modelRecords, f)
	}
	return append(log, modelRecords...)
}

func TestStreamsAndPagesEqualAReferenceFilter(t *testing.T) {
	a, b, c := useSharedCluster(t)
	d, nodes, agents := newSeededRandom(t), []probe.Client{a, b, c}, buildNumberedNames(newName("field"), 4)
	var log []modelRecord
	for range 40 {
		log = writeRandomBatch(d, pickRandom(d, nodes), agents, log)
		v := referenceView{
			agents: pickSubset(d, agents), types: pickSubset(d, typeChoices), keys: pickSubset(d, keyChoices), grades: pickSubset(d, gradeChoices),
			party: pickRandom(d, append(list(""), partyChoices...)), allParties: d.IntN(5) == 0, of: pickRandom(d, []uint64{1, 1, 2, 3}),
		}
		v.index = d.Uint64N(v.of)
		onStrand := v.agents == nil
		if onStrand {
			v.agents = list(pickRandom(d, agents))
		}
		pub := a.CreatePublication(v.agents...)
		rights := M{"read": v.agents, "consume": list(pub.ID), "all_parties": v.allParties}
		setIf(rights, "party", v.party, v.party != "" && !v.allParties)
		token := a.CreateKey(rights).Token
		reader := func() probe.Client { return pickRandom(d, nodes).WithToken(token) }
		from := d.IntN(len(log))
		start := log[from].receipt.Cursor()

		history, stream := pub.RecordsPath, pub.StreamPath
		if onStrand {
			history, stream = recordsPath(v.agents[0]), agentStreamPath(v.agents[0])
		}
		history, stream = addQuery(history, "select", v.buildSelection()), addQuery(stream, "select", v.buildSelection(), "after_hlc", start)
		hasNoParty := v.party == "" && !v.allParties
		slot := reader().CreateSlot(pub, M{"select": v.buildSelection(), "cursor_hlc": start, "ack": "explicit", "public_only": hasNoParty})
		early := reader().OpenStream(stream)
		log = writeRandomBatch(d, pickRandom(d, nodes), agents, log)

		var expected []Doc
		for _, f := range log[from+1:] {
			if v.shows(f) {
				expected = append(expected, f.receipt)
			}
		}
		early.ExpectRecords(expected...).Close()
		expectSameRecords(t, readInRandomPages(d, reader, history, start, onStrand), expected...)
		expectSameRecords(t, readWithReconnects(t, d, func(after int64) *probe.Stream {
			return reader().WithHeader(lastEventID, max(start, after)).OpenStream(stream)
		}), expected...)
		expectSameRecords(t, readWithReconnects(t, d, func(after int64) *probe.Stream {
			reader().AckSlot(slot, after)
			return reader().OpenStream(slot.StreamPath)
		}), expected...)
	}
}

// readInRandomPages reads history in pages of random sizes.
func readInRandomPages(d seededRandom, reader func() probe.Client, path string, start int64, bySeq bool) []Doc {
	var actual []Doc
	for next := addQuery(path, "after_hlc", start); ; {
		page := reader().Get(addQuery(next, "limit", 1+d.IntN(1<<d.IntN(9)))).ExpectOK()
		actual = append(actual, page.List("records")...)
		if !page.Get("has_more").Bool() {
			return actual
		}
		next = addQuery(path, "after_hlc", page.Cursor(), "view", page.Str("view"))
		if bySeq && d.IntN(2) == 0 {
			next = addQuery(path, "after_seq", page.Int("seq"))
		}
	}
}

// readWithReconnects reads a stream until it has caught up, reconnecting at random.
func readWithReconnects(t *testing.T, d seededRandom, open func(after int64) *probe.Stream) []Doc {
	var actual []Doc
	for after := int64(0); ; {
		s := open(after)
		for range d.IntN(1 << d.IntN(9)) {
			e, err := s.TryReadEvent()
			requireNoError(t, err)
			if e.Name == probe.Written {
				actual = append(actual, e.Doc)
			} else if e.Get("caught_up").Bool() {
				s.Close()
				return actual
			}
		}
		s.Close()
		after = s.LastID
	}
}
