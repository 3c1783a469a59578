package view

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// condition matches a payload that has one of a set of values at a path.
type condition struct {
	name, path string
	steps      []pathStep
	// escapePrefix begins every JSON escape that can encode a character of the path.
	escapePrefix string
	// literals contains true, false, null, and numbers in the form of appendCanonicalNumber.
	strings, literals stringSet
}

// pathStep is a member name or an array index.
type pathStep struct {
	name string
	// query is name escaped for gjson, and quoteTerminated is name followed by a quote.
	query, quoteTerminated string
}

func newCondition(name string, raw []byte) (condition, error) {
	c := condition{name: name, strings: stringSet{}, literals: stringSet{}}
	if err := record.CheckLabel("a path in select.where", name); err != nil {
		return c, err
	}
	field := "select.where." + name
	if len(raw) > maxValuesBytes {
		return c, problem.New(problem.LimitExceeded, "%s has %d bytes of values; the limit is %d", field, len(raw), maxValuesBytes)
	}
	steps := strings.Split(name, ".")
	for i, step := range steps {
		if step == "" {
			return c, problem.New(problem.InvalidValue, "%s has an empty step: write a path as customer.tier", field)
		}
		// A step is a plain name, never a query in gjson's language.
		steps[i] = gjson.Escape(step)
		c.steps = append(c.steps, pathStep{name: step, query: steps[i], quoteTerminated: step + `"`})
	}
	if c.path, c.escapePrefix = strings.Join(steps, "."), `\u`; strings.ContainsAny(name, "\"\\/\b\f\n\r\t") {
		c.escapePrefix = `\`
	}

	// The values point into raw, which a slot keeps anyway.
	values := []gjson.Result{gjson.Parse(unsafe.String(unsafe.SliceData(raw), len(raw)))}
	if values[0].IsArray() {
		values = values[0].Array()
	}
	for _, v := range values {
		switch v.Type {
		case gjson.JSON:
			return c, problem.New(problem.InvalidValue, "%s must be a string, number, boolean or null, or a list of those", field)
		case gjson.String:
			c.strings[v.Str] = true
		case gjson.Number:
			c.literals[string(appendCanonicalNumber(nil, v.Raw))] = true
		default:
			c.literals[v.Raw] = true
		}
	}
	return c, checkValueCount(field, len(values))
}

func (c *condition) matches(payload []byte) bool {
	// gjson would search for the first bracket, even within a string.
	if len(payload) == 0 || payload[0] != '{' && payload[0] != '[' {
		return false
	}
	// Nothing of the result outlives this call, so it may point into the payload.
	switch v := c.findValue(unsafe.String(unsafe.SliceData(payload), len(payload))); v.Type {
	case gjson.String:
		return c.strings[v.Str]
	case gjson.Number:
		var buf [48]byte
		return c.literals[string(appendCanonicalNumber(buf[:0], v.Raw))]
	case gjson.JSON:
		return false
	default:
		return c.literals[v.Raw]
	}
}

// findValue returns the value at the path. Of duplicate members it returns the last, as JavaScript and Python do.
func (c *condition) findValue(payload string) gjson.Result {
	if first := gjson.Get(payload, c.path); !first.Exists() || !c.mayContainStep(payload[first.Index+len(first.Raw):]) {
		return first
	}
	value := gjson.Result{Type: gjson.JSON, Raw: payload}
	for _, step := range c.steps {
		parent := value
		switch value = (gjson.Result{}); {
		case parent.IsArray():
			value = parent.Get(step.query)
		case parent.IsObject():
			parent.ForEach(func(name, member gjson.Result) bool {
				if name.Str == step.name {
					value = member
				}
				return true
			})
		}
	}
	return value
}

// mayContainStep is false if text has no name of the path, literally or through an escape. That is faster than parsing it.
func (c *condition) mayContainStep(text string) bool {
	for _, step := range c.steps {
		if strings.Contains(text, step.quoteTerminated) {
			return true
		}
	}
	return strings.Contains(text, c.escapePrefix)
}

// appendCanonicalNumber encodes a JSON number as its significant digits and an exponent, so that 10, 10.0 and 1e1 are
// equal and no precision is lost.
func appendCanonicalNumber(dst []byte, number string) []byte {
	mantissa, exponent := number, int64(0)
	if e := max(strings.IndexByte(number, 'e'), strings.IndexByte(number, 'E')); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(number[e+1:], 10, 48); err != nil {
			return append(dst, number...)
		}
		mantissa = number[:e]
	}
	mantissa, isNegative := strings.CutPrefix(mantissa, "-")
	integer, fraction, _ := strings.Cut(mantissa, ".")
	fraction = strings.TrimRight(fraction, "0")
	exponent -= int64(len(fraction))
	switch {
	case integer == "0" && fraction == "":
		return append(dst, '0')
	case integer == "0":
		integer, fraction = "", strings.TrimLeft(fraction, "0")
	case fraction == "":
		digits := strings.TrimRight(integer, "0")
		integer, exponent = digits, exponent+int64(len(integer)-len(digits))
	}
	if isNegative {
		dst = append(dst, '-')
	}
	return strconv.AppendInt(append(append(append(dst, integer...), fraction...), 'e'), exponent, 10)
}
