// Package bare is the benchmark's upper bound: one net/http process that copies pre-encoded
// frames from memory to its readers. It has no disk, replicas, keys or cursors, so it measures
// the limit of the machine and the load generator.
package bare

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// NewServer returns a server that runs the current executable; see ServeIfRequested.
func NewServer() load.Server { return new(server) }

type server struct {
	load.Processes
	endpoint wire.Endpoint
}

func (s *server) Start(ctx context.Context, config load.ServerConfig) error {
	if config.Params.GroupCount > 1 {
		return fmt.Errorf("%w: the bare server supports only one reader group", load.ErrUnsupported)
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	ports, err := s.ReservePorts()
	if err != nil {
		return err
	}
	s.endpoint = wire.Endpoint{Addr: ports.Addr(0), Unchunked: true}
	return s.StartServer(ctx, config.Dir, ports.Addr(0), []string{listenEnvVar + "=" + ports.Addr(0)}, executable)
}

func (s *server) Version() string { return "net/http of " + runtime.Version() }

func (s *server) NewWriter(ctx context.Context, _ int) (load.Writer, error) {
	post, err := s.endpoint.NewPoster(ctx)
	var body []byte
	return func(records []load.Record) error {
		body = body[:0]
		for _, r := range records {
			body = append(r.AppendPayload(body), '\n')
		}
		_, err := post("/records", body)
		return err
	}, err
}

func (s *server) Subscribe(ctx context.Context, sub load.Subscription) (load.StreamOpener, error) {
	from := []byte("0")
	if !sub.FromStart {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		post, err := s.endpoint.NewPoster(ctx)
		if err != nil {
			return nil, err
		}
		if from, err = post("/end", nil); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) (load.Stream, error) {
		body, err := s.endpoint.OpenStream(ctx, "/stream/"+string(from), "")
		return func(c *load.Checker) error { return new(wire.EventReader).ReadEvents(body, c) }, err
	}, nil
}
