// Package probe is the HTTP client of the end-to-end tests. It uses net/http and no SDK client.
//
// Every response and event that passes through it is checked against the
// OpenAPI document, and every stream against the ordering rules. Methods whose
// names begin with Try may be called from any goroutine; the others fail the
// test on an error.
package probe

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// M is a JSON object.
type M = map[string]any

var plainHTTP = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128, IdleConnTimeout: 5 * time.Second}}

// CloseIdleConnections closes the idle connections of the default HTTP client. After a node is killed, one that was
// being opened at that moment can look usable until its next request is reset.
func CloseIdleConnections() { plainHTTP.CloseIdleConnections() }

// Client performs operations on the resources of one node, as one caller. Its
// With methods return a modified copy.
type Client struct{ Requester }

// New returns a client of the node at baseURL.
func New(t testing.TB, baseURL, token string) Client {
	return Client{Requester{T: t, URL: baseURL, Token: token, HTTP: plainHTTP, header: http.Header{}}}
}

// WithToken returns a copy of c that sends token.
func (c Client) WithToken(token string) Client {
	c.Token = token
	return c
}

// WithHeader returns a copy of c that also sends this header.
func (c Client) WithHeader(header string, value any) Client {
	c.header = c.header.Clone()
	c.header.Set(header, fmt.Sprint(value))
	return c
}

// WithoutValidation returns a copy of c that skips validation against the OpenAPI
// document, for a test that sends very many requests.
func (c Client) WithoutValidation() Client {
	c.skipsValidation = true
	return c
}
