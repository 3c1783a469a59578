package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/http/sse"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// request is one HTTP request, with its response writer and its authenticated key.
type request struct {
	w      http.ResponseWriter
	r      *http.Request
	key    *state.Key
	query  url.Values
	quotas *quota.Table
	// releaseUpload is set once a large body has been admitted.
	releaseUpload func()
}

// endpoint is the http.Handler of one route. It authenticates, validates the query, and writes the route's error.
type endpoint struct {
	route      route
	parameters []string
	auth       *auth.Authenticator
	quotas     *quota.Table
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := request{w: w, r: r, quotas: e.quotas}
	defer func() {
		if c.releaseUpload != nil {
			c.releaseUpload()
		}
	}()
	if r.ProtoMajor == 1 {
		// net/http cancels the context at the client's FIN, but a client that only half-closed still reads the response.
		c.r = r.WithContext(context.WithoutCancel(r.Context()))
	}
	err := e.admitRequest(&c)
	if err == nil {
		err = e.callRoute(&c, r)
	}
	switch {
	case err == nil:
	case c.r.Context().Err() != nil:
		// The client has reset its HTTP/2 stream, so there is no rejection to send or to count.
	case shouldSendErrorAsEvent(r, err):
		sse.ServeUnavailable(w, r)
	default:
		writeProblem(w, err)
	}
}

// callRoute passes a long poll or a profile the original request, so that the client's FIN ends its wait.
// Every other route finishes within the log's request timeout, or detects a disconnect when it writes.
func (e *endpoint) callRoute(c *request, original *http.Request) error {
	if !c.query.Has("wait") && !strings.HasPrefix(original.URL.Path, "/debug/pprof/") {
		return e.route.serve(c)
	}
	uncancellable := c.r
	c.r = original
	err := e.route.serve(c)
	if c.r = uncancellable; err == nil || original.Context().Err() == nil || c.r.Context().Err() != nil {
		return err
	}
	// The FIN interrupted the read barrier, before any of the page was written.
	c.query.Del("wait")
	return e.route.serve(c)
}

// admitRequest sets c.query and c.key. An authentication error takes precedence over an invalid query.
func (e *endpoint) admitRequest(c *request) (err error) {
	var queryErr error
	if c.r.URL.RawQuery != "" {
		c.query, queryErr = url.ParseQuery(c.r.URL.RawQuery)
	}
	if e.route.access == public {
		return nil
	}
	if c.key, err = e.auth.Authenticate(c.r, c.query.Get("access_token")); err != nil {
		return err
	}
	switch {
	case e.route.access == admin && !c.key.Admin:
		return c.key.CheckAdmin()
	// A change can have a large response, such as a batch's receipts. A key that does not read them can still acknowledge and delete.
	case c.r.Method == http.MethodPost && c.r.ContentLength > quota.SmallBytes/16 && e.quotas.IsFull(c.key):
		return quota.CountRejection("buffers", quota.ErrBufferQuota)
	case queryErr != nil:
		return problem.New(problem.InvalidValue, "the query is malformed: percent-encode its values")
	case len(c.query) == 0:
		return nil
	}
	return checkQuery(c.query, e.parameters)
}

func checkQuery(query url.Values, allowed []string) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch values := query[name]; {
		case name != "access_token" && !slices.Contains(allowed, name):
			return problem.New(problem.UnknownField, "unknown query parameter %.80q: this route takes %s", name, cmp.Or(strings.Join(allowed, ", "), "none"))
		case len(values) > 1:
			return problem.New(problem.InvalidValue, "the query parameter %s is given %d times: give it once", name, len(values))
		// Some EventSource polyfills send an empty lastEventId until they have one.
		case values[0] == "" && name != "lastEventId":
			return problem.New(problem.InvalidValue, "the query parameter %s is empty: give it a value, or omit it", name)
		}
	}
	return nil
}

// shouldSendErrorAsEvent reports whether a transient error must be sent as an SSE event.
func shouldSendErrorAsEvent(r *http.Request, err error) bool {
	status := problem.From(err).CatalogEntry().Status
	return (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout) &&
		(strings.HasSuffix(r.Pattern, "/stream") || strings.HasSuffix(r.Pattern, "/changes")) && strings.Contains(r.Header.Get("Accept"), "text/event-stream")
}
