// Package plait applies the benchmark's load to Plait through its public HTTP API only:
// to three local nodes with default settings, or to a running cluster.
package plait

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	sdk "github.com/plaitlog/plait/sdk/plait"
)

const startTimeout = time.Minute

var (
	errNotLocal = fmt.Errorf("%w: this row requires a local cluster", load.ErrUnsupported)
	errElection = errors.New("unexpected leader election under load")
)

// Config selects the Plait executable or cluster to measure.
type Config struct {
	Binary string   // the executable of a local cluster
	Args   []string // additional flags for its nodes

	URLs []string // a running cluster, used instead of a local one
	Key  string   // an admin key of that cluster

	ProfileDir string // if set, the output directory for each node's profiles
}

// NewFactory returns a factory of servers that use config.
func NewFactory(config Config) load.ServerFactory {
	return func() load.Server { return &Server{config: config} }
}

// Server implements load.Server for a Plait cluster.
type Server struct {
	config    Config
	label     string
	params    load.Params
	version   string
	cluster   *localcluster.Cluster // nil for a running cluster
	nodes     *nodeSet
	resources resources
	// getSDKClient returns the client that writers share with Params.UseSDK.
	getSDKClient func() (*sdk.Client, error)

	// pinnedFollower is set by PinStreamsToFollower.
	pinnedFollower *node
}

// Start starts or connects to the cluster, and creates the publications and keys.
func (s *Server) Start(ctx context.Context, config load.ServerConfig) (err error) {
	s.label, s.params, s.nodes = config.Label, config.Params, newNodeSet(config.Params)
	s.getSDKClient = sync.OnceValues(s.newSDKClient)
	if len(s.config.URLs) > 0 {
		err = s.connectToRunning()
	} else {
		err = s.startLocal(ctx, config.Dir)
	}
	if err != nil {
		return err
	}
	return s.resources.provision(ctx, s.Admin(), s.params)
}

func (s *Server) startLocal(ctx context.Context, dir string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	options := localcluster.Options{Binary: s.config.Binary, Dir: dir, Nodes: 3, Args: s.config.Args, Client: s.nodes.client}
	if s.params.OpenFiles > 0 {
		options.Configure = func(_ int, n *localcluster.Node) {
			n.Wrap = []string{"prlimit", fmt.Sprint("--nofile=", s.params.OpenFiles)}
		}
	}
	if s.params.TLS {
		flags, err := s.nodes.trustNewCertificate(dir)
		if err != nil {
			return err
		}
		options.Args = slices.Concat(options.Args, flags)
	}
	version, err := exec.CommandContext(ctx, s.config.Binary, "version").Output()
	if err != nil {
		return fmt.Errorf("run %s version: %w", s.config.Binary, err)
	}
	s.version, s.resources.prefix = strings.TrimSpace(string(version)), "agent-"
	if s.cluster, err = localcluster.Start(ctx, options); err != nil {
		return err
	}
	return s.nodes.loadFromCluster(ctx, s.cluster)
}

func (s *Server) connectToRunning() error {
	if p := s.params; p.Failover || p.TLS || p.AgentCount/p.GroupCount > maxCoveredAgents {
		return errNotLocal
	}
	s.version, s.resources.prefix = "a running cluster", "bench-"+strings.ToLower(rand.Text()[:6])+"-"
	for i, address := range s.config.URLs {
		if err := s.nodes.addNode(fmt.Sprint("url", i+1), address, s.config.Key); err != nil {
			return err
		}
	}
	return nil
}

// Admin returns an admin client of the cluster. Restart invalidates it.
func (s *Server) Admin() Admin { return Admin{nodes: s.nodes.members} }

// Publication returns the ID of the publication that group reads.
func (s *Server) Publication(group int) string { return s.resources.getPublication(group) }

// Version returns the output of "plait version", or a placeholder for a running cluster.
func (s *Server) Version() string { return s.version }

// PIDs returns the process IDs of the local nodes.
func (s *Server) PIDs() []int {
	if s.cluster == nil {
		return nil
	}
	pids := make([]int, len(s.cluster.Nodes))
	for i, n := range s.cluster.Nodes {
		pids[i] = n.PID()
	}
	return pids
}

// Close stops a local cluster. From a running cluster it deletes the publications, slots
// and keys that the trial created; the records remain.
func (s *Server) Close() error {
	defer s.nodes.client.CloseIdleConnections()
	if s.cluster == nil {
		return s.resources.deleteAll(context.Background(), s.Admin())
	}
	return s.cluster.Close()
}
