package plait

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// StartObserving starts the configured profiles. stop saves them, and returns errElection
// if the leader changed in between.
func (s *Server) StartObserving(ctx context.Context) (stop func() error, err error) {
	const metric = "plait_raft_leader_changes_total"
	before, err := s.Admin().readMaxMetric(ctx, metric)
	if err != nil {
		return nil, err
	}
	stopProfiles, err := s.startProfiles(ctx)
	return func() error {
		if err := stopProfiles(); err != nil {
			return err
		}
		after, err := s.Admin().readMaxMetric(ctx, metric)
		if err == nil && after > before {
			return errElection
		}
		return err
	}, err
}

// startProfiles profiles every node until stop is called, if Config.ProfileDir is set.
func (s *Server) startProfiles(ctx context.Context) (stop func() error, err error) {
	if s.config.ProfileDir == "" {
		return func() error { return nil }, nil
	}
	if err := os.MkdirAll(s.config.ProfileDir, 0o750); err != nil {
		return nil, err
	}
	nodes := s.nodes.members
	conns := make([]net.Conn, len(nodes))
	for i, n := range nodes {
		if conns[i], err = n.SendGet(ctx, "/debug/pprof/profile?seconds=3600", ""); err != nil {
			return nil, err
		}
	}
	return func() error {
		return load.RunParallel(len(conns), func(i int) error {
			name := nodes[i].name
			if s.cluster != nil {
				name = []string{"follower1", "follower2", "leader"}[i]
			}
			if err := saveProfiles(ctx, nodes[i], conns[i], filepath.Join(s.config.ProfileDir, s.label+"-"+name)); err != nil {
				return fmt.Errorf("profile %s: %w", nodes[i].name, err)
			}
			return nil
		})
	}, nil
}

// saveProfiles ends the CPU profile requested on conn, and writes it and a heap profile
// to files that start with pathPrefix.
func saveProfiles(ctx context.Context, n node, conn net.Conn, pathPrefix string) error {
	// A row's duration is not known in advance. Half-closing the connection cancels the
	// request, and pprof then sends the samples collected so far.
	if halfCloser, ok := conn.(interface{ CloseWrite() error }); ok {
		if err := halfCloser.CloseWrite(); err != nil {
			return err
		}
	}
	body, err := wire.ReadResponse(conn)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	cpu, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	heap, err := n.SendRequest(ctx, http.MethodGet, "/debug/pprof/heap?gc=1", nil)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(pathPrefix+".cpu.prof", cpu, 0o600), os.WriteFile(pathPrefix+".heap.prof", heap, 0o600))
}
