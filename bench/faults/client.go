//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/sdk/eventstream"
)

const (
	// requestTimeout exceeds the 5 s that a server waits for an election, so that the server's own error arrives first.
	requestTimeout = 7 * time.Second
	// sessionTTL is longer than a run, but shorter than the large clock skews.
	sessionTTL = 30 * time.Minute

	clusterPath      = "/v1/cluster"
	publicationsPath = "/v1/publications"
)

var (
	pooledHTTPClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second}}
	// Streams use new connections: net/http retries a GET when a reused connection fails, which would attach twice.
	streamHTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
)

// anyMember, as a destination, sends each attempt to a random member.
var anyMember *node

type object = map[string]any

// client uses plain HTTP, because an SDK's retries would mask the failures under test.
// Its headers parameters are name and value pairs, which can override the root key.
type client struct {
	report     *reporter
	rootKey    string
	pickMember func() *node
}

func (c *client) roundTrip(ctx context.Context, n *node, method, path string, body any, headers ...string) (*http.Response, error) {
	if n == anyMember {
		n = c.pickMember()
	}
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	req, err := http.NewRequestWithContext(ctx, method, n.URL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.rootKey)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	if strings.HasSuffix(req.URL.Path, "/stream") {
		return streamHTTPClient.Do(req)
	}
	return pooledHTTPClient.Do(req)
}

// send makes one attempt.
func (c *client) send(n *node, method, path string, body any, headers ...string) response {
	ctx, cancel := context.WithTimeout(c.report.ctx, requestTimeout)
	defer cancel()
	return readResponse(c.roundTrip(ctx, n, method, path, body, headers...))
}

func (c *client) get(n *node, path string) response { return c.send(n, http.MethodGet, path, nil) }

// sendWithRetry repeats a request until the response is not a transient failure.
func (c *client) sendWithRetry(n *node, method, path string, body any, headers ...string) (resp response) {
	c.report.waitUntil(availability, method+" "+path, func() bool {
		resp = c.send(n, method, path, body, headers...)
		return !resp.isTransient()
	})
	return resp
}

func (c *client) getWithRetry(n *node, path string) response {
	return c.sendWithRetry(n, http.MethodGet, path, nil)
}

// applyChange retries a request on any member, and checks the final response.
func (c *client) applyChange(method, path string, body any, allowedCodes ...string) response {
	resp := c.sendWithRetry(anyMember, method, path, body)
	c.checkResponse(method+" "+path, resp, allowedCodes...)
	return resp
}

// createResource accepts name_taken, because an earlier attempt may have succeeded.
func (c *client) createResource(path string, body object, headers ...string) response {
	resp := c.sendWithRetry(anyMember, http.MethodPost, path, body, headers...)
	if !resp.isSuccess() && resp.getErrorCode() != "name_taken" {
		c.report.abort(apiConformance, "POST %s: %v", path, resp)
	}
	return resp
}

// createSlot returns the slot and its path, even if an earlier attempt created it.
func (c *client) createSlot(publicationPath string, body object, headers ...string) (slot response, slotPath string) {
	slotPath = publicationPath + "/slots/" + c.createResource(publicationPath+"/slots", body, headers...).Get("id").Str
	return c.getWithRetry(anyMember, slotPath), slotPath
}

// createSession returns the Authorization header of a new session with these permissions.
func (c *client) createSession(permissions object) []string {
	permissions["ttl_s"] = sessionTTL.Seconds()
	return []string{"Authorization", "Bearer " + c.createResource("/v1/sessions", permissions).Get("token").Str}
}

// checkResponse fails the run unless resp is a success, a transient failure, or an error in allowedCodes.
func (c *client) checkResponse(operation string, resp response, allowedCodes ...string) {
	if !resp.isSuccess() && !resp.isTransient() && !slices.Contains(allowedCodes, resp.getErrorCode()) {
		c.report.fail(apiConformance, "%s: %v", operation, resp)
	}
}

// streamEvents opens a stream and yields each event's name and data. A failed request yields one event with no name.
func (c *client) streamEvents(ctx context.Context, n *node, path string, headers ...string) iter.Seq2[string, response] {
	return func(yield func(string, response) bool) {
		resp, err := c.roundTrip(ctx, n, http.MethodGet, path, nil, headers...)
		if err != nil || resp.StatusCode != http.StatusOK {
			yield("", readResponse(resp, err))
			return
		}
		defer resp.Body.Close()
		var name, data string
		for reader := eventstream.NewReader(resp.Body); ; {
			event, err := reader.Next()
			switch {
			case errors.Is(err, eventstream.ErrMalformed), errors.Is(err, eventstream.ErrTooLarge):
				c.report.fail(apiConformance, "stream %s on %s: %v", path, n.getName(), err)
			case errors.Is(err, io.EOF) && (name != "closed" || gjson.Get(data, "retry").Bool()):
				// A client that stops at a complete response would never reconnect.
				c.report.fail(apiConformance, "%s completed the response to %s after the non-final event %s %s", n.getName(), path, name, data)
			}
			if err != nil {
				return
			}
			if event.Name == nil {
				continue
			}
			name, data = string(event.Name), string(event.Data)
			if !yield(name, response{Result: gjson.Parse(data), status: http.StatusOK}) {
				return
			}
		}
	}
}

// attachOnce opens a stream, and closes it after the ready event or the failure, which it returns.
func (c *client) attachOnce(n *node, path string) response {
	ctx, cancel := context.WithTimeout(c.report.ctx, requestTimeout)
	defer cancel()
	for _, first := range c.streamEvents(ctx, n, path) {
		return first
	}
	return response{}
}
