package encode

// isSpecial is true for the bytes that AppendCompact must inspect.
var isSpecial = func() (table [256]bool) {
	for _, c := range []byte("\"\\ \t\r\n{}[]\xc2\xe2") {
		table[c] = true
	}
	return table
}()

// AppendCompact appends valid JSON to dst on one line, and returns its nesting depth. It removes
// the white space between tokens and escapes U+0085, U+2028 and U+2029, which some
// clients treat as line terminators. Digits, escapes and the order of members are preserved.
//
// It makes one pass over value, where jsontext would need three.
func AppendCompact(dst, value []byte) (_ []byte, depth int) {
	level, copyStart, inString := 0, 0, false
	for i := 0; i < len(value); i++ {
		c := value[i]
		if !isSpecial[c] {
			continue
		}
		switch {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case c == 0xc2 && value[i+1] == 0x85:
			dst, copyStart = append(append(dst, value[copyStart:i]...), `\u0085`...), i+2
		case c == 0xe2 && value[i+1] == 0x80 && value[i+2]&^1 == 0xa8:
			dst, copyStart = append(append(append(dst, value[copyStart:i]...), `\u202`...), '8'+value[i+2]&1), i+3
		case inString:
		case c == '{' || c == '[':
			level++
			depth = max(depth, level)
		case c == '}' || c == ']':
			level--
		default:
			dst, copyStart = append(dst, value[copyStart:i]...), i+1
		}
	}
	return append(dst, value[copyStart:]...), depth
}
