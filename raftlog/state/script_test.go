package state

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// The scripts name a cursor by the record that has it: r1 is the first one written.
// Every step runs on a state that has been through a snapshot.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{fixture: newFixture(), keys: map[string]ID{"": RootID}, slots: map[string]ID{}, views: map[string]string{}}
		// The script named level1 raises the level itself.
		if filepath.Base(path) != "level1" {
			s.runStep(t, []string{"upgrade"})
		}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out []string
			for line := range strings.Lines(d.Input) {
				s.fixture = s.reload(t)
				s.now += 1000
				out = append(out, s.runStep(t, strings.Fields(line)))
			}
			return strings.Join(out, "\n")
		})
	})
}

type script struct {
	*fixture
	keys map[string]ID
	// slots has the newest slot of each name, and views the fingerprint of its last attach.
	slots map[string]ID
	views map[string]string
	args  stepArgs
}

// stepArgs maps the argument names of one step to their values.
type stepArgs map[string]string

func (a stepArgs) getText(name string) *string {
	if v, ok := a[name]; ok {
		return &v
	}
	return nil
}

func (a stepArgs) getList(name string) []string {
	if v, ok := a[name]; ok && v != "all" {
		return strings.Split(v, ",")
	}
	return nil
}

func (s *script) getNumber(name string) *uint64 {
	v, ok := s.args[name]
	if !ok {
		return nil
	}
	n, _ := strconv.ParseUint(strings.TrimPrefix(v, "r"), 10, 64)
	if v[0] == 'r' {
		n = s.records[n-1].Cursor()
	}
	return &n
}

func (s *script) getPosition(name string) Position {
	switch s.args[name] {
	case "":
		return Position{}
	case "latest":
		return Latest
	case "now_ms":
		return Position{At: s.now / 1000 * 1000, Time: true}
	case "future":
		return Position{At: s.now + 1e9}
	}
	return Position{At: *s.getNumber(name)}
}

// formatCursor names the last record at or before cursor.
func (s *script) formatCursor(cursor uint64) string {
	n := 0
	for n < len(s.records) && s.records[n].Cursor() <= cursor {
		n++
	}
	return fmt.Sprint("r", n)
}

func (s *script) runStep(t *testing.T, words []string) string {
	s.args = stepArgs{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		s.args[name] = value
	}
	var (
		value any
		err   error
	)
	switch callerID := s.keys[s.args["by"]]; words[0] {
	case "wait":
		d, _ := time.ParseDuration(s.args["for"])
		s.now += uint64(d.Microseconds())
	case "write":
		value, err = s.applyCommand(s.buildBatch(callerID))
	case "progress":
		slot := s.getSlot()
		_, err = s.applyCommand(NewProgress(slot.ID, *s.getNumber("generation"), *s.getNumber("to")))
		value = s.Slots.Get(slot.ID)
	case "keepalive":
		slot := s.getSlot()
		_, err = s.applyCommand(NewKeepAlive(slot.ID, slot.Generation))
	case "show":
		_, _ = s.applyCommand(NewBarrier())
		_, value, err = s.FindSlotToDescribe(s.getKey(), s.getSlotRef())
	case "keys":
		return "keys: " + s.listKeys()
	default:
		value, err = s.applyOp(s.buildOp(t, words[0]), callerID)
	}
	if err != nil {
		return words[0] + ": " + string(problem.From(err).Code)
	}
	return strings.TrimSpace(words[0] + ": " + s.formatResult(value))
}

// getSlotRef uses the slot's id instead of its name if the step has the argument "id".
func (s *script) getSlotRef() SlotRef {
	if s.args.getText("id") != nil {
		return SlotRef{"feed", SlotPrefix.Format(s.slots[s.args["slot"]])}
	}
	return SlotRef{"feed", s.args["slot"]}
}

func (s *script) getSlot() *Slot { return s.Slots.Get(s.slots[s.args["slot"]]) }

func (s *script) getKey() *Key {
	k, _ := s.FindKey(s.keys[s.args["by"]], s.now)
	return k
}

func (a stepArgs) getFlag(name string) *bool {
	if v := a.getText(name); v != nil {
		return new(*v != "false")
	}
	return nil
}

func (s *script) listKeys() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.keys)), func(name string) bool { return s.Keys.Get(s.keys[name]) == nil })
	return strings.Join(names, ",")
}

func (s *script) formatFlags(slot *Slot) (text string) {
	p := s.Publications.Get(slot.Publication)
	for _, flag := range []struct {
		isSet bool
		name  string
	}{
		{slot.Session, "session"}, {slot.PublicOnly, "public_only"}, {slot.Truncated, "truncated"}, {slot.ViewChanged, "view_changed"},
		{s.CheckRetained(p.Coverage, p.TrimBaseline, slot.ResumeCursor()) != nil, fmt.Sprint("lost=", slot.Lost)},
	} {
		if flag.isSet {
			text += " " + flag.name
		}
	}
	return text
}

func (s *script) buildBatch(callerID ID) Command {
	var batchKey IdempotencyKey
	if key := s.args.getText("batch_key"); key != nil {
		batchKey = NewIdempotencyKey("", nil, *key)
	}
	b := NewBatch(callerID, batchKey, 0)
	for i, agent := range s.args.getList("to") {
		var conditions Conditions
		if keys := s.args.getList("keys"); i < len(keys) && keys[i] != "" {
			conditions.Key = NewIdempotencyKey("", []byte(agent), keys[i])
		}
		if expectedSeqs := s.args.getList("expect"); i < len(expectedSeqs) && expectedSeqs[i] != "" {
			conditions.HasExpectedSeq = true
			conditions.ExpectedSeq, _ = strconv.ParseUint(expectedSeqs[i], 10, 64)
		}
		b.Add(&record.Fields{Agent: []byte(agent), Audience: s.args.getList("audience"), Payload: []byte("1" + s.args["payload"])}, conditions)
	}
	return b.Command()
}

func (s *script) buildOp(t *testing.T, verb string) Op {
	changes := PublicationChanges{Agents: s.args.getList("agents"), SetAgents: s.args.getText("agents") != nil}
	if v := s.args.getText("enabled"); v != nil {
		changes.Enabled = new(*v == "true")
	}
	switch verb {
	case "publish":
		changes.Name = new("feed")
		return &CreatePublication{changes}
	case "patch":
		return &UpdatePublication{"feed", changes}
	case "unpublish":
		return &DeletePublication{"feed"}
	case "slot":
		op := &CreateSlot{Publication: "feed", Name: s.args["slot"], Start: s.getPosition("from"), Party: s.args.getText("party"), PublicOnly: s.args.getText("public_only") != nil}
		if mode := s.args.getText("ack"); mode != nil {
			op.Explicit = new(*mode == "explicit")
		}
		return op
	case "mode":
		return &UpdateSlot{Ref: s.getSlotRef(), Explicit: s.args["ack"] == "explicit"}
	case "update":
		return &UpdateSlot{Ref: s.getSlotRef(), KeepMode: true, PublicOnly: s.args.getFlag("public_only"), Party: s.args.getText("party"), AllParties: s.args.getFlag("all_parties")}
	case "delete":
		return &DeleteSlot{s.getSlotRef()}
	case "upgrade":
		return &SetLevel{Level: MaxLevel}
	case "detach":
		return &Detach{Slot: s.getSlot().ID, Holder: s.getSlot().Holder, Delivered: s.getNumber("delivered"), RewindTo: s.getNumber("rewind")}
	case "ack":
		return &Ack{s.getSlotRef(), s.getPosition("to"), s.getNumber("generation")}
	case "seek":
		if s.args["to"] == "current" {
			return &Seek{Ref: s.getSlotRef(), ToCurrent: true}
		}
		return &Seek{Ref: s.getSlotRef(), To: s.getPosition("to")}
	case "attach":
		op := &Attach{Ref: s.getSlotRef(), Holder: Holder{Edge: s.seq + 1}, LastEventID: s.getNumber("last_event")}
		if s.args.getText("view") != nil {
			op.View = s.views[s.args["slot"]]
		}
		return op
	case "key", "session":
		op := &CreateKey{
			Session: verb == "session", Hash: HashToken(s.args["name"]), Name: s.args.getText("name"), Admin: s.args.getText("admin") != nil,
			Write: s.args.getList("write"), Read: s.args.getList("read"), Consume: s.args.getList("consume"), Party: s.args.getText("party"), AllParties: s.args.getText("all_parties") != nil,
			Watch: s.args.getList("watch"), Slots: s.args.getList("slots"), Erase: s.args.getList("erase"), Monitor: s.args.getText("monitor") != nil, AnyAudience: s.args.getText("any_audience") != nil,
		}
		if root := s.args.getText("root"); root != nil {
			op.RootHash = HashToken(*root)
		}
		if seconds := s.getNumber("ttl"); seconds != nil {
			op.TTLMs = int64(*seconds * 1000)
		}
		return op
	case "root":
		return &SetRoot{Hash: HashToken(s.args["root"])}
	case "revoke":
		return &DeleteKey{ID: s.keys[s.args["name"]], Cascade: s.args.getText("cascade") != nil}
	case "trim":
		op := &Trim{From: s.Trimmed, Last: map[string]RecordPosition{}, Forced: s.args.getText("forced") != nil}
		for _, r := range s.records {
			if r.Cursor() > s.Trimmed && r.Cursor() <= *s.getNumber("through") {
				op.Last[string(r.Draft().Agent())] = RecordPosition{r.Seq(), r.Cursor()}
			}
		}
		if read := s.getNumber("read"); read != nil {
			p := s.Publications.Get(s.getSlot().Publication)
			op.Read = map[ID]ReadCounts{p.ID: {p.Coverage.Digest, []ReadCount{{s.getSlot().ResumeCursor(), *read}}}}
		}
		return op
	}
	t.Fatalf("unknown step %q", verb)
	return nil
}

func (s *script) formatResult(value any) string {
	switch v := value.(type) {
	case *AppendResult:
		var parts []string
		for _, r := range v.Records {
			parts = append(parts, fmt.Sprintf("%s=%s/%d", s.formatCursor(r.Cursor()), r.Draft().Agent(), r.Seq()))
		}
		if v.Records == nil {
			parts = append(parts, "from "+s.formatCursor(v.First))
		}
		return strings.Join(parts, " ") + map[bool]string{true: " (repeat)"}[v.IsDuplicate]
	case PublicationStats:
		return fmt.Sprintf("events=%d last=%s", v.Events.Count, s.formatCursor(v.Events.Last))
	case *Slot:
		s.slots[v.Name] = v.ID
		return fmt.Sprintf("%s acked=%s cursor=%s generation=%d%s", map[bool]string{false: "auto", true: "explicit"}[v.Explicit], s.formatCursor(v.Acked), s.formatCursor(v.Cursor), v.Generation, s.formatFlags(v))
	case AttachResult:
		s.views[v.Slot.Name] = v.View
		return fmt.Sprintf("after %s generation=%d", s.formatCursor(v.After), v.Slot.Generation)
	case *Key:
		s.keys[v.Name] = v.ID
		return fmt.Sprintf("party=%q life=%ds", v.Party.Name, max(0, v.ExpiresMs-v.CreatedMs+500)/1000)
	}
	return "ok"
}
