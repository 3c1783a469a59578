package plait

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/sdk/eventstream"
)

// followStreams returns the seqs handled when successive connections return these bodies.
func followStreams(t testing.TB, bodies ...io.Reader) (seqs []uint64, end error) {
	client := mockServer(func(*http.Request) (int, io.Reader) {
		if len(bodies) == 0 {
			return http.StatusNotFound, strings.NewReader(notFoundBody)
		}
		body := bodies[0]
		bodies = bodies[1:]
		return http.StatusOK, body
	}).newClient(t)
	var last uint64
	for record, err := range client.Follow(t.Context(), strandSource) {
		if err != nil {
			return seqs, err
		}
		if record.Cursor <= last {
			t.Errorf("cursor %d came after %d", record.Cursor, last)
		}
		seqs, last = append(seqs, record.Seq), record.Cursor
	}
	return seqs, nil
}

func TestStreamTruncatedAtAnyByteLosesAndRepeatsNothing(t *testing.T) {
	stream := formatReadyEvent(0) + formatRecordEvents(1, 2) + heartbeatEvent + ": comment\n\nevent: novel\ndata: 1\n\n" + formatRecordEvents(3, 3) + deletedEvent
	synctest.Test(t, func(t *testing.T) {
		for byteCount := range len(stream) {
			seqs, err := followStreams(t, strings.NewReader(stream[:byteCount]), iotest.OneByteReader(strings.NewReader(stream)))
			if !slices.Equal(seqs, []uint64{1, 2, 3}) || !errors.Is(err, ErrNotFound) {
				t.Fatalf("truncated after %d bytes: seqs %v, error %v", byteCount, seqs, err)
			}
		}
	})
}

func TestIdleStreamFailsOverAfterTwoHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		client := mockServer(func(r *http.Request) (int, io.Reader) {
			if r.URL.Host == "first" {
				return http.StatusOK, io.MultiReader(strings.NewReader(formatReadyEvent(0)+formatRecordEvents(1, 2)), stalledReader{r})
			}
			if elapsed, from := time.Since(start), r.URL.Query().Get("after_hlc"); elapsed.Truncate(time.Second) != 61*time.Second || from != fmt.Sprint(firstCursor+2) {
				t.Errorf("it resumed from %s after %s", from, elapsed)
			}
			return http.StatusNotFound, strings.NewReader(notFoundBody)
		}).newClient(t, "http://first", "http://second")
		err := client.Subscribe(t.Context(), strandSource, func(context.Context, Record) error { return nil }, nil).Wait()
		if !errors.Is(err, ErrNotFound) {
			t.Fatal(err)
		}
	})
}

func TestStalledHandlerAppliesBackpressure(t *testing.T) {
	for name, test := range map[string]struct{ payloadBytes, records, maxReadBytes int }{
		"by count": {10, 50_000, 2 << 20},
		"by size":  {1 << 20, 40, 24 << 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			stream := bytes.NewBufferString(formatReadyEvent(0))
			for n := 1; n <= test.records; n++ {
				stream.WriteString(formatRecordsEvent(n, n, `"`+strings.Repeat("x", test.payloadBytes)+`"`))
			}
			size := stream.Len()
			client := mockServer(func(*http.Request) (int, io.Reader) { return http.StatusOK, stream }).newClient(t)
			s := client.Subscribe(t.Context(), strandSource, func(ctx context.Context, _ Record) error {
				<-ctx.Done()
				return ctx.Err()
			}, nil)
			synctest.Wait()
			if read := size - stream.Len(); read > test.maxReadBytes {
				t.Errorf("%s: it read %d bytes", name, read)
			}
			if err := s.Close(); err != nil || s.Cursor() != firstCursor {
				t.Errorf("%s: closed at %d with %v", name, s.Cursor(), err)
			}
		})
	}
}

func TestOversizedEventIsRejected(t *testing.T) {
	_, err := followStreams(t, strings.NewReader(formatReadyEvent(0)+"data: "+strings.Repeat("x", eventstream.MaxEventBytes)))
	if !errors.Is(err, ErrBadResponse) {
		t.Fatal(err)
	}
}

func TestCorruptEventFailsInsteadOfSkippingARecord(t *testing.T) {
	second := formatRecordEvents(2, 2)
	for name, corrupt := range map[string]string{
		"unknown field":      strings.Replace(second, "data:", "dat:", 1),
		"no data line":       second[:strings.Index(second, "data:")] + "\n",
		"no event line":      second[strings.Index(second, "id:"):],
		"no blank line":      strings.TrimSuffix(second, "\n"),
		"line break in data": strings.Replace(second, `"seq"`, "\n\"seq\"", 1),
	} {
		seqs, err := followStreams(t, strings.NewReader(formatReadyEvent(0)+formatRecordEvents(1, 1)+corrupt+formatRecordEvents(3, 3)+deletedEvent))
		if !slices.Equal(seqs, []uint64{1}) || !errors.Is(err, ErrBadResponse) {
			t.Errorf("%s: seqs %v, error %v", name, seqs, err)
		}
	}
}

// encodeChunk returns a decoder for a body of one HTTP chunk and no last chunk,
// of which only byteCount bytes arrive, through wrap.
func encodeChunk(text string, byteCount int, wrap func(io.Reader) io.Reader) io.Reader {
	chunk := fmt.Sprintf("%x\r\n%s\r\n", len(text), text)
	return httputil.NewChunkedReader(wrap(strings.NewReader(chunk[:min(byteCount, len(chunk))])))
}

func TestChunkedStreamWithoutLastChunkReconnects(t *testing.T) {
	text := formatReadyEvent(0) + formatRecordEvents(1, 3)
	synctest.Test(t, func(t *testing.T) {
		for byteCount := range len(text) + 10 {
			seqs, err := followStreams(t, encodeChunk(text, byteCount, iotest.HalfReader), strings.NewReader(text+deletedEvent))
			if !slices.Equal(seqs, []uint64{1, 2, 3}) || !errors.Is(err, ErrNotFound) {
				t.Fatalf("truncated after %d bytes: seqs %v, error %v", byteCount, seqs, err)
			}
		}
	})
}

// throttledReader delivers 5,000 bytes a second until its context ends.
type throttledReader struct {
	ctx    context.Context
	source io.Reader
}

func (r throttledReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p[:min(len(p), 500)])
	if !sleep(r.ctx, time.Duration(n)*200*time.Microsecond) {
		return 0, context.Cause(r.ctx)
	}
	return n, err
}

func TestLargeChunkOnASlowLinkDoesNotTimeOut(t *testing.T) {
	text := formatReadyEvent(0) + formatRecordsEvent(1, 1, `"`+strings.Repeat("x", 1<<20)+`"`) + deletedEvent
	synctest.Test(t, func(t *testing.T) {
		requestCount := 0
		client := mockServer(func(r *http.Request) (int, io.Reader) {
			if requestCount++; requestCount > 1 {
				return http.StatusNotFound, strings.NewReader(notFoundBody)
			}
			return http.StatusOK, encodeChunk(text, 2*len(text), func(source io.Reader) io.Reader { return throttledReader{r.Context(), source} })
		}).newClient(t)
		s := client.Subscribe(t.Context(), strandSource, func(context.Context, Record) error { return nil }, nil)
		if err := s.Wait(); s.Cursor() != firstCursor+1 || requestCount != 1 {
			t.Fatalf("cursor %d after %d requests: %v", s.Cursor(), requestCount, err)
		}
	})
}

func TestStopAtHeadPassesNeitherTheHeadNorTheStream(t *testing.T) {
	checkpointEvent := fmt.Sprintf("event: checkpoint\ndata: {\"cursor\":%d,\"caught_up\":true}\n\n", firstCursor+2)
	for stream, expectedCount := range map[string]int{formatRecordEvents(1, 9): 5, formatRecordEvents(1, 2) + checkpointEvent: 2} {
		client := mockServer(func(r *http.Request) (int, io.Reader) {
			if strings.HasSuffix(r.URL.Path, "/records") {
				return http.StatusOK, strings.NewReader(fmt.Sprintf(`{"records":[],"cursor":%d}`, firstCursor+5))
			}
			return http.StatusOK, strings.NewReader(formatReadyEvent(0) + stream + deletedEvent)
		}).newClient(t)
		recordCount := 0
		s := client.Subscribe(t.Context(), strandSource, func(context.Context, Record) error { recordCount++; return nil }, &SubscribeOptions{StopAtHead: true})
		if err := s.Wait(); err != nil || recordCount != expectedCount || s.Cursor() != uint64(firstCursor+expectedCount) {
			t.Errorf("%d records through cursor %d, expected %d: %v", recordCount, s.Cursor(), expectedCount, err)
		}
	}
}

// FuzzStream checks that whatever a server sends, cursors increase, the
// subscription ends with a typed error, and fragmentation does not change the result.
func FuzzStream(f *testing.F) {
	f.Add(formatReadyEvent(0)+formatRecordEvents(1, 3)+heartbeatEvent+deletedEvent, uint8(1))
	f.Add(formatReadyEvent(1)+formatRecordEvents(1, 3)+formatRecordEvents(2, 4), uint8(200))
	f.Add(formatRecordEvents(1, 1)+formatReadyEvent(0)+formatRecordEvents(1, 2), uint8(7))
	f.Add(formatReadyEvent(0)+"event: checkpoint\ndata: {\"cursor\":1800000000000002,\"caught_up\":true}\n\n"+formatRecordEvents(1, 3), uint8(7))
	f.Add("event: ready\n\ndata: 1\n\n", uint8(0))
	f.Add("event: records\ndata: \n\nevent: closed\ndata: {\"reason\":\"seeked\"}\n\n", uint8(3))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		synctest.Test(t, func(t *testing.T) {
			expected, expectedErr := followStreams(t, strings.NewReader(stream))
			got, err := followStreams(t, fragmentingReader{strings.NewReader(stream), int(size) + 1})
			if _, typed := errors.AsType[*Error](err); !typed || err.Error() != expectedErr.Error() || !slices.Equal(got, expected) {
				t.Fatalf("fragmented: %v, %v; unfragmented: %v, %v", got, err, expected, expectedErr)
			}
		})
	})
}
