package plait

import (
	"bytes"

	"github.com/plaitlog/plait/sdk/jsonscan"
)

// scanFields reads the fields that an object begins with, as far as they are in
// the server's order with no white space and no escapes. It returns the remainder.
func scanFields(data []byte, r *Record) (rest []byte) {
	s := fieldScanner{data: data}
	if !s.skipLiteral(`{`) {
		return nil
	}
	if s.skipLiteral(`"audience":[`) {
		for more := true; more && s.skipLiteral(`"`); more = s.skipLiteral(`,`) {
			r.Audience = append(r.Audience, string(s.readString()))
		}
		s.skipLiteral(`],`)
	}
	var agent, id, hash, key, recordType, deletes []byte
	if s.skipLiteral(`"agent_id":"`) {
		agent = s.readString()
	}
	if s.skipLiteral(`,"record_id":"`) {
		id = s.readString()
	}
	if s.skipLiteral(`,"content_hash":"`) {
		hash = s.readString()
	}
	if s.skipLiteral(`,"flags":`) {
		r.Flags = s.readNumber()
	}
	if s.skipLiteral(`,"seq":`) {
		r.Seq = s.readNumber()
	}
	if s.skipLiteral(`,"cursor":`) {
		r.Cursor = s.readNumber()
	}
	s.skipLiteral(`,"event_type":"record.written"`)
	if s.skipLiteral(`,"key":"`) {
		key = s.readString()
	}
	if s.skipLiteral(`,"type":"`) {
		recordType = s.readString()
	}
	if s.skipLiteral(`,"deletes":"`) {
		deletes = s.readString()
	}
	if s.skipLiteral(`,"timestamp_ms":`) {
		s.readNumber()
	}
	if r.Cursor == 0 || bytes.IndexByte(data[:s.offset], '\\') >= 0 {
		return nil
	}

	r.setStrings(agent, id, hash, key, recordType, deletes)
	return data[s.offset:]
}

// setStrings gives the strings one allocation, which holds nothing else.
func (r *Record) setStrings(agent, id, hash, key, recordType, deletes []byte) {
	var buffer [256]byte
	all := string(append(append(append(append(append(append(buffer[:0], agent...), id...), hash...), key...), recordType...), deletes...))
	r.AgentID, all = all[:len(agent)], all[len(agent):]
	r.RecordID, all = all[:len(id)], all[len(id):]
	r.ContentHash, all = all[:len(hash)], all[len(hash):]
	r.Key, all = all[:len(key)], all[len(key):]
	r.Type, r.Deletes = all[:len(recordType)], all[len(recordType):]
}

// fieldScanner moves to the end of its data when a value is malformed, so that
// nothing after it matches.
type fieldScanner struct {
	data   []byte
	offset int
}

func (s *fieldScanner) skipLiteral(literal string) bool {
	found := hasPrefix(s.data[s.offset:], literal)
	if found {
		s.offset += len(literal)
	}
	return found
}

// readString reads a string from after its opening quote.
func (s *fieldScanner) readString() []byte {
	rest := s.data[s.offset:]
	end := bytes.IndexByte(rest, '"')
	if end < 0 {
		s.offset = len(s.data)
		return nil
	}
	s.offset += end + 1
	return rest[:end]
}

func (s *fieldScanner) readNumber() uint64 {
	value, digits := jsonscan.ParseLeadingUint(s.data[s.offset:])
	if s.offset += digits; digits == 0 {
		s.offset = len(s.data)
	}
	return value
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}
