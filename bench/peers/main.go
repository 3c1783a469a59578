// Peers runs the benchmark with NATS JetStream, Redis Streams and Centrifugo
// beside Plait. It is a separate module, so that Plait does not depend on
// their clients. See docs/performance.md.
package main

import (
	"context"
	"io"

	"github.com/plaitlog/plait/bench/cli"
	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/rows"
)

var (
	natsRelease       = release{"nats-server", "github.com/nats-io/nats-server/v2", "v2.15.3"}
	centrifugoRelease = release{"centrifugo", "github.com/centrifugal/centrifugo/v6", "v6.9.1"}
)

func main() {
	cli.Main(
		newPeer(rows.NATSFsync, natsRelease.install, func(binary string) load.Server { return &natsCluster{binary: binary, fsync: true} }),
		newPeer(rows.NATSLazy, natsRelease.install, func(binary string) load.Server { return &natsCluster{binary: binary} }),
		newPeer(rows.Redis, findRedis, func(binary string) load.Server { return &redis{binary: binary} }),
		newPeer(rows.Centrifugo, centrifugoRelease.install, func(binary string) load.Server { return &centrifugo{binary: binary} }),
	)
}

func newPeer(name string, install func(context.Context, io.Writer) (string, error), newServer func(binary string) load.Server) cli.Peer {
	return cli.Peer{Name: name, Install: func(ctx context.Context, progress io.Writer) (load.ServerFactory, error) {
		binary, err := install(ctx, progress)
		return func() load.Server { return newServer(binary) }, err
	}}
}
