package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	requestTimeout = time.Minute
	// idleTimeout is shorter than the keep-alive timeout of every server under test.
	idleTimeout = 5 * time.Second
)

// Endpoint is an HTTP server's address and connection settings.
type Endpoint struct {
	Addr  string
	Token string      // a bearer token, if any
	TLS   *tls.Config // nil for plain HTTP
	// Client, if set, sends the requests instead of raw connections. It is for HTTP/2, and uses
	// more CPU.
	Client *http.Client
	// Unchunked requests streams with HTTP/1.0, which avoids the cost of chunked encoding in a
	// net/http server and in the reader.
	Unchunked bool
}

// PostFunc sends body and returns the response body, which is valid until the next call. A
// status other than 2xx is an error.
type PostFunc func(path string, body []byte) ([]byte, error)

// NewPoster opens a keep-alive connection, which closes when ctx is done. After an error, the
// next call reconnects.
func (e Endpoint) NewPoster(ctx context.Context) (PostFunc, error) {
	if e.Client != nil {
		return func(path string, body []byte) ([]byte, error) { return e.SendRequest(ctx, http.MethodPost, path, body) }, nil
	}
	p := &poster{endpoint: e, headers: " HTTP/1.1\r\n" + e.formatHeaders() + "Content-Type: application/json\r\nContent-Length: "}
	return func(path string, body []byte) ([]byte, error) {
		if p.conn != nil && time.Since(p.lastUsed) > idleTimeout {
			p.disconnect()
		}
		if p.conn == nil {
			if err := p.connect(ctx); err != nil {
				return nil, err
			}
		}
		if err := p.roundTrip(path, body); err != nil {
			p.disconnect()
			return nil, fmt.Errorf("POST %s: %w", path, err)
		}
		return p.response.Bytes(), nil
	}, p.connect(ctx)
}

// OpenStream sends a GET request and returns the body of its 2xx response, which closes when
// ctx is done.
func (e Endpoint) OpenStream(ctx context.Context, path, lastEventID string) (io.ReadCloser, error) {
	if e.Client != nil {
		return e.roundTrip(ctx, http.MethodGet, path, lastEventID, nil)
	}
	conn, err := e.SendGet(ctx, path, lastEventID)
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	body, err := ReadResponse(conn)
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", path, err)
	}
	return body, conn.SetReadDeadline(time.Time{})
}

// SendGet sends a GET request on a new connection, and does not wait for the response.
func (e Endpoint) SendGet(ctx context.Context, path, lastEventID string) (net.Conn, error) {
	conn, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	version, headers := "1.1", e.formatHeaders()
	if e.Unchunked {
		version = "1.0"
	}
	if lastEventID != "" {
		headers += "Last-Event-ID: " + lastEventID + "\r\n"
	}
	_, err = fmt.Fprintf(conn, "GET %s HTTP/%s\r\n%s\r\n", path, version, headers)
	return conn, err
}

// ReadResponse reads the header of the response to SendGet. Closing the body closes conn.
func ReadResponse(conn net.Conn) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(conn, 512)
	resp, err := http.ReadResponse(buffered, nil)
	if err == nil {
		err = checkStatus(resp)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	if len(resp.TransferEncoding) > 0 {
		return &chunkedBody{source: buffered, Closer: conn}, nil
	}
	return struct {
		io.Reader
		io.Closer
	}{resp.Body, conn}, nil
}

// SendRequest sends one request through net/http, and returns the body of its 2xx response.
func (e Endpoint) SendRequest(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := e.roundTrip(ctx, method, path, "", body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Close() }()
	return io.ReadAll(response)
}

func (e Endpoint) roundTrip(ctx context.Context, method, path, lastEventID string, body []byte) (io.ReadCloser, error) {
	scheme := "http://"
	if e.TLS != nil {
		scheme = "https://"
	}
	req, err := http.NewRequestWithContext(ctx, method, scheme+e.Addr+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if e.Token != "" {
		req.Header.Set("Authorization", "Bearer "+e.Token)
	}
	if lastEventID != "" {
		req.Header.Set("Last-Event-ID", lastEventID)
	}
	resp, err := e.Client.Do(req)
	if err != nil {
		return nil, err
	}
	if err := checkStatus(resp); err != nil {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return resp.Body, nil
}

func checkStatus(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
	return fmt.Errorf("%s: %s", resp.Status, bytes.TrimSpace(text))
}

func (e Endpoint) formatHeaders() string {
	headers := "Host: " + e.Addr + "\r\n"
	if e.Token != "" {
		headers += "Authorization: Bearer " + e.Token + "\r\n"
	}
	return headers
}

func (e Endpoint) dial(ctx context.Context) (net.Conn, error) {
	conn, err := Dial(ctx, e.Addr)
	if err != nil || e.TLS == nil {
		return conn, err
	}
	return tls.Client(conn, e.TLS), nil
}
