package plait

import (
	"encoding/json"
	"strconv"
	"time"
)

// FlagTombstone marks a record that deletes an earlier one.
const FlagTombstone = 2

// Entry is a record to be written.
type Entry struct {
	// Agent names the strand. The first write creates it.
	Agent string
	// Payload is encoded as by json.Marshal. A json.RawMessage is sent unchanged,
	// which is faster.
	Payload any
	// Key is the entity that the record is about.
	Key string
	// Type is a label to select on.
	Type string
	// Audience lists the parties that may see the record. Nil means every
	// reader; an empty list is rejected.
	Audience []string
	// Headers holds metadata such as "traceparent": up to 4 KiB of names and values.
	Headers map[string]string
	// ExpectSeq makes the write conditional on the strand's last seq.
	ExpectSeq *uint64
	// IdempotencyKey makes the write safe to repeat from another process.
	// Retries within one call are safe without it.
	IdempotencyKey string
}

// Receipt identifies a record and its position in the log.
type Receipt struct {
	AgentID     string `json:"agent_id"`
	RecordID    string `json:"record_id"`
	ContentHash string `json:"content_hash"`
	Flags       uint64 `json:"flags"`
	Seq         uint64 `json:"seq"`
	Cursor      uint64 `json:"cursor"`
}

// Time is when the record was committed, by the cluster's clock.
func (r Receipt) Time() time.Time { return time.UnixMicro(int64(r.Cursor)) }

// Record is a record as read. It shares no memory with others, and may be kept.
type Record struct {
	Receipt
	Key     string            `json:"key,omitzero"`
	Type    string            `json:"type,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	// Deletes and DeletesCursor are the id and the cursor of a tombstone's target.
	Deletes       string `json:"deletes,omitzero"`
	DeletesCursor uint64 `json:"deletes_cursor,omitzero"`
	// Audience is shown only to callers that see all parties.
	Audience []string        `json:"audience,omitzero"`
	Payload  json.RawMessage `json:"payload"`
}

// IsTombstone reports whether the record deletes another, whose ContentHash,
// Key and Type it carries.
func (r Record) IsTombstone() bool { return r.Flags&FlagTombstone != 0 }

// Position is where reading starts: Earliest, Latest, After or Since. The
// zero value is Earliest.
type Position string

// The two ends of the log.
const (
	Earliest Position = "earliest"
	Latest   Position = "latest"
)

// After is the position just after a cursor. After(0) is Earliest.
func After(cursor uint64) Position { return Position(strconv.FormatUint(cursor, 10)) }

// Since is the position at a time, or the head if that is in the future.
func Since(t time.Time) Position { return Position(t.UTC().Format(time.RFC3339Nano)) }

// MarshalJSON writes a cursor as a number, and the rest as strings.
func (p Position) MarshalJSON() ([]byte, error) {
	if p == "" {
		p = Earliest
	}
	if n, err := strconv.ParseUint(string(p), 10, 64); err == nil {
		return json.Marshal(n)
	}
	return json.Marshal(string(p))
}

// parseCursor returns the position as a cursor, or 0 if only the server can resolve it.
func (p Position) parseCursor() uint64 {
	const minCursor = 1e14 // Smaller numbers are times in milliseconds.
	if n, err := strconv.ParseUint(string(p), 10, 64); err == nil && n >= minCursor {
		return n
	}
	return 0
}
