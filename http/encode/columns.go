package encode

import "github.com/plaitlog/plait/raftlog/record"

// AppendColumns appends some of a chunk's records as one object, which has an array for each field.
// An optional column is omitted if it would have only nulls.
func AppendColumns(dst []byte, c *record.Chunk, indexes []int32, withAudience bool) []byte {
	var hasKey, hasType, hasExtra bool
	previous := c.At(int(indexes[0])).Cursor()
	dst = append(AppendUint(append(dst, `{"first_cursor":`...), previous), `,"cursor_delta":[`...)
	for _, i := range indexes {
		r := c.At(int(i))
		d := r.Draft()
		dst, previous = append(AppendUint(dst, r.Cursor()-previous), ','), r.Cursor()
		hasKey, hasType, hasExtra = hasKey || len(d.Key()) > 0, hasType || len(d.Type()) > 0, hasExtra || hasExtraFields(d, withAudience)
	}
	dst = beginColumn(dst, "seq")
	for _, i := range indexes {
		dst = append(AppendUint(dst, c.At(int(i)).Seq()), ',')
	}
	dst = beginColumn(dst, "agent_id")
	for _, i := range indexes {
		dst = append(append(append(dst, '"'), c.At(int(i)).Draft().Agent()...), '"', ',')
	}
	dst = beginColumn(dst, "record_id")
	for _, i := range indexes {
		dst = append(c.At(int(i)).ID().AppendText(append(dst, '"')), '"', ',')
	}
	dst = beginColumn(dst, "content_hash")
	for _, i := range indexes {
		dst = append(c.At(int(i)).AppendHash(append(dst, '"')), '"', ',')
	}
	if hasKey {
		dst = appendLabelColumn(beginColumn(dst, "key"), c, indexes, record.Draft.Key)
	}
	if hasType {
		dst = appendLabelColumn(beginColumn(dst, "type"), c, indexes, record.Draft.Type)
	}
	if hasExtra {
		dst = beginColumn(dst, "extra")
		for _, i := range indexes {
			dst = append(appendExtraFields(dst, c.At(int(i)).Draft(), withAudience), ',')
		}
	}
	dst = beginColumn(dst, "payload_bytes")
	for _, i := range indexes {
		dst = append(AppendUint(dst, uint64(len(getPayload(c.At(int(i)).Draft())))), ',')
	}
	dst = beginColumn(dst, "payload")
	for _, i := range indexes {
		dst = append(append(dst, getPayload(c.At(int(i)).Draft())...), ',')
	}
	return append(dst[:len(dst)-1], ']', '}')
}

// beginColumn replaces the comma after the previous column's last value.
func beginColumn(dst []byte, name string) []byte {
	return append(append(append(dst[:len(dst)-1], `],"`...), name...), `":[`...)
}

func appendLabelColumn(dst []byte, c *record.Chunk, indexes []int32, getLabel func(record.Draft) []byte) []byte {
	for _, i := range indexes {
		if label := getLabel(c.At(int(i)).Draft()); len(label) > 0 {
			dst = append(appendQuoted(dst, label), ',')
		} else {
			dst = append(dst, "null,"...)
		}
	}
	return dst
}

func hasExtraFields(d record.Draft, withAudience bool) bool {
	return d.IsTombstone() || d.Headers() != nil || withAudience && !d.IsPublic()
}

// appendExtraFields appends the fields that few records have as an object, or null.
func appendExtraFields(dst []byte, d record.Draft, withAudience bool) []byte {
	if !hasExtraFields(d, withAudience) {
		return append(dst, "null"...)
	}
	if dst = append(dst, '{'); withAudience {
		dst = AppendAudience(dst, d)
	}
	dst = append(append(dst, `"flags":`...), '0'+d.Flags())
	return append(appendRareFields(dst, d), '}')
}
