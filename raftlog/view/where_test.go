package view

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWhereUsesLastDuplicateMember(t *testing.T) {
	for _, test := range []struct {
		path, payload string
		expected      bool
	}{
		{"a", `{"a":0,"a":1}`, true},
		{"a", `{"a":1,"a":0}`, false},
		{"a", `{"a":1,"\u0061":0}`, false},
		{"a/b", `{"a/b":0,"a\/b":1}`, true},
		{"a.b", `{"a":{"b":1},"a":{}}`, false},
		{"a.b", `{"a":{"b":1},"a":"{\"b\":1}"}`, false},
		{"a.b", `{"a":0,"a":{"b":0,"b":1}}`, true},
		{"a.1.b", `{"a":[{"b":0},{"b":0,"b":1}]}`, true},
		{"a", `{"a":1,"b":{"a":0}}`, true},
	} {
		c, err := newCondition(test.path, []byte("1"))
		if actual := c.matches([]byte(test.payload)); err != nil || actual != test.expected {
			t.Errorf("%s = 1 on %s: got %t and error %v, expected %t", test.path, test.payload, actual, err, test.expected)
		}
	}
}

func drawJSON(t *rapid.T, depth int) string {
	if depth == 0 || rapid.IntRange(0, 3).Draw(t, "scalar") == 3 {
		return rapid.SampledFrom([]string{"1", "0", `"a"`, "null"}).Draw(t, "value")
	}
	isArray := rapid.IntRange(0, 3).Draw(t, "array") == 3
	items := make([]string, rapid.IntRange(0, 4).Draw(t, "length"))
	for i := range items {
		if items[i] = drawJSON(t, depth-1); !isArray {
			items[i] = rapid.SampledFrom([]string{`"a":`, `"b":`, `"0":`, `"ba":`, `"\u0061":`}).Draw(t, "name") + items[i]
		}
	}
	if isArray {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

func TestWhereAgreesWithDecodingThePayloadIntoMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		payload := []byte(drawJSON(t, 3))
		var decoded any
		if err := json.Unmarshal(payload, &decoded); err != nil {
			t.Fatal(err)
		}
		var checkPaths func(prefix string, parent any, depth int)
		checkPaths = func(prefix string, parent any, depth int) {
			for _, step := range []string{"a", "b", "0"} {
				object, _ := parent.(map[string]any)
				value := object[step]
				if array, _ := parent.([]any); step == "0" && len(array) > 0 {
					value = array[0]
				}
				c, err := newCondition(prefix+step, []byte("1"))
				if actual := c.matches(payload); err != nil || actual != (value == 1.0) {
					t.Fatalf("%s = 1 on %s: got %t and error %v, but the value is %v", c.name, payload, actual, err, value)
				}
				if depth > 1 {
					checkPaths(prefix+step+".", value, depth-1)
				}
			}
		}
		checkPaths("", decoded, 3)
	})
}

func BenchmarkWhere(b *testing.B) {
	var members []string
	for i := range 20 {
		members = append(members, fmt.Sprintf(`"field_%02d":"some text of a value"`, i))
	}
	for _, index := range []int{0, 10, 19} {
		for name, note := range map[string]string{"plain": "note", "escaped": `n\u00f6te`} {
			c, _ := newCondition(fmt.Sprintf("field_%02d", index), []byte("1"))
			payload := []byte("{" + strings.Join(members, ",") + `,"note":"` + note + `"}`)
			b.Run(name+"/member_"+strconv.Itoa(index), func(b *testing.B) {
				for b.Loop() {
					c.matches(payload)
				}
			})
		}
	}
}
