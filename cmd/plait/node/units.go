package node

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// byteSize is a number of bytes, with or without a unit.
type byteSize int64

var byteSizePattern = regexp.MustCompile(`^(?i)([0-9]+(?:\.[0-9]+)?) ?(?:([kmgt])(i?))?b?$`)

func (s *byteSize) UnmarshalText(text []byte) error {
	m := byteSizePattern.FindStringSubmatch(string(text))
	if m == nil {
		return fmt.Errorf("%q is not a size: give bytes, or a number with a unit such as MB or GiB", text)
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	if base := 1000.0; m[2] != "" {
		if m[3] != "" {
			base = 1024
		}
		n *= math.Pow(base, float64(strings.Index("kmgt", strings.ToLower(m[2]))+1))
	}
	*s = byteSize(min(n, 1<<62))
	return nil
}

// retentionAge is a duration that may also be in days.
type retentionAge time.Duration

func (a *retentionAge) UnmarshalText(text []byte) error {
	number, inDays := strings.CutSuffix(string(text), "d")
	if inDays {
		number += "h"
	}
	d, err := time.ParseDuration(number)
	if err != nil || d < 0 || d > math.MaxInt64/24 && inDays {
		return fmt.Errorf("%q is not an age: give a number with its unit, such as 90m, 12h or 30d", text)
	}
	if *a = retentionAge(d); inDays {
		*a *= 24
	}
	return nil
}
