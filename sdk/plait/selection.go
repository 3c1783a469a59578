package plait

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
)

// Selection narrows a feed. All the parts that are set must match.
type Selection struct {
	Types []string `json:"types,omitzero"`
	Keys  []string `json:"keys,omitzero"`
	// Where compares payload paths with one value, or with any of a slice.
	Where     map[string]any `json:"where,omitzero"`
	Partition *Partition     `json:"partition,omitzero"`
}

// Partition is one of several disjoint subsets of a feed, split by record key.
type Partition struct {
	Index int `json:"index"`
	Of    int `json:"of"`
}

// UnmarshalJSON keeps the digits of numbers, and rejects unknown fields: a
// misspelt part must not select everything.
func (s *Selection) UnmarshalJSON(data []byte) error {
	type plain Selection
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	return decoder.Decode((*plain)(s))
}

// equal compares canonical forms, since the server may store another encoding.
func (s *Selection) equal(other *Selection) bool {
	return reflect.DeepEqual(s.canonicalize(), other.canonicalize())
}

func (s *Selection) canonicalize() map[string][]string {
	var plain Selection
	if text, err := marshal(s); err != nil || json.Unmarshal(text, &plain) != nil {
		return nil
	}
	sets := map[string][]string{"types": plain.Types, "keys": plain.Keys}
	if plain.Partition != nil {
		sets["partition"] = []string{fmt.Sprint(*plain.Partition)}
	}
	for path, value := range plain.Where {
		values, ok := value.([]any)
		if !ok {
			values = []any{value}
		}
		for _, v := range values {
			text := fmt.Sprintf("%#v", v)
			if number, ok := v.(json.Number); ok {
				if exact, ok := new(big.Rat).SetString(string(number)); ok {
					text = exact.String()
				}
			}
			sets["where."+path] = append(sets["where."+path], text)
		}
	}
	for name, set := range sets {
		sets[name] = slices.Compact(slices.Sorted(slices.Values(set)))
	}
	return sets
}
