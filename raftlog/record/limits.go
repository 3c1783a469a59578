package record

import (
	"strings"

	"github.com/plaitlog/plait/raftlog/problem"
)

// The limits on what a writer may send.
const (
	MaxPayloadBytes = 1 << 20
	MaxBatchRecords = 10_000
	MaxDepth        = 128
	MaxLabelBytes   = 256
	MaxAudience     = 256
	MaxHeadersBytes = 4 << 10
	maxAgentBytes   = 128
)

// CheckAgent rejects an invalid agent name.
func CheckAgent[T string | []byte](name T) error {
	ok := len(name) > 0 && len(name) <= maxAgentBytes
	for i := 0; ok && i < len(name); i++ {
		c := name[i]
		ok = 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || i > 0 && (c == '.' || c == '_' || c == ':' || c == '-')
	}
	if !ok {
		return problem.New(problem.InvalidValue,
			"%.140q is not an agent name: use 1 to %d letters, digits and . _ : -, starting with a letter or digit", string(name), maxAgentBytes)
	}
	return nil
}

// CheckAgentGlob rejects text that is not an agent name with any number of *.
func CheckAgentGlob(glob string) error {
	if CheckAgent(strings.ReplaceAll(glob, "*", "x")) != nil {
		return problem.New(problem.InvalidValue,
			"%.140q is not an agent name or glob: use 1 to %d letters, digits and . _ : -, with * for any run of characters", glob, maxAgentBytes)
	}
	return nil
}

// CheckLabel rejects a key, type, name or party that is empty or too long.
func CheckLabel[T string | []byte](field string, value T) error {
	switch {
	case len(value) == 0:
		return problem.New(problem.InvalidValue, "%s must not be empty", field)
	case len(value) > MaxLabelBytes:
		return problem.New(problem.LimitExceeded, "%s is %d bytes long; the limit is %d bytes", field, len(value), MaxLabelBytes)
	}
	return nil
}
