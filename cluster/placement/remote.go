package placement

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const (
	// A batch has up to maxBatchMessages, and a node's requests in flight total far less than maxBatchBytes.
	maxBatchMessages = 256
	maxBatchBytes    = 1 << 30
	windowBytes      = 8 << 20
	// connectTimeout bounds how long messages queue for an unreachable peer.
	connectTimeout = 30 * time.Second
)

// RemoteConfig describes the connections between actor systems.
type RemoteConfig struct {
	// Host and Port are bound. AdvertisedAddr is the address that other members dial.
	Host           string
	Port           int
	AdvertisedAddr string
	// TLS serves both the client and the server.
	TLS  *tls.Config
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// OnDisconnect is called when the connection to addr is lost. It must not block.
	OnDisconnect func(addr string)
}

// StartRemote enables messages between nodes. A connection that breaks loses its queued messages. So does one
// that carries a message type unknown to the receiver: a release must know a type before the next one sends it.
func (s *System) StartRemote(c RemoteConfig) (err error) {
	// Start accepts no listener, and panics if the port is in use.
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%v", reason)
		}
	}()
	s.remote = remote.NewRemote(s.actors, buildRemoteConfig(c))
	s.remote.Start()
	s.actors.EventStream.Subscribe(func(event any) {
		if terminated, ok := event.(*remote.EndpointTerminatedEvent); ok {
			c.OnDisconnect(terminated.Address)
		}
	})
	return nil
}

// Close closes the connections to other nodes.
func (s *System) Close() {
	if s.remote != nil {
		// A graceful shutdown waits up to 10 s for the peers' streams, and races with every send.
		s.remote.Shutdown(false)
	}
}

func buildRemoteConfig(c RemoteConfig) *remote.Config {
	// Proto.Actor joins the host and port without bracketing an IPv6 address.
	if strings.Contains(c.Host, ":") {
		c.Host = "[" + c.Host + "]"
	}
	creds := credentials.NewTLS(c.TLS)
	config := remote.Configure(c.Host, c.Port,
		remote.WithAdvertisedHost(c.AdvertisedAddr), remote.WithEndpointWriterBatchSize(maxBatchMessages), remote.WithEndpointWriterQueueSize(1024),
		remote.WithCallOptions(grpc.WaitForReady(true), grpc.MaxCallSendMsgSize(maxBatchBytes)),
		remote.WithServerOptions(grpc.Creds(creds), grpc.MaxRecvMsgSize(maxBatchBytes), grpc.UnaryInterceptor(rejectUnaryCall),
			grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes), grpc.ConnectionTimeout(5*time.Second),
			grpc.KeepaliveParams(keepalive.ServerParameters{Time: 10 * time.Second, Timeout: 10 * time.Second})),
		remote.WithDialOptions(grpc.WithTransportCredentials(creds), grpc.WithContextDialer(c.Dial), grpc.WithStreamInterceptor(openStreamWithTimeout),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 300 * time.Millisecond}, MinConnectTimeout: 3 * time.Second,
			})))
	config.MaxRetryCount = 1
	return config
}

// rejectUnaryCall blocks the two unary methods of Proto.Actor's service, which only panic.
func rejectUnaryCall(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, status.Error(codes.Unimplemented, "only streams are served")
}

func openStreamWithTimeout(ctx context.Context, d *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(connectTimeout, cancel).Stop()
	return open(ctx, d, cc, method, opts...)
}
