//go:build linux

package main

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/gjson"
)

// receipt identifies a record and its position in the log.
type receipt struct {
	cursor, seq uint64
	id          string
}

func parseReceipt(value gjson.Result) receipt {
	return receipt{value.Get("cursor").Uint(), value.Get("seq").Uint(), strings.Clone(value.Get("record_id").Str)}
}

// record is the comparable digest of a record that a node has returned.
type record struct {
	receipt
	agent, party, key, header string
	writeID                   int
	payloadChecksum           uint32
}

func parseRecord(value gjson.Result) record {
	payload := value.Get("payload")
	return record{
		receipt:         parseReceipt(value),
		agent:           strings.Clone(value.Get("agent_id").Str),
		key:             strings.Clone(value.Get("key").Str),
		header:          strings.Clone(value.Get("headers.write").Str),
		party:           strings.Clone(payload.Get("for").Str),
		writeID:         int(payload.Get("write").Int()),
		payloadChecksum: crc32.ChecksumIEEE([]byte(payload.Raw)),
	}
}

// sliceRange returns the records with after < cursor <= through. They must be sorted by cursor.
func sliceRange(records []record, after, through uint64) []record {
	findEnd := func(cursor uint64) int {
		return sort.Search(len(records), func(i int) bool { return records[i].cursor > cursor })
	}
	return records[findEnd(after):findEnd(max(after, through))]
}

func filterRecords(records []record, isIncluded func(record) bool) []record {
	return slices.DeleteFunc(slices.Clone(records), func(rec record) bool { return !isIncluded(rec) })
}

func filterByAgent(records []record, agentNames ...string) []record {
	return filterRecords(records, func(rec record) bool { return slices.Contains(agentNames, rec.agent) })
}

// diffRecords describes the first mismatch, or returns "".
func diffRecords(expected, actual []record) string {
	for i := range max(len(expected), len(actual)) {
		switch {
		case i == len(actual):
			return fmt.Sprintf("missing record %+v", expected[i])
		case i == len(expected):
			return fmt.Sprintf("unexpected record %+v", actual[i])
		case actual[i] != expected[i]:
			return fmt.Sprintf("record %+v, expected %+v", actual[i], expected[i])
		}
	}
	return ""
}

// diffPrefix is diffRecords, but allows actual to continue after expected.
func diffPrefix(expected, actual []record) string {
	return diffRecords(expected, actual[:min(len(actual), len(expected))])
}
