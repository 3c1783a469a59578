package sse

import (
	"encoding/binary"
	"encoding/hex"
)

const (
	// chunkHeaderBytes is reserved at the start of every buffer, for 8 hexadecimal digits and a CRLF.
	// The fixed width keeps events at the same offsets for every stream that reuses the buffer.
	chunkHeaderBytes = 10
	lastChunk        = "0\r\n\r\n"
)

// encodeChunk turns data, which begins with chunkHeaderBytes reserved bytes, into one HTTP/1.1 chunk.
func encodeChunk(data []byte) []byte {
	var size [4]byte
	binary.BigEndian.PutUint32(size[:], uint32(len(data)-chunkHeaderBytes))
	copy(data[hex.Encode(data, size[:]):], "\r\n")
	return append(data, "\r\n"...)
}
