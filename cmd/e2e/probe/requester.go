package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// Requester sends HTTP requests to one node, and validates the responses against the OpenAPI document.
type Requester struct {
	T     testing.TB
	URL   string
	Token string // sent as a bearer token unless empty
	HTTP  *http.Client

	header          http.Header
	skipsValidation bool
}

// AddQuery appends name and value pairs to the query of path. An M is encoded as JSON.
func AddQuery(path string, pairs ...any) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		value := fmt.Sprint(pairs[i+1])
		if m, ok := pairs[i+1].(M); ok {
			value = encodeJSON(m)
		}
		separator := "?"
		if strings.Contains(path, "?") {
			separator = "&"
		}
		path += fmt.Sprint(separator, pairs[i], "=", url.QueryEscape(value))
	}
	return path
}

// Get sends a GET.
func (c Requester) Get(path string) Response {
	c.T.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Post sends a POST.
func (c Requester) Post(path string, body any) Response {
	c.T.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Patch sends a PATCH.
func (c Requester) Patch(path string, body any) Response {
	c.T.Helper()
	return c.Do(http.MethodPatch, path, body)
}

// Delete sends a DELETE.
func (c Requester) Delete(path string) Response {
	c.T.Helper()
	return c.Do(http.MethodDelete, path, nil)
}

// Do is TryRequest that fails the test on a transport error.
func (c Requester) Do(method, path string, body any) Response {
	c.T.Helper()
	r, err := c.TryRequest(method, path, body)
	if err != nil {
		c.T.Fatal(err)
	}
	return r
}

// TryRequest sends a request. A string or io.Reader body is sent unchanged, and
// any other is encoded as JSON. The body of an event stream is left unread.
func (c Requester) TryRequest(method, path string, body any) (Response, error) {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), clustertest.Timeout)
	defer cancel()
	resp, err := c.send(ctx, method, path, body)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	return c.receive(resp)
}

func (c Requester) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var content io.Reader
	switch b := body.(type) {
	case nil:
	case io.Reader:
		content = b
	case string:
		content = strings.NewReader(b)
	default:
		content = strings.NewReader(encodeJSON(b))
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, content)
	if err != nil {
		return nil, err
	}
	req.Header = c.header.Clone()
	if _, set := req.Header["Content-Type"]; body != nil && !set {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return c.HTTP.Do(req)
}

func (c Requester) receive(resp *http.Response) (Response, error) {
	c.T.Helper()
	var body strings.Builder
	if getMediaType(resp.Header) != eventStream {
		if _, err := io.Copy(&body, resp.Body); err != nil {
			return Response{}, err
		}
	}
	r := Response{
		Doc:    Doc{t: c.T, Raw: body.String()},
		Status: resp.StatusCode, Header: resp.Header, request: resp.Request,
	}
	if c.skipsValidation {
		return r, nil
	}
	if err := getContract().checkResponse(r); err != nil {
		c.T.Errorf("%v\ndoes not match the OpenAPI document: %v", r, err)
	}
	return r, nil
}

// encodeJSON returns compact JSON with sorted keys and no HTML escapes.
func encodeJSON(v any) string {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
