package plait

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"maps"
	"slices"
	"strconv"

	"github.com/plaitlog/plait/sdk/jsonscan"
)

const (
	batchOpen  = `{"records":[`
	batchClose = `]}`
)

// marshal is json.Marshal without the HTML escapes, which the log would keep.
func marshal(value any) ([]byte, error) {
	text, err := jsonv2.Marshal(value, json.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	if err != nil {
		return nil, &Error{Code: ErrInvalidValue, Detail: "the value cannot be encoded as JSON", Cause: err}
	}
	return text, nil
}

func encodePayload(payload any) ([]byte, error) {
	raw, ok := payload.(json.RawMessage)
	if !ok {
		return marshal(payload)
	}
	// Spliced into a request, it must not add fields or records of its own. The
	// server validates the remaining syntax.
	if len(raw) == 0 || jsonscan.FindValueEnd(raw) != len(raw) {
		return nil, &Error{Code: ErrBadJSON, Detail: "the payload is not one JSON value"}
	}
	return raw, nil
}

// appendBatchEntry adds a record to a batch's body, which it opens if empty.
func appendBatchEntry(dst []byte, e *Entry, payload []byte) []byte {
	if len(dst) == 0 {
		dst = append(dst, batchOpen...)
	} else {
		dst = append(dst, ',')
	}
	dst = appendString(append(dst, `{"agent_id":`...), e.Agent)
	return appendFields(append(dst, ','), e, payload)
}

// appendFields writes all of a record but its agent, and closes the object.
func appendFields(dst []byte, e *Entry, payload []byte) []byte {
	dst = append(append(dst, `"payload":`...), payload...)
	dst = appendOptional(dst, `,"key":`, e.Key)
	dst = appendOptional(dst, `,"type":`, e.Type)
	dst = appendOptional(dst, `,"idempotency_key":`, e.IdempotencyKey)
	if e.ExpectSeq != nil {
		dst = strconv.AppendUint(append(dst, `,"expect_seq":`...), *e.ExpectSeq, 10)
	}
	if len(e.Headers) > 0 {
		dst = append(dst, `,"headers":{`...)
		for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
			dst = append(appendString(append(appendString(dst, name), ':'), e.Headers[name]), ',')
		}
		dst[len(dst)-1] = '}'
	}
	if e.Audience != nil {
		dst = append(dst, `,"audience":[`...)
		for i, party := range e.Audience {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendString(dst, party)
		}
		dst = append(dst, ']')
	}
	return append(dst, '}')
}

func appendOptional(dst []byte, field, value string) []byte {
	if value == "" {
		return dst
	}
	return appendString(append(dst, field...), value)
}

// appendString leaves invalid UTF-8 for the server to reject. Replacing it, as
// jsontext.AppendQuote does, would merge distinct keys.
func appendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			dst = append(append(dst, s[start:i]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
			start = i + 1
		}
	}
	return append(append(dst, s[start:]...), '"')
}
