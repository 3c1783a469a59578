package api

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
)

// parser turns the body of a write into a command, token by token, and copies each payload only into the command.
type parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	writeOptions
	batch state.Batch

	// These hold one record's parts.
	fields               record.Fields
	conditions           state.Conditions
	name, idempotencyKey []byte
}

// writeOptions are the parts of a write that are not in its body.
type writeOptions struct {
	key *state.Key
	// agent is empty for a batch. header is the Idempotency-Key, or empty.
	agent, header string
	// canMarkGenerated is set if the cluster's level allows Conditions.KeyIsGenerated.
	canMarkGenerated bool
	// rejections, unless nil, receives the error of each invalid record by its index. The batch has the others.
	rejections map[int]error
}

// The body is known to be UTF-8. What this still allows is a lone surrogate escape, which a payload may have.
var parseOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var parserPool = sync.Pool{New: func() any { return new(parser) }}

// parseWrite reads one record for an agent, or with no agent, a batch.
func parseWrite(body []byte, options writeOptions) (state.Batch, error) {
	key, agent, header := options.key, options.agent, options.header
	p := parserPool.Get().(*parser)
	defer func() {
		p.batch, p.writeOptions = state.Batch{}, writeOptions{}
		p.input = bytes.Buffer{}
		p.decoder.Reset(&p.input)
		parserPool.Put(p)
	}()
	p.input, p.writeOptions = *bytes.NewBuffer(body), options
	p.decoder.Reset(&p.input, parseOptions...)
	var (
		batchKey state.IdempotencyKey
		err      error
	)
	if agent == "" && header != "" {
		batchKey = state.NewIdempotencyKey(key.Party.Name, nil, header)
	}
	if p.batch = state.NewBatch(key.ID, batchKey, len(body)+len(agent)); agent == "" {
		if err = p.parseBatch(); err == nil && p.canMarkGenerated && strings.HasPrefix(header, state.GeneratedKeyPrefix) {
			p.batch.MarkKeyGenerated()
		}
	} else {
		err = p.parseRecord(agent, header)
	}
	if err == nil {
		if _, err = p.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return p.batch, nil
		} else if err == nil {
			err = problem.New(problem.BadJSON, "the body has data after its first JSON value: send several records to /v1/records")
		}
	}
	return state.Batch{}, toProblem(err)
}

func toProblem(err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	return problem.From(newSyntaxError("the body", err))
}

// readOpeningToken reads the start of an object or a list.
func (p *parser) readOpeningToken(kind jsontext.Kind, detail string) error {
	token, err := p.decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		return problem.New(problem.InvalidValue, "%s", detail)
	}
	return err
}

// readMemberName reads a member's name, or returns nil at the end of the object.
func (p *parser) readMemberName() ([]byte, error) {
	if p.decoder.PeekKind() == '}' {
		_, err := p.decoder.ReadToken()
		return nil, err
	}
	name, err := p.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(name, '\\') < 0 {
		return name[1 : len(name)-1], nil
	}
	p.name, _ = jsontext.AppendUnquote(p.name[:0], name) // a bad escape makes it unknown
	return p.name, nil
}

func (p *parser) parseBatch() error {
	if err := p.readOpeningToken('{', `the body must be an object: {"records":[...]}`); err != nil {
		return err
	}
	for {
		name, err := p.readMemberName()
		switch {
		case err != nil:
			return err
		case name == nil && p.countRecords() == 0:
			return problem.New(problem.InvalidValue, "records is missing or empty: give at least one")
		case name == nil:
			return nil
		case string(name) != "records":
			return problem.New(problem.UnknownField, "unknown field %.80q: a batch has only \"records\"", name)
		case p.countRecords() > 0:
			return newDuplicateFieldError("records")
		}
		if err := p.readOpeningToken('[', "records must be a list"); err != nil {
			return err
		}
		for p.decoder.PeekKind() != ']' {
			if p.countRecords() == record.MaxBatchRecords {
				return problem.New(problem.LimitExceeded, "the batch has over %d records, which is the limit: split it", record.MaxBatchRecords)
			}
			if err := p.parseBatchRecord(); err != nil {
				return toProblem(err).WithIndex(p.countRecords())
			}
		}
		if _, err := p.decoder.ReadToken(); err != nil {
			return err
		}
	}
}

func (p *parser) countRecords() int { return p.batch.Len + len(p.rejections) }

// parseBatchRecord skips the rest of an invalid record if the batch is not atomic. A syntax error always fails the batch.
func (p *parser) parseBatchRecord() error {
	const listDepth = 2
	rejection := p.parseRecord("", "")
	if _, isProblem := errors.AsType[*problem.Problem](rejection); !isProblem || p.rejections == nil {
		return rejection
	}
	for p.decoder.StackDepth() > listDepth {
		if _, err := p.decoder.ReadToken(); err != nil {
			return err
		}
	}
	p.rejections[p.countRecords()] = rejection
	return nil
}

func newDuplicateFieldError(field string) error {
	return problem.New(problem.BadJSON, "the field %q is given twice", field)
}

// The fields of a record, in the order of their bits in a set.
var recordFields = [...]string{"payload", "agent_id", "key", "type", "audience", "expect_seq", "idempotency_key", "headers"}

const payloadField, agentField = 0, 1

func (p *parser) parseRecord(agent, header string) error {
	if err := p.readOpeningToken('{', `a record must be an object: {"payload":...}`); err != nil {
		return err
	}
	f := &p.fields
	f.Agent, f.Key, f.Type, f.Audience, p.idempotencyKey, p.conditions = append(f.Agent[:0], agent...), f.Key[:0], f.Type[:0], f.Audience[:0], p.idempotencyKey[:0], state.Conditions{}
	f.Headers = f.Headers[:0]
	seenFields := 0
	for {
		name, err := p.readMemberName()
		if err != nil {
			return err
		} else if name == nil {
			break
		}
		field := 0
		for field < len(recordFields) && recordFields[field] != string(name) {
			field++
		}
		if field == len(recordFields) || field == agentField && agent != "" {
			return problem.New(problem.UnknownField,
				"unknown field %.80q: a record has payload, key, type, audience, headers, expect_seq, idempotency_key and, in a batch, agent_id", name)
		} else if seenFields>>field&1 != 0 {
			return newDuplicateFieldError(recordFields[field])
		}
		seenFields |= 1 << field
		if err := p.parseField(recordFields[field]); err != nil {
			return err
		}
	}
	switch {
	case seenFields>>payloadField&1 == 0:
		return newMissingFieldError("payload")
	case len(f.Agent) == 0:
		return newMissingFieldError("agent_id")
	case len(p.idempotencyKey) == 0:
		p.idempotencyKey = append(p.idempotencyKey, header...)
	case header != "" && header != string(p.idempotencyKey):
		return problem.New(problem.InvalidValue, "idempotency_key and the Idempotency-Key header differ: give one of them")
	}
	if err := record.CheckAgent(f.Agent); err != nil {
		return err
	}
	if err := p.key.CheckWrite(f.Agent); err != nil {
		return err
	}
	if len(p.idempotencyKey) > 0 {
		p.conditions.Key = state.NewIdempotencyKey(p.key.Party.Name, f.Agent, p.idempotencyKey)
		p.conditions.KeyIsGenerated = p.canMarkGenerated && bytes.HasPrefix(p.idempotencyKey, []byte(state.GeneratedKeyPrefix))
	}
	p.batch.Add(f, p.conditions)
	return nil
}

func (p *parser) parseField(name string) error {
	f := &p.fields
	if name == "audience" {
		return p.parseAudience()
	}
	value, err := p.decoder.ReadValue()
	switch {
	case err != nil:
	case name == "payload":
		err = p.parsePayload(value)
	case value.Kind() == 'n':
	case name == "agent_id":
		f.Agent, err = appendLabel(f.Agent, name, value)
	case name == "key":
		f.Key, err = appendLabel(f.Key, name, value)
	case name == "type":
		f.Type, err = appendLabel(f.Type, name, value)
	case name == "headers":
		f.Headers, err = appendHeaders(f.Headers, value)
	case name == "idempotency_key":
		p.idempotencyKey, err = appendLabel(p.idempotencyKey, name, value)
	default:
		if p.conditions.ExpectedSeq, err = strconv.ParseUint(string(value), 10, 64); err != nil {
			return problem.New(problem.InvalidValue, "expect_seq must be a whole number, 0 or more")
		}
		p.conditions.HasExpectedSeq = true
	}
	return err
}

func (p *parser) parsePayload(value jsontext.Value) error {
	// A payload that was rejected for its size must not keep its buffer in the pool.
	if cap(p.fields.Payload) > 2*record.MaxPayloadBytes {
		p.fields.Payload = nil
	}
	var depth int
	switch p.fields.Payload, depth = encode.AppendCompact(p.fields.Payload[:0], value); {
	case len(p.fields.Payload) > record.MaxPayloadBytes:
		return problem.New(problem.TooLarge, "the payload is %d bytes; the limit is 1 MiB (%d bytes)", len(p.fields.Payload), record.MaxPayloadBytes)
	case depth > record.MaxDepth:
		return newDepthError()
	}
	return nil
}

func newDepthError() error {
	return problem.New(problem.LimitExceeded, "the JSON is nested too deeply; the limit on depth is %d", record.MaxDepth)
}

func (p *parser) parseAudience() error {
	f := &p.fields
	err := p.readOpeningToken('[', "audience must be a list of parties: omit it for every reader")
	for err == nil && p.decoder.PeekKind() != ']' {
		var value jsontext.Value
		if value, err = p.decoder.ReadValue(); err == nil {
			p.name, err = appendLabel(p.name[:0], "a party in audience", value)
		}
		if f.Audience = append(f.Audience, string(p.name)); len(f.Audience) > record.MaxAudience {
			return problem.New(problem.LimitExceeded, "audience has over %d parties, which is the limit", record.MaxAudience)
		}
	}
	if err == nil {
		_, err = p.decoder.ReadToken()
	}
	if err == nil && len(f.Audience) == 0 {
		return problem.New(problem.InvalidValue, "audience is an empty list, which excludes every party: omit it for every reader")
	}
	return err
}

func appendLabel(dst []byte, field string, value jsontext.Value) ([]byte, error) {
	if value.Kind() != '"' {
		return dst, problem.New(problem.InvalidValue, "%s must be a string", field)
	}
	if len(value) > 6*record.MaxLabelBytes+2 {
		return dst, record.CheckLabel(field, []byte(value[2:]))
	}
	dst, err := jsontext.AppendUnquote(dst, value)
	if err != nil {
		return dst, problem.New(problem.InvalidValue, "%s has an escape that is not a Unicode character", field)
	}
	return dst, record.CheckLabel(field, dst)
}
