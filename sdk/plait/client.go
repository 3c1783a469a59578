// Package plait is the Go client of Plait. It needs only the standard library.
//
// A write that returns nil is on a majority's disks, once, however often it
// had to be sent. A subscription delivers each record once and in order for
// as long as it runs, across lost connections and failed nodes. After a restart
// a slot redelivers what was handled and not yet acknowledged.
//
// Match errors with errors.Is against the Err constants, and get their details
// from [Error].
package plait

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// DefaultURL is a node's default HTTP address.
const DefaultURL = "http://127.0.0.1:7475"

// Config configures a Client. Only Token or RefreshToken is required.
type Config struct {
	// URLs are the nodes. The client uses one, and fails over to the next when
	// it fails. The default is DefaultURL.
	URLs []string
	// Token is a key or a session token.
	Token string
	// RefreshToken is called for a new token when the server rejects the
	// current one. A rejection of the new token is final.
	RefreshToken func(context.Context) (string, error)
	// Timeout is how long one attempt waits for a response. The default is 10 s.
	Timeout time.Duration
	// RetryFor is how long a request is retried. The default, 30 s, is the
	// minimum lifetime of an idempotency key. Subscriptions retry indefinitely.
	RetryFor time.Duration
	// OnRetry is called with each failure that will be retried. It may be called
	// from several goroutines at once.
	OnRetry func(error)
	// Transport replaces the default one, to trust a private CA for example.
	Transport http.RoundTripper
}

// Client sends requests to one cluster. It is safe for concurrent use.
type Client struct {
	requester requester
	combiner  *combiner
}

func newClient(q requester) *Client { return &Client{q, &combiner{requester: q}} }

// New validates the configuration. It does not connect.
func New(config Config) (*Client, error) {
	urls := config.URLs
	if len(urls) == 0 {
		urls = []string{DefaultURL}
	}
	config.URLs = nil
	for _, raw := range urls {
		raw = strings.TrimRight(strings.TrimSpace(raw), "/")
		u, err := url.Parse(raw)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(raw, "?#") {
			return nil, newInvalidValueError("%q is not a node's URL, such as %s", raw, DefaultURL)
		}
		config.URLs = append(config.URLs, raw)
	}
	config.Token = strings.TrimSpace(config.Token)
	if config.Timeout < 0 || config.RetryFor < 0 {
		return nil, newInvalidValueError("Timeout and RetryFor cannot be negative")
	}
	config.Timeout = cmp.Or(config.Timeout, 10*time.Second)
	config.RetryFor = cmp.Or(config.RetryFor, 30*time.Second)
	retries := retryPolicy{duration: config.RetryFor, nodeCount: len(config.URLs), onRetry: config.OnRetry}
	return newClient(requester{newTransport(config), retries}), nil
}

// WithRetryFor returns a client that shares c's connections, token and current
// node, and retries for d. With 0 it tries each node at most once.
func (c *Client) WithRetryFor(d time.Duration) *Client {
	q := c.requester
	q.retries.duration = d
	return newClient(q)
}

// URLs lists the nodes in the order in which they will be tried.
func (c *Client) URLs() []string { return c.requester.transport.listURLs() }

// Close releases idle connections. It does not end subscriptions.
func (c *Client) Close() { c.requester.transport.http.CloseIdleConnections() }
