package view

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math/big"
	"testing"

	"github.com/plaitlog/plait/raftlog/record"
)

func compileView(text string) (*View, error) {
	var spec Spec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return nil, err
	}
	s, err := spec.Compile()
	return &View{Coverage: AllAgents, Select: s}, err
}

func newDraft(payload string) record.Draft {
	return record.AppendDraft(nil, &record.Fields{Agent: []byte("a"), Key: []byte("k"), Payload: []byte(payload)})
}

func TestWhereComparesExactly(t *testing.T) {
	for _, c := range []struct {
		where, payload string
		expected       bool
	}{
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, false},
		{`{"n":19.99}`, `{"n":19.990}`, true},
		{`{"n":[1,1e1]}`, `{"n":10}`, true},
		{`{"n":10}`, `{"n":"10"}`, false},
		{`{"n":null}`, `{}`, false},
		{`{"n":null}`, `{"n":null}`, true},
		{`{"a.b":"é"}`, `{"a":{"b":"\u00e9"}}`, true},
		{`{"a*":1}`, `{"ab":1}`, false},
		{`{"a.#":1}`, `{"a":[7]}`, false},
		{`{"@this":1}`, `1`, false},
		{`{"a":1}`, `"{\"a\":1}"`, false},
		{`{"0":1}`, `"[1]"`, false},
	} {
		v, err := compileView(`{"where":` + c.where + `}`)
		if err != nil || v.Contains(newDraft(c.payload)) != c.expected {
			t.Errorf("%s on %s: expected %t; error %v", c.where, c.payload, c.expected, err)
		}
	}
}

// Clients store fingerprints, and workers partition keys, across releases.
func TestFingerprintsAndPartitionsAreStable(t *testing.T) {
	a, _ := compileView(`{"types":["x","y"],"where":{"n":[10,"a"]},"partition":{"index":3,"of":4}}`)
	b, _ := compileView(`{"partition":{"of":4,"index":3},"where":{"n":["a",1e1]},"types":["y","x","x"]}`)
	if actual := a.Fingerprint(1); actual != b.Fingerprint(1) || actual == a.Fingerprint(2) || actual != "fbf42eef4ba597fc1940bd96" {
		t.Errorf("fingerprint=%s, expected the pinned value for both selections and another for log 2", actual)
	}
	if v, _ := compileView(`{"partition":{"index":859,"of":1000}}`); !v.Contains(newDraft("0")) {
		t.Error("a key has moved to another partition")
	}
}

func TestPartitionRequiresIndex(t *testing.T) {
	if _, err := compileView(`{"partition":{"of":4}}`); err == nil {
		t.Error("a partition without an index was accepted")
	}
}

func FuzzSelection(f *testing.F) {
	f.Add(`{"keys":["k"],"where":{"a.b":[1.50,"x",null]},"partition":{"index":0,"of":1}}`, `{"a":{"b":1.5}}`)
	f.Fuzz(func(t *testing.T, text, payload string) {
		v, err := compileView(text)
		if err != nil || !jsontext.Value(payload).IsValid() {
			return
		}
		// A slot's selection is stored as JSON, and must mean the same when it is read back.
		var spec Spec
		_ = json.Unmarshal([]byte(text), &spec)
		stored, _ := json.Marshal(spec)
		reloaded, err := compileView(string(stored))
		if err != nil || reloaded.Fingerprint(1) != v.Fingerprint(1) || reloaded.Contains(newDraft(payload)) != v.Contains(newDraft(payload)) {
			t.Fatalf("%s was stored as %s: %v", text, stored, err)
		}
	})
}

func FuzzNumbers(f *testing.F) {
	for _, pair := range [][2]string{{"10", "1.0e1"}, {"-0", "0.000"}, {"0.05", "5E-2"}, {"100.10", "1001e-1"}, {"1", "-1"}} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		parseExact := func(text string) *big.Rat {
			if v := jsontext.Value(text); len(text) > 12 || !v.IsValid() || v.Kind() != '0' {
				return nil
			}
			r, _ := new(big.Rat).SetString(text)
			return r
		}
		if x, y := parseExact(a), parseExact(b); x != nil && y != nil && (x.Cmp(y) == 0) != (string(appendCanonicalNumber(nil, a)) == string(appendCanonicalNumber(nil, b))) {
			t.Fatalf("%s and %s are encoded as %s and %s", a, b, appendCanonicalNumber(nil, a), appendCanonicalNumber(nil, b))
		}
	})
}
