package bare

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	listenEnvVar = "PLAIT_BENCH_BARE_LISTEN"
	chunkBytes   = 256 << 10

	// A frame has the same length as Plait's, so that the kernel copies the same number of bytes.
	framePrefix = "event: record.written\nid: 1754480042000000\n" +
		`data: {"publication_id":"pub_0123456789abcdef","slot_id":"slot_0123456789abcdef","agent_id":"agent-0",` +
		`"record_id":"018f3c2a-0000-7000-8000-000000000000",` +
		`"content_hash":"3a7bd3f13a7bd3f13a7bd3f13a7bd3f13a7bd3f13a7bd3f13a7bd3f13a7bd3f1",` +
		`"flags":0,"seq":10000,"cursor":1754480042000000,"event_type":"record.written","payload":`
	frameSuffix = "}\n\n"
)

// ServeIfRequested runs the server and never returns, if this process was started as the bare
// server. Call it first in main.
func ServeIfRequested() {
	addr := os.Getenv(listenEnvVar)
	if addr == "" {
		return
	}
	log := &frameLog{chunks: [][]byte{nil}, appended: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /records", log.handleWrite)
	mux.HandleFunc("POST /end", log.handleEnd)
	mux.HandleFunc("GET /stream/{from}", log.handleStream)
	server := http.Server{Addr: addr, Handler: mux, ReadHeaderTimeout: time.Minute}
	fmt.Fprintln(os.Stderr, server.ListenAndServe())
	os.Exit(1)
}

// frameLog stores pre-encoded frames in memory. Only its last chunk grows.
type frameLog struct {
	mu       sync.Mutex
	chunks   [][]byte
	appended chan struct{} // closed and replaced by each write
}

// handleWrite appends a frame for each line of the request body.
func (l *frameLog) handleWrite(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, max(r.ContentLength, 0))
	if _, err := io.ReadFull(r.Body, body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(body) {
		last := len(l.chunks) - 1
		if size := len(framePrefix) + len(line) + len(frameSuffix); len(l.chunks[last])+size > cap(l.chunks[last]) {
			l.chunks = append(l.chunks, make([]byte, 0, max(chunkBytes, size)))
			last++
		}
		l.chunks[last] = append(append(append(l.chunks[last], framePrefix...), line[:len(line)-1]...), frameSuffix...)
	}
	close(l.appended)
	l.appended = make(chan struct{})
}

// handleEnd starts a new chunk and responds with its index, which is a start position for
// handleStream.
func (l *frameLog) handleEnd(w http.ResponseWriter, _ *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.chunks[len(l.chunks)-1]) > 0 {
		l.chunks = append(l.chunks, nil)
	}
	_, _ = io.WriteString(w, strconv.Itoa(len(l.chunks)-1))
}

func (l *frameLog) handleStream(w http.ResponseWriter, r *http.Request) {
	chunk, _ := strconv.Atoi(r.PathValue("from"))
	w.Header().Set("Content-Type", "text/event-stream")
	controller := http.NewResponseController(w)
	for sent := 0; ; {
		l.mu.Lock()
		chunks, appended := l.chunks, l.appended
		pending := chunks[chunk][sent:]
		l.mu.Unlock()
		if _, err := w.Write(pending); err != nil {
			return
		}
		if sent += len(pending); chunk < len(chunks)-1 {
			chunk, sent = chunk+1, 0
			continue
		}
		if controller.Flush() != nil {
			return
		}
		select {
		case <-appended:
		case <-r.Context().Done():
			return
		}
	}
}
