package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/http/sse"
	"github.com/plaitlog/plait/raftlog"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// maxStreams is the limit for one node, if the open-file limit allows it.
	maxStreams = 100_000
	// maxReservedFiles descriptors are unavailable to client connections, and as many again to streams.
	maxReservedFiles = 512
)

// Release is the version of this binary. The command line binds it for serve.
type Release string

func (c *serveCommand) Run(ctx context.Context, release Release) error {
	raiseTimerSlack()
	if err := c.validateFlags(); err != nil {
		return err
	}
	// A node outlives its terminal and the reader of its log.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel})))
	tlsConfig, err := c.buildTLSConfig()
	if err != nil {
		return err
	}
	for cluster.WaitForAddress(ctx, c.buildClusterConfig()); ctx.Err() == nil; cluster.WaitForAddress(ctx, c.buildClusterConfig()) {
		if err := c.runServer(ctx, release, tlsConfig); !errors.Is(err, cluster.ErrAddressChanged) {
			return addRecoveryHint(err, c.Data)
		}
		slog.Info("restarting, because this node's advertised name has a new address")
	}
	return nil
}

func (c *serveCommand) runServer(ctx context.Context, release Release, tlsConfig *tls.Config) error {
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("cannot serve HTTP: %w: give another --listen", err)
	}
	dir, err := datadir.Open(c.Data)
	if err != nil {
		return err
	}
	defer dir.Close()
	fileLimit := min(getOpenFileLimit(), 4*maxStreams)
	reservedFiles := min(maxReservedFiles, fileLimit/4)
	s := &server{flags: c, release: release, url: buildBaseURL(listener.Addr(), c.Advertise, tlsConfig != nil), listener: sse.Listen(listener, fileLimit-reservedFiles)}
	if err := s.start(dir, min(maxStreams, fileLimit-2*reservedFiles)); err != nil {
		return err
	}
	return s.run(ctx, tlsConfig)
}

func (c *serveCommand) buildClusterConfig() cluster.Config {
	// An age below a millisecond must not become 0, which is no limit.
	ageMs := (time.Duration(c.RetainAge) + time.Millisecond - 1).Milliseconds()
	return cluster.Config{
		Log:  raftlog.Config{SnapshotBytes: int64(c.SnapshotBytes), Retention: state.RetentionLimits{AgeMs: ageMs, Bytes: int64(c.RetainBytes)}},
		Name: c.Name, Secret: getSecretEnv("PLAIT_CLUSTER_SECRET"), Listen: c.ClusterListen, Advertise: c.Advertise,
		Join: c.Join, BootstrapExpect: c.BootstrapExpect, NonVoter: c.NonVoter,
	}
}
