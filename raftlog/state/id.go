package state

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// ID identifies a publication, slot or key. Ids increase in order of creation and are never reused.
type ID uint64

// Prefix is the resource type in the text form of an id.
type Prefix string

// The prefixes of ids as text.
const (
	PublicationPrefix Prefix = "pub_"
	SlotPrefix        Prefix = "slot_"
	KeyPrefix         Prefix = "key_"
)

func (m *Metadata) newID() ID { return ID(m.Head<<11 | m.ID>>53) }

// Format returns the text form of id.
func (p Prefix) Format(id ID) string {
	return string(p) + hex.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(id)))
}

// Parse is the inverse of Format.
func (p Prefix) Parse(text string) (ID, bool) {
	digits, ok := strings.CutPrefix(text, string(p))
	if !ok || len(digits) != 16 {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 16, 64)
	return ID(n), err == nil
}

// checkName rejects a name that would be invalid or ambiguous as a URL path segment.
func checkName(name string) error {
	for _, p := range []Prefix{PublicationPrefix, SlotPrefix, KeyPrefix} {
		if _, ok := p.Parse(name); ok {
			return problem.New(problem.InvalidValue, "the name %q has the form of an id: pick another", name)
		}
	}
	if name == "." || name == ".." {
		return problem.New(problem.InvalidValue, "the name %q cannot stand in a URL: pick another", name)
	}
	return record.CheckLabel("name", name)
}

func newNameTakenError(resource, name, id string) error {
	p := problem.New(problem.NameTaken, "a %s named %q exists already, as %s: use it, or pick another name", resource, name, id)
	p.ID = id
	return p
}
