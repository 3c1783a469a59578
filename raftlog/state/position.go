package state

import (
	"math"
	"strconv"
	"time"

	"github.com/plaitlog/plait/raftlog/problem"
)

const (
	// minCursor separates times in milliseconds, which are below it, from cursors.
	minCursor = 100_000_000_000_000
	// StartCursor is the position before every record: 2020-01-01 in microseconds. Unlike 0, it is no alias of "earliest".
	StartCursor = 1_577_836_800_000_000
	// endCursor is 2100-01-01 in microseconds.
	endCursor = 4_102_444_800_000_000
	// maxTimeAhead is how far in the future an ACK or a seek may be.
	maxTimeAhead = uint64(time.Hour / time.Microsecond)
)

// NormalizeCursor returns a position that a client can resume from, for a cursor that may be 0.
func NormalizeCursor(cursor uint64) uint64 { return max(cursor, StartCursor) }

// Position is an unresolved start position. The zero value is the oldest retained record.
type Position struct {
	// At is a cursor or, with Time set, a time in microseconds that is clamped to the head.
	At   uint64 `json:"at,omitzero"`
	Time bool   `json:"time,omitzero"`
}

// Latest is the head.
var Latest = Position{At: math.MaxUint64, Time: true}

// ParsePosition parses a start position. field names it in an error.
func ParsePosition(field, text string) (Position, error) {
	switch text {
	case "earliest":
		return Position{}, nil
	case "latest":
		return Latest, nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return ParseNumberPosition(field, n)
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		// The zero time of most languages means "from the beginning".
		if t.UnixMicro() < minCursor {
			return Position{}, nil
		}
		return Position{At: NormalizeCursor(uint64(t.UnixMicro())), Time: true}, nil
	}
	return Position{}, problem.New(problem.InvalidValue,
		"%s is %.80q: give a cursor, Unix milliseconds, an RFC 3339 time, \"earliest\" or \"latest\"", field, text)
}

// ParseNumberPosition reads n as a cursor, or if it is too small for one, as Unix milliseconds. It rejects the
// numbers that are something else: a seq, Unix seconds, or a cursor without its last one or two digits.
func ParseNumberPosition(field string, n uint64) (Position, error) {
	switch {
	case n == 0:
		return Position{}, nil
	case n >= StartCursor:
		return Position{At: n}, nil
	case n >= minCursor || n < StartCursor/1000:
		return Position{}, problem.New(problem.InvalidValue,
			"%s is %d, which as a time lies before 2020: give a complete cursor or Unix milliseconds, not a seq or Unix seconds", field, n)
	case n >= StartCursor/100 && n < endCursor/100:
		return Position{}, problem.New(problem.InvalidValue, "%s is %d, which is a cursor without its last two digits: give all 16", field, n)
	}
	return Position{At: n * 1000, Time: true}, nil
}

// ParseEventID reads the id of an event, which is always a cursor.
func ParseEventID(field, text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n != 0 && n < StartCursor {
		return 0, problem.New(problem.InvalidValue, "%s is %.40q: it must be the id of an event, which is a cursor of 16 digits", field, text)
	}
	return NormalizeCursor(n), nil
}

// CheckNotFuture rejects a time that is over an hour after now, in microseconds.
func (p Position) CheckNotFuture(field string, now uint64) error {
	if p.Time && p != Latest && p.At > now+maxTimeAhead {
		return problem.New(problem.InvalidValue, "%s is the time %s, which is over an hour ahead: give a cursor, or a time that has passed",
			field, time.UnixMicro(int64(p.At)).UTC().Format(time.RFC3339))
	}
	return nil
}

// Resolve converts a position to a cursor.
func (m *Metadata) Resolve(p Position) (uint64, error) {
	switch {
	case p == Position{} && m.IsLevel2():
		return NormalizeCursor(m.Trimmed), nil
	case p == Position{}:
		return m.Trimmed, nil
	case !p.Time:
		return p.At, m.CheckCursor(p.At)
	}
	cursor := min(p.At, m.Head)
	if discarded, ok := m.findDiscardedRange(cursor); ok {
		return discarded.From, nil
	}
	return cursor, nil
}

// ResolveBefore converts a position to an exclusive upper bound on cursors. That of the head is one more than the head.
func (m *Metadata) ResolveBefore(p Position) (uint64, error) {
	end := NormalizeCursor(m.Head) + 1
	if p.Time || p.At == end || p.At == 0 {
		return NormalizeCursor(min(p.At, end)), nil
	}
	return p.At, m.CheckCursor(p.At)
}

func (m *Metadata) findDiscardedRange(cursor uint64) (CursorRange, bool) {
	for _, discarded := range m.Discarded {
		if discarded.From < cursor && cursor <= discarded.Through {
			return discarded, true
		}
	}
	return CursorRange{}, false
}

// CheckCursor rejects a cursor that is past the head, or that a restore has discarded.
func (m *Metadata) CheckCursor(cursor uint64) error {
	if cursor > m.Head {
		return problem.New(problem.CursorAhead, "the cursor %d is past the head of the log, which is %d: send one that this cluster gave out", cursor, m.Head)
	}
	if _, ok := m.findDiscardedRange(cursor); ok {
		return problem.New(problem.ViewChanged, "the cursor %d is in a range that a restore discarded: rebuild from an earlier position", cursor)
	}
	return nil
}
