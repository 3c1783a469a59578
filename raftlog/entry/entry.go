// Package entry is the format of a raft log entry. An entry is s2-compressed, or at level 1 may be empty:
//
//	leader's time in microseconds u64 | per command: size u32 | command
package entry

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
)

// ID identifies an entry.
type ID struct{ Index, Term uint64 }

// MaxCommandBytes exceeds the size of any command that the request limits allow.
const MaxCommandBytes = 64 << 20

const (
	// targetBytes is the uncompressed size at which a new entry begins.
	targetBytes    = 32 << 10
	maxReusedBytes = 2 << 20
	timeBytes      = 8
)

var le = binary.LittleEndian

// Codec encodes and decodes entries. It reuses its buffers, so it is not safe for concurrent use.
type Codec struct{ plain, compressed []byte }

// EncodeGroup returns the entries of one group commit.
func (c *Codec) EncodeGroup(now uint64, commands []state.Command) (entries [][]byte) {
	for len(commands) > 0 {
		var data []byte
		data, commands = c.encodeEntry(now, commands)
		entries = append(entries, data)
	}
	return entries
}

func (c *Codec) encodeEntry(now uint64, commands []state.Command) (data []byte, remaining []state.Command) {
	plain := le.AppendUint64(c.plain[:0], now)
	for len(commands) > 0 && (len(plain) == timeBytes || len(plain)+len(commands[0]) <= targetBytes) {
		plain, commands = append(le.AppendUint32(plain, uint32(len(commands[0]))), commands[0]...), commands[1:]
	}
	compressed := s2.Encode(c.compressed[:cap(c.compressed)], plain) //nolint:staticcheck // S2 is the stored format
	c.plain, c.compressed = dropIfLarge(plain), dropIfLarge(compressed)
	return bytes.Clone(compressed), commands
}

func dropIfLarge(buffer []byte) []byte {
	if cap(buffer) > maxReusedBytes {
		return nil
	}
	return buffer
}

// Decode calls visit with each command, which is valid until the next call of the codec. It returns the uncompressed size.
func (c *Codec) Decode(data []byte, visit func(command state.Command, now uint64)) (plainBytes int, err error) {
	if len(data) == 0 {
		return 0, nil
	}
	if n, err := s2.DecodedLen(data); err != nil || n < timeBytes || n > 2*MaxCommandBytes {
		return 0, newMalformedError("its uncompressed length is invalid")
	}
	plain, err := s2.Decode(c.plain[:cap(c.plain)], data)
	if err != nil {
		return 0, newMalformedError(err.Error())
	}
	c.plain = dropIfLarge(plain)
	for rest := plain[timeBytes:]; len(rest) > 0; {
		if len(rest) < 4 || uint64(le.Uint32(rest)) > uint64(len(rest)-4) {
			return 0, newMalformedError("a command extends past its end")
		}
		command := state.Command(rest[4 : 4+le.Uint32(rest)])
		if !command.IsValid() {
			return 0, newMalformedError("a command is shorter than its header")
		}
		visit(command, le.Uint64(plain))
		rest = rest[4+len(command):]
	}
	return len(plain), nil
}

func newMalformedError(cause string) error {
	return fmt.Errorf("%w: malformed raft entry: %s", record.ErrCorrupt, cause)
}
