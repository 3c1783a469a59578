package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog/problem"
)

// sendTimeout is how long a large response may make no progress. Tests shorten it.
var sendTimeout = time.Minute

// maxWriteBytes is the most that is written under one deadline. On HTTP/2 a completed write is the only sign of progress.
const maxWriteBytes = 256 << 10

var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	noStore     = []string{"no-store"}

	rejectionCounter = promauto.NewCounterVec(prometheus.CounterOpts{Name: "plait_refusals_total", Help: "Requests rejected, by error code."}, []string{"code"})
)

// maxPooledBytes keeps a small response that a client does not read from holding a very large buffer.
const maxPooledBytes = 512 << 10

// bufferPool holds request and response bodies.
var bufferPool = sync.Pool{New: func() any { return new([]byte) }}

func acquireBuffer() *[]byte {
	b := bufferPool.Get().(*[]byte)
	*b = (*b)[:0]
	return b
}

func releaseBuffer(b *[]byte) {
	if cap(*b) <= maxPooledBytes {
		bufferPool.Put(b)
	}
}

func writeResponse(w http.ResponseWriter, status int, contentType []string, body []byte) {
	h := w.Header()
	// net/http sets the length of a short body itself.
	if h["Content-Type"] = contentType; len(body) > 2000 {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
		w.WriteHeader(status)
		writeLargeBody(w, body)
		return
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has disconnected
}

// writeLargeBody writes all or part of a body, and times out on a client that has stopped reading.
func writeLargeBody(w http.ResponseWriter, body []byte) {
	for part := range slices.Chunk(body, maxWriteBytes) {
		if _, err := (deadlineWriter{w}).Write(part); err != nil {
			return
		}
	}
}

// deadlineWriter times out on a client that has stopped reading.
type deadlineWriter struct{ w http.ResponseWriter }

func (d deadlineWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(sendTimeout))
	return d.w.Write(p)
}

// respondRaw responds with bytes that are JSON already. A cache must not store the response to a GET.
func (c *request) respondRaw(status int, body []byte) error {
	if c.r.Method == http.MethodGet {
		c.w.Header()["Cache-Control"] = noStore
	}
	if len(body) > quota.SmallBytes && c.key != nil {
		// The response to a change must be sent. See endpoint.admitRequest for what bounds those.
		if c.r.Method != http.MethodGet {
			c.quotas.AddBytes(c.key, len(body))
		} else if err := c.quotas.AcquireBytes(c.key, len(body)); err != nil {
			return err
		}
		defer c.quotas.AddBytes(c.key, -len(body))
	}
	writeResponse(c.w, status, jsonType, body)
	return nil
}

func marshalJSON(value any) ([]byte, error) {
	body, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true), json.Deterministic(true))
	return append(body, '\n'), err
}

func (c *request) respond(status int, value any) error {
	body, err := marshalJSON(value)
	if err != nil {
		return err
	}
	return c.respondRaw(status, body)
}

func writeMethodNotAllowed(w http.ResponseWriter, r *http.Request, allowed ...string) {
	list := strings.Join(allowed, ", ")
	w.Header().Set("Allow", list)
	writeProblem(w, problem.New(problem.MethodNotAllowed, "this route takes %s, not %.20q", list, r.Method))
}

// problemBody is the JSON of an error.
type problemBody struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	problem.Problem
	Retryable bool `json:"retryable"`
}

// newProblemBody also counts the rejection.
func newProblemBody(err error) problemBody {
	p := problem.From(err)
	entry := p.CatalogEntry()
	rejectionCounter.WithLabelValues(string(p.Code)).Inc()
	body := problemBody{"about:blank", http.StatusText(entry.Status), entry.Status, *p, entry.Retryable}
	if entry.Status == http.StatusInternalServerError {
		slog.Error("a request failed", "error", err)
		body.Detail = "the server failed; its log has the cause"
	}
	return body
}

func writeProblem(w http.ResponseWriter, err error) {
	p, h := newProblemBody(err), w.Header()
	switch p.Status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusInsufficientStorage:
		h.Set("Retry-After", "1")
	}
	// A detail quotes what the client sent.
	h.Set("X-Content-Type-Options", "nosniff")
	h["Cache-Control"] = noStore
	body, _ := marshalJSON(p)
	writeResponse(w, p.Status, problemType, body)
}

// nilIfZero encodes a zero value as null.
func nilIfZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
