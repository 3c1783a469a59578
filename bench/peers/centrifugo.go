package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// centrifugo is one node without history: it stores no records or cursors. Readers use
// unidirectional SSE, with a token that specifies their channel.
type centrifugo struct {
	load.Processes
	binary, secret string
	endpoint       wire.Endpoint
}

func (c *centrifugo) Start(ctx context.Context, serverConfig load.ServerConfig) error {
	ports, err := c.ReservePorts()
	if err != nil {
		return err
	}
	c.secret, c.endpoint = rand.Text(), wire.Endpoint{Addr: ports.Addr(0), Unchunked: true}
	return c.StartServer(ctx, serverConfig.Dir, ports.Addr(0), []string{
		"CENTRIFUGO_USAGE_STATS_DISABLED=true",
		"CENTRIFUGO_HTTP_SERVER_ADDRESS=127.0.0.1",
		"CENTRIFUGO_HTTP_SERVER_PORT=" + strconv.Itoa(ports.First),
		"CENTRIFUGO_HTTP_API_INSECURE=true",
		"CENTRIFUGO_UNI_SSE_ENABLED=true",
		"CENTRIFUGO_CLIENT_TOKEN_HMAC_SECRET_KEY=" + c.secret,
		// With the default of 1 MB, it disconnects readers that fall behind the writers.
		"CENTRIFUGO_CLIENT_QUEUE_MAX_SIZE=1073741824",
	}, c.binary)
}

func (c *centrifugo) Version() string { return centrifugoRelease.String() }

func (c *centrifugo) NewWriter(ctx context.Context, _ int) (load.Writer, error) {
	post, err := c.endpoint.NewPoster(ctx)
	var body []byte
	return func(records []load.Record) error {
		body = append(body[:0], `{"commands":[`...)
		for _, r := range records {
			body = strconv.AppendInt(append(body, `{"publish":{"channel":"feed-`...), int64(r.Stamp.Group()), 10)
			body = append(r.AppendPayload(append(body, `","data":`...)), `}},`...)
		}
		body = append(body[:len(body)-1], `]}`...)
		response, err := post("/api/batch", body)
		if bytes.Contains(response, []byte(`"error"`)) {
			return fmt.Errorf("centrifugo error response: %.300s", response)
		}
		return err
	}, err
}

func (c *centrifugo) Subscribe(_ context.Context, sub load.Subscription) (load.StreamOpener, error) {
	if sub.FromStart {
		return nil, fmt.Errorf("%w: centrifugo stores no records", load.ErrUnsupported)
	}
	token := c.signToken(fmt.Sprintf(`{"sub":"reader-%d","channels":["feed-%d"]}`, sub.Client, sub.Group))
	path := "/connection/uni_sse?cf_connect=" + url.QueryEscape(`{"token":"`+token+`"}`)
	return func(ctx context.Context) (load.Stream, error) {
		body, err := c.endpoint.OpenStream(ctx, path, "")
		return func(checker *load.Checker) error { return new(wire.EventReader).ReadEvents(body, checker) }, err
	}, nil
}

// signToken returns a JSON Web Token with claims.
func (c *centrifugo) signToken(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode([]byte(claims))
	mac := hmac.New(sha256.New, []byte(c.secret))
	mac.Write([]byte(text))
	return text + "." + encode(mac.Sum(nil))
}
