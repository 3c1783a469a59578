package neighbor

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"
)

// holdDuration is how long a round keeps its unread requests open.
const holdDuration = 2 * time.Second

// Client calls one node over plain HTTP.
type Client struct{ Addr, Token string }

func encodeJSON(value object) []byte {
	text, _ := json.Marshal(value) // objects of strings and numbers always encode
	return text
}

// send returns the response's body, or an error unless its status is expected.
func (c Client) send(ctx context.Context, method, path string, body []byte, expectedStatuses ...int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Addr+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && !slices.Contains(expectedStatuses, response.StatusCode) {
		err = fmt.Errorf("%s %s: status %d, expected one of %v: %.300s", method, path, response.StatusCode, expectedStatuses, text)
	}
	return text, err
}

func (c Client) post(ctx context.Context, path string, body []byte, expectedStatuses ...int) error {
	_, err := c.send(ctx, http.MethodPost, path, body, expectedStatuses...)
	return err
}

// createKey returns a client that has a new key with these rights.
func (c Client) createKey(ctx context.Context, rights object) (Client, error) {
	rights["name"] = agent
	response, err := c.send(ctx, http.MethodPost, "/v1/keys", encodeJSON(rights), http.StatusCreated)
	var key struct {
		Token string `json:"token"`
	}
	if err == nil {
		err = json.Unmarshal(response, &key)
	}
	return Client{c.Addr, key.Token}, err
}

// holdRequests sends count GET requests, each on its own connection, and reads no response for holdDuration.
func (c Client) holdRequests(ctx context.Context, count int, path string) error {
	for range count {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.(*net.TCPConn).SetReadBuffer(4096) // the default only delays the stall
		if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: plait\r\nAuthorization: Bearer %s\r\n\r\n", path, c.Token); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
	case <-time.After(holdDuration):
	}
	return nil
}
