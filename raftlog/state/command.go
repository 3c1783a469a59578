package state

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/plaitlog/plait/raftlog/problem"
)

var le = binary.LittleEndian

// Command is one state change, as stored in the raft log.
//
//	kind u8 | origin u64 | seq u64 | floor u64 | observed head u64 | key id u64 | body
//
// Origin and seq identify it, so that it can be sent many times and is applied once.
type Command []byte

const commandHeaderBytes = 41

// Result is the outcome of a command, for the process that proposed it.
type Result struct {
	Seq   uint64
	Value any
	Err   error
}

// Kind is the type of a command. The numbers are stored, so none is ever reused.
type Kind byte

// The kinds of command. All after KindProgress but KindAppendEach have an Op as their body, in JSON.
const (
	KindBarrier Kind = iota
	KindAppend
	KindProgress
	KindCreatePublication
	KindUpdatePublication
	KindDeletePublication
	KindCreateSlot
	KindUpdateSlot
	KindDeleteSlot
	KindAck
	KindSeek
	KindAttach
	KindDetach
	KindCreateKey
	KindDeleteKey
	KindSetRoot
	KindTrim
	KindSetSegmentBytes
	KindRemoveMember
	KindSetLevel
	KindSetVoterLimits
	KindAppendEach
)

// Op is the body of a command. Its apply method authorizes the caller.
type Op interface {
	kind() Kind
	apply(s *State, caller *Key) (any, error)
}

var opConstructors = func() map[Kind]func() Op {
	byKind := map[Kind]func() Op{}
	for _, construct := range []func() Op{
		newOp[CreatePublication], newOp[UpdatePublication], newOp[DeletePublication],
		newOp[CreateSlot], newOp[UpdateSlot], newOp[DeleteSlot], newOp[Ack], newOp[Seek], newOp[Attach], newOp[Detach],
		newOp[CreateKey], newOp[DeleteKey], newOp[SetRoot], newOp[Trim], newOp[SetSegmentBytes], newOp[RemoveMember], newOp[SetLevel],
		newOp[SetVoterLimits],
	} {
		byKind[construct().kind()] = construct
	}
	return byKind
}()

func newOp[T any, P interface {
	*T
	Op
}]() Op {
	return P(new(T))
}

func newCommand(kind Kind, callerID ID, bodyBytes int) Command {
	c := make(Command, commandHeaderBytes, commandHeaderBytes+bodyBytes)
	c[0] = byte(kind)
	le.PutUint64(c[33:], uint64(callerID))
	return c
}

// NewBarrier returns a no-op command. A replica that has applied it has applied everything committed before it.
func NewBarrier() Command { return newCommand(KindBarrier, RootID, 0) }

// Encode returns the command that executes op with the rights of the key callerID.
func Encode(op Op, callerID ID) (Command, error) {
	body, err := json.Marshal(op)
	if err != nil {
		return nil, problem.New(problem.InvalidValue, "a name or value is not valid UTF-8")
	}
	return append(newCommand(op.kind(), callerID, len(body)), body...), nil
}

// Stamp sets the command's identity. Its origin awaits no seq below floor, and had applied the log up to observedHead. A
// command with seq 0 is not deduplicated.
func (c Command) Stamp(origin, seq, floor, observedHead uint64) {
	for i, v := range [...]uint64{origin, seq, floor, observedHead} {
		le.PutUint64(c[1+8*i:], v)
	}
}

// IsValid reports whether c is long enough to be a command.
func (c Command) IsValid() bool { return len(c) >= commandHeaderBytes }

// IsKnown reports whether this release implements the kind of c.
func (c Command) IsKnown() bool {
	return c.Kind() <= KindProgress || c.Kind() == KindAppendEach || opConstructors[c.Kind()] != nil
}

// Kind is the command's type.
func (c Command) Kind() Kind { return Kind(c[0]) }

// Origin is the random id of the process that proposed the command.
func (c Command) Origin() uint64 { return le.Uint64(c[1:]) }

// Seq is the command's sequence number at its origin.
func (c Command) Seq() uint64 { return le.Uint64(c[9:]) }

func (c Command) floor() uint64        { return le.Uint64(c[17:]) }
func (c Command) observedHead() uint64 { return le.Uint64(c[25:]) }
func (c Command) callerID() ID         { return ID(le.Uint64(c[33:])) }
func (c Command) body() []byte         { return c[commandHeaderBytes:] }

// ErrUndecodable means that this release does not fully understand a command. The caller must stop
// the node: skipping the command, or a part of it, would make this replica diverge from the others.
var ErrUndecodable = errors.New("the log has a command that this release cannot decode, so upgrade this node")

func (c Command) decodeOp() (Op, error) {
	construct := opConstructors[c.Kind()]
	if construct == nil {
		return nil, fmt.Errorf("%w: unknown kind %d", ErrUndecodable, c.Kind())
	}
	op := construct()
	if err := json.Unmarshal(c.body(), op, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("%w: kind %d: %w", ErrUndecodable, c.Kind(), err)
	}
	return op, nil
}
