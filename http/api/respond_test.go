package api

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/plaitlog/plait/http/sse"
)

// throttledReader reads 320 kB/s on average until its deadline, and then at full speed.
type throttledReader struct {
	io.Reader
	nextRead, deadline time.Time
}

func (r *throttledReader) Read(p []byte) (int, error) {
	if r.nextRead.After(r.deadline) {
		return r.Reader.Read(p)
	}
	time.Sleep(time.Until(r.nextRead))
	n, err := r.Reader.Read(p)
	r.nextRead = r.nextRead.Add(time.Duration(n) * time.Second / 320_000)
	return n, err
}

func TestALargeResponseTimesOutOnlyWithoutProgress(t *testing.T) {
	original := sendTimeout
	t.Cleanup(func() { sendTimeout = original })
	// A throttledReader frees less of the send buffer in this time than wakes a blocked write.
	sendTimeout = 3 * time.Second
	body := bytes.Repeat([]byte("x"), 16<<20)
	for _, useHTTP2 := range []bool{false, true} {
		t.Run(fmt.Sprint("http2=", useHTTP2), func(t *testing.T) {
			t.Parallel()
			handlerDone := make(chan string, 2)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				writeResponse(w, http.StatusOK, jsonType, body)
				handlerDone <- r.URL.Path
			}))
			server.Listener, server.EnableHTTP2 = sse.Listen(server.Listener, 10), useHTTP2
			server.StartTLS()
			defer server.Close()
			getBody := func(path string) io.ReadCloser {
				response, err := server.Client().Get(server.URL + path)
				if err != nil {
					t.Fatal(err)
				}
				return response.Body
			}
			stalled, slow := getBody("/stalled"), getBody("/slow")
			defer stalled.Close()
			defer slow.Close()
			if count, err := io.Copy(io.Discard, &throttledReader{slow, time.Now(), time.Now().Add(2 * sendTimeout)}); err != nil {
				t.Errorf("the slow client got %d of %d bytes: %v", count, len(body), err)
			}
			<-handlerDone
			<-handlerDone
			if count, err := io.Copy(io.Discard, stalled); err == nil {
				t.Errorf("the stalled client got all %d bytes, expected a timeout", count)
			}
		})
	}
}
