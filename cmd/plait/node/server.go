package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/plaitlog/plait/actors/edge"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/actors/service"
	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/http/api"
	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/http/sse"
	"github.com/plaitlog/plait/raftlog/consensus"
)

const (
	// drainTimeout is how long a shutdown waits for requests to finish and for cursors to be saved.
	drainTimeout = consensus.RequestTimeout + time.Second
	// abortTimeout replaces it after a failure, and outside a quorum, where no request can finish.
	abortTimeout = 700 * time.Millisecond
)

// server is a running node.
type server struct {
	flags    *serveCommand
	release  Release
	url      string
	listener *sse.Listener
	cluster  *cluster.Cluster
	service  *service.Service
	api      *api.API
	http     *http.Server
}

func (s *server) start(dir *datadir.Directory, streamLimit int) (err error) {
	c := s.flags
	config := c.buildClusterConfig()
	config.HTTP, config.Release, config.Log.Fail = s.url, string(s.release), newFatalHandler(dir)
	if s.cluster, err = cluster.Open(config, dir); err != nil {
		return err
	}
	authenticator, err := auth.New(s.cluster.Log.Replica.Keys, s.cluster.Log.Replica.Now, s.cluster.Log.Barrier, getSecretEnv("PLAIT_ROOT_KEY"), c.CORSOrigin)
	if err != nil {
		return err
	}
	if s.service, err = service.Start(s.cluster, edge.Settings{Heartbeat: c.Heartbeat, KeepAlive: c.KeepAlive}, quota.NewTable(streamLimit)); err != nil {
		return err
	}
	s.api = api.New(s.cluster, s.service, authenticator, c.CORSOrigin)
	return nil
}

// run serves HTTP until ctx ends or the node fails, and then stops the node.
func (s *server) run(ctx context.Context, tlsConfig *tls.Config) (err error) {
	failed := make(chan error, 2)
	s.http = newHTTPServer(s.api, tlsConfig)
	go func() {
		if tlsConfig != nil {
			failed <- s.http.ServeTLS(s.listener, "", "")
		} else {
			failed <- s.http.Serve(s.listener)
		}
	}()
	rootKey := &rootKeyManager{
		log: s.cluster.Log, nodeName: s.cluster.Name, envKey: getSecretEnv("PLAIT_ROOT_KEY"), path: filepath.Join(s.flags.Data, datadir.RootKeyFile),
	}
	var tasks sync.WaitGroup
	taskCtx, cancelTasks := context.WithCancel(ctx)
	tasks.Go(func() {
		if err := rootKey.run(taskCtx); err != nil {
			failed <- err
		}
	})
	tasks.Go(func() {
		if pollUntil(taskCtx, s.api.IsReady) {
			slog.Info("ready", "name", s.cluster.Name, "url", s.url)
			fmt.Print(rootKey.formatUsage(s.url))
		}
	})
	tasks.Go(func() { tuneMemory(taskCtx) })
	select {
	case <-ctx.Done():
		slog.Info("stopping")
	case err = <-failed:
	case err = <-s.cluster.Failed():
	}
	cancelTasks()
	defer tasks.Wait()
	return errors.Join(err, s.stop(err == nil))
}

// stop rejects new requests, ends the streams and saves their cursors, and only then leaves the cluster.
func (s *server) stop(isGraceful bool) error {
	s.api.Drain()
	s.cluster.Drain()
	timeout := drainTimeout
	if !isGraceful || !s.cluster.Log.Health.IsCaughtUp() {
		timeout = abortTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	s.service.CloseStreams()
	// net/http would wait 5 s for a connection that has sent nothing.
	go s.listener.CloseIdleConnections(ctx)
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	s.service.Close(ctx)
	return s.cluster.Close()
}
