package plait

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/plaitlog/plait/sdk/jsonscan"
)

// Records and receipts have a specialized decoder, because encoding/json would cost ten
// times what the server spends on sending them. Fields that the fast path does
// not expect go to encoding/json, so it may reject valid input.

// decodeRecord reads a record whose last field is the payload, and copies what
// it keeps. The payload itself is not parsed.
func decodeRecord(data []byte, r *Record) error {
	rest, err := decodeUpToPayload(data, r)
	if err != nil {
		return err
	}
	payload, complete := bytes.CutSuffix(rest, []byte("}"))
	if !complete {
		return newBadResponseError(errors.New("a record is truncated"))
	}
	r.Payload = cloneBytes(payload)
	return nil
}

// cloneBytes is faster than bytes.Clone, which goes through append.
func cloneBytes(data []byte) []byte {
	copied := make([]byte, len(data))
	copy(copied, data)
	return copied
}

// decodeUpToPayload decodes the record at the start of data up to its payload,
// and returns data from the payload on.
func decodeUpToPayload(data []byte, r *Record) ([]byte, error) {
	const field = `,"payload":`
	*r = Record{}
	if rest := scanFields(data, r); hasPrefix(rest, field) {
		return rest[len(field):], nil
	}
	// Quotes inside strings are escaped, so the first match is the field.
	index := bytes.Index(data, []byte(field))
	if index < 0 {
		return nil, newBadResponseError(errors.New("a record has no payload"))
	}
	var decoded Record
	if err := json.Unmarshal(append(data[:index:index], '}'), &decoded); err != nil {
		return nil, newBadResponseError(err)
	}
	*r = decoded
	return data[index+len(field):], nil
}

// decodePage reads a page whose first field is the records, and copies what it keeps.
func decodePage(data []byte) (page Page, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(batchOpen))
	for ok && len(rest) > 0 && rest[0] != ']' {
		var r Record
		before := len(rest)
		if rest, err = decodeUpToPayload(rest, &r); err != nil {
			return Page{}, err
		}
		end := jsonscan.FindValueEnd(rest)
		if ok = end > 0 && hasPrefix(rest[end:], "}"); ok {
			r.Payload, rest = cloneBytes(rest[:end]), bytes.TrimPrefix(rest[end+1:], []byte(","))
			if page.Records == nil {
				// The first record's size estimates the record count.
				page.Records = make([]Record, 0, min(len(data)/(before-len(rest))+1, 10_000))
			}
			page.Records = append(page.Records, r)
		}
	}
	if rest, more := bytes.CutPrefix(rest, []byte("],")); ok && more {
		if err = json.Unmarshal(append([]byte("{"), rest...), &page); err == nil {
			return page, nil
		}
	}
	return Page{}, newBadResponseError(err)
}

// recordResult is an element of a batch's response. Only a batch that is not atomic has errors.
type recordResult struct {
	Receipt
	Error *Error `json:"error"`
}

// decodeResults reads the first n elements of a batch's response.
func decodeResults(data []byte, n int) ([]recordResult, error) {
	results := make([]recordResult, 0, n)
	rest, ok := bytes.CutPrefix(data, []byte(batchOpen))
	for ok && len(results) < n {
		var r Record
		rest, ok = bytes.CutPrefix(scanFields(bytes.TrimPrefix(rest, []byte(",")), &r), []byte("}"))
		results = append(results, recordResult{Receipt: r.Receipt})
	}
	if ok {
		return results, nil
	}
	var decoded struct{ Records []recordResult }
	if err := json.Unmarshal(data, &decoded); err != nil || len(decoded.Records) < n {
		return nil, newBadResponseError(err)
	}
	return decoded.Records[:n], nil
}

// decodeReceipts is decodeResults for an atomic batch.
func decodeReceipts(data []byte, n int) ([]Receipt, error) {
	results, err := decodeResults(data, n)
	if err != nil {
		return nil, err
	}
	receipts := make([]Receipt, n)
	for i := range results {
		receipts[i] = results[i].Receipt
	}
	return receipts, nil
}
