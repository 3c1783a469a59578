package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// appendHeaders validates a record's headers, and appends their stored form unless there are none.
func appendHeaders(dst []byte, value jsontext.Value) ([]byte, error) {
	newSizeError := func() error {
		return problem.New(problem.LimitExceeded, "the names and values of headers exceed %d bytes, which is the limit", record.MaxHeadersBytes)
	}
	if len(value) > 16*record.MaxHeadersBytes {
		return dst, newSizeError()
	}
	var members map[string]*string
	headers, size, isValid := map[string]string{}, 0, json.Unmarshal(value, &members) == nil
	for name, text := range members {
		if isValid = isValid && name != "" && text != nil; isValid {
			headers[name], size = *text, size+len(name)+len(*text)
		}
	}
	switch {
	case !isValid:
		return dst, problem.New(problem.InvalidValue, "headers must be an object of strings, with names that are unique and not empty")
	case size > record.MaxHeadersBytes:
		return dst, newSizeError()
	case size == 0:
		return dst, nil
	}
	return encode.AppendHeaders(dst, headers), nil
}
