package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http/httputil"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestChunkedBodyDecodesAcrossArbitraryReadBoundaries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var encoded bytes.Buffer
		writer := httputil.NewChunkedWriter(&encoded)
		chunks := rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 1, 300)).Draw(t, "chunks")
		for _, chunk := range chunks {
			_, _ = writer.Write(chunk)
		}
		expectedErr := io.ErrUnexpectedEOF
		if rapid.Bool().Draw(t, "complete") {
			_, expectedErr = writer.Close(), nil
		}
		var reads []io.Reader
		for part := range slices.Chunk(encoded.Bytes(), rapid.IntRange(1, 600).Draw(t, "read size")) {
			reads = append(reads, bytes.NewReader(part))
		}
		actual, err := io.ReadAll(&chunkedBody{source: io.MultiReader(reads...)})
		if expected := slices.Concat(chunks...); !bytes.Equal(actual, expected) || !errors.Is(err, expectedErr) {
			t.Fatalf("got %q and error %v, expected %q and error %v", actual, err, expected, expectedErr)
		}
	})
}
