package plait

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

var errResponseTimeout = errors.New("timed out waiting for the response")

// transport sends single attempts at a request. It selects the node and the
// token, and fails over to the next node after a transient error.
type transport struct {
	http    *http.Client
	urls    []string
	timeout time.Duration
	tokens  *tokenSource
	// failoverCount modulo len(urls) is the index of the current node.
	failoverCount atomic.Uint64
}

func newTransport(config Config) *transport {
	if config.Transport == nil {
		config.Transport = newDefaultRoundTripper()
	}
	return &transport{
		http: &http.Client{
			Transport: config.Transport,
			// Following a redirect would convert a POST into a GET that succeeds.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		urls: config.URLs, timeout: config.Timeout,
		tokens: &tokenSource{token: config.Token, refresh: config.RefreshToken},
	}
}

// newDefaultRoundTripper uses only HTTP/1.1. HTTP/2 slows a fast stream, and
// would send a retry on the same stalled connection as the attempt that timed out.
func newDefaultRoundTripper() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:     http.ProxyFromEnvironment,
		Protocols: &protocols,
		// One commit completes all waiting writes at once, and each writer would have to dial again.
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     30 * time.Second,
	}
}

// listURLs returns the nodes in failover order, from the current one.
func (t *transport) listURLs() []string {
	index := t.failoverCount.Load() % uint64(len(t.urls))
	return slices.Concat(t.urls[index:], t.urls[:index])
}

// failOver selects the next node, unless another request has done so since
// failoverCount was read.
func (t *transport) failOver(failoverCount uint64) {
	t.failoverCount.CompareAndSwap(failoverCount, failoverCount+1)
}

// sendAttempt sends r to the current node. After a 401 it refreshes the token,
// if it can, and sends r once more.
func (t *transport) sendAttempt(ctx context.Context, r *request) (*response, *Error) {
	var rejectedToken string
	for refreshed := false; ; refreshed = true {
		token, err := t.tokens.getToken(ctx, rejectedToken)
		if err != nil {
			return nil, asError(err)
		}
		failoverCount := t.failoverCount.Load()
		resp, e := t.roundTrip(ctx, r, failoverCount, token)
		switch {
		case e == nil:
			return resp, nil
		case e.Code == ErrUnauthorized && t.tokens.canRefresh() && !refreshed:
			rejectedToken = token
			continue
		case e.isTransient() && ctx.Err() == nil:
			t.failOver(failoverCount)
		}
		return nil, e
	}
}

func (t *transport) roundTrip(ctx context.Context, r *request, failoverCount uint64, token string) (*response, *Error) {
	target, e := r.buildTarget()
	if e != nil {
		return nil, e
	}
	if strings.ContainsFunc(token+r.idempotencyKey, unicode.IsControl) {
		return nil, newInvalidValueError("a token or an idempotency key must not contain control characters")
	}
	if err := ctx.Err(); err != nil {
		return nil, &Error{Code: ErrUnavailable, Detail: "the request was not sent", Cause: err, Retryable: true}
	}
	var traced atomic.Bool
	var connectionCount atomic.Int32
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { traced.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connectionCount.Add(1) },
	})
	ctx, cancel := context.WithCancelCause(ctx)
	base := t.urls[failoverCount%uint64(len(t.urls))]
	req, err := http.NewRequestWithContext(ctx, r.method, base+target, bytes.NewReader(r.body))
	if err != nil {
		cancel(nil)
		return nil, newInvalidValueError("%v", err)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}

	timer := time.AfterFunc(t.timeout+r.wait, func() { cancel(errResponseTimeout) })
	defer timer.Stop()
	resp, err := t.http.Do(req)
	r.replayed = r.replayed || connectionCount.Load() > 1
	if err != nil {
		cancel(nil)
		// A custom Transport may not call the trace hooks. Then only a dial
		// error proves that the request was not sent.
		maybeSent := connectionCount.Load() > 0 || !traced.Load() && !isDialError(err)
		return nil, newUnreachableError(req.URL.Host, err, maybeSent)
	}
	body := &response{
		body: resp.Body, header: resp.Header, contentLength: resp.ContentLength, failoverCount: failoverCount,
		readTimeout: t.timeout, timer: timer, cancel: cancel,
	}
	if resp.StatusCode/100 != 2 {
		defer body.Close()
		return nil, parseErrorResponse(resp)
	}
	return body, nil
}

func isDialError(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && e.Op == "dial"
}
