package node

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/plaitlog/plait/http/sse"
)

func newHTTPServer(handler http.Handler, tlsConfig *tls.Config) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: handler, TLSConfig: tlsConfig, Protocols: &protocols, ConnContext: sse.ConnContext, ConnState: sse.TrackConnState,
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1000},
		// These bound the time to read a request. None of them ends a stream or a long poll.
		// A load balancer must be the one to close an idle connection, and Google Cloud's keeps one for 10 minutes.
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 11 * time.Minute, MaxHeaderBytes: 256 << 10,
		// Any client can cause these log lines, for example with a bad handshake.
		ErrorLog: slog.NewLogLogger(httpErrorHandler{slog.Default().Handler()}, slog.LevelError),
	}
}

// httpErrorHandler lowers net/http's messages to debug level, except for panics.
type httpErrorHandler struct{ slog.Handler }

func (h httpErrorHandler) Handle(ctx context.Context, r slog.Record) error {
	if !strings.Contains(r.Message, "panic") {
		if r.Level = slog.LevelDebug; !h.Enabled(ctx, r.Level) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, r)
}

func buildBaseURL(listen net.Addr, advertise string, isTLS bool) string {
	host, port, _ := net.SplitHostPort(listen.String())
	if net.ParseIP(host).IsUnspecified() {
		if host, _, _ = net.SplitHostPort(advertise); host == "" {
			host = "localhost"
		}
	}
	if isTLS {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}
