package plait

import (
	"context"
	"io"
	"net/http"
	"time"
)

// response is the body of a 2xx response. A Read that blocks for longer than
// readTimeout fails; time between reads does not count.
type response struct {
	body          io.ReadCloser
	header        http.Header
	contentLength int64
	// failoverCount identifies the node that responded, for transport.failOver.
	failoverCount uint64
	readTimeout   time.Duration
	timer         *time.Timer
	cancel        context.CancelCauseFunc
}

// minBytesPerSecond is the transfer rate below which a chunked body times out.
const minBytesPerSecond = 4 << 10

func (r *response) Read(p []byte) (int, error) {
	if r.contentLength < 0 {
		// Within a chunk, net/http blocks until p is full, so len(p) must be
		// small enough to arrive before the timeout.
		p = p[:min(len(p), (int(r.readTimeout/time.Second)+1)*minBytesPerSecond)]
	}
	r.timer.Reset(r.readTimeout)
	defer r.timer.Stop()
	return r.body.Read(p)
}

func (r *response) Close() error {
	defer r.cancel(nil)
	return r.body.Close()
}
