package client

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

// positionFlag is a start position, or an age.
type positionFlag plait.Position

func (p *positionFlag) UnmarshalText(text []byte) error {
	*p = positionFlag(text)
	if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		return validateCursor(n)
	} else if *p == positionFlag(plait.Earliest) || *p == positionFlag(plait.Latest) {
		return nil
	}
	if age, err := time.ParseDuration(string(text)); err == nil && age >= 0 {
		*p = positionFlag(plait.Since(time.Now().Add(-age)))
	} else if _, err := time.Parse(time.RFC3339, string(text)); err != nil {
		return fmt.Errorf("%q is not earliest, latest, a cursor, a time such as 2026-08-06T12:00:00Z, or an age such as 15m", text)
	}
	return nil
}

// validateCursor rejects a seq or Unix seconds, which the server would parse as a
// time in the 1970s.
func validateCursor(n uint64) error {
	if 0 < n && n < 1e11 {
		return fmt.Errorf(`%d is too small for a cursor or for Unix milliseconds; use a record's "cursor", not its "seq"`, n)
	}
	return nil
}

type selectionFlag struct{ value *plait.Selection }

func (s *selectionFlag) UnmarshalText(text []byte) error { return json.Unmarshal(text, &s.value) }
