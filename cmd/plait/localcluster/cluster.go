// Package localcluster runs real "plait serve" processes on this machine, for
// "plait dev", tests, the benchmark and the fault harness.
//
// It knows the server only by its flags and its HTTP API. A node keeps its
// ports and its data across restarts. On Linux no node outlives the program
// that started it; elsewhere the caller must call Close.
package localcluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
)

// Options describes a cluster. Only Binary and Dir are required.
type Options struct {
	Binary string // the plait executable
	Dir    string // receives node1/, node1.log, node2/, ...; Close leaves it in place
	Nodes  int    // default 1, which is a standalone node unless Secret is given

	RootKey string // default: random
	Secret  string // default: random for several nodes, none for one

	Args []string // additional flags for every node; with --tls-cert their URLs are https
	Env  []string // additional NAME=value pairs; this process's PLAIT_* variables are not inherited

	HTTPPort int // of the first node, the others following; 0 picks free ports

	Client *http.Client // for readiness and leader queries; default: a plain client

	// Configure may change a node's exported fields before anything depends on
	// them. The first node has index 0.
	Configure func(index int, n *Node)
}

// Credentials are shared by a cluster's nodes, and are read at each start of a node.
type Credentials struct {
	RootKey string
	// Secret is empty for a standalone node. Set it and restart that node to let others join it.
	Secret string
}

// Cluster is a set of nodes. Add and Close must not run concurrently with other methods.
type Cluster struct {
	Nodes []*Node
	*Credentials

	options Options
	ports   []*Ports
}

// Start starts a cluster and waits until every node is ready.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	c, err := New(o)
	if err != nil {
		return nil, err
	}
	if err := c.Start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// New configures a cluster and reserves its ports, but starts nothing.
func New(o Options) (*Cluster, error) {
	if o.Binary == "" || o.Dir == "" || o.Nodes < 0 {
		return nil, errors.New("a local cluster needs a binary, a directory and a positive number of nodes")
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the cluster's directory: %w", err)
	}
	if o.Client == nil {
		o.Client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	}
	c := &Cluster{Credentials: &Credentials{RootKey: cmp.Or(o.RootKey, "spx_root_"+rand.Text()), Secret: o.Secret}, options: o}
	for range max(o.Nodes, 1) {
		if _, err := c.newNode(nil); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if o.Nodes > 1 {
		c.Secret = cmp.Or(c.Secret, rand.Text()+rand.Text())
		for _, n := range c.Nodes {
			n.Join, n.Expect = listClusterAddrs(c.Nodes), o.Nodes
		}
	}
	return c, nil
}

// Start starts every node that is not running, and waits until all are ready.
func (c *Cluster) Start(ctx context.Context) error {
	for _, n := range c.Nodes {
		if n.IsRunning() {
			continue
		}
		if err := n.Start(); err != nil {
			return err
		}
	}
	return c.WaitReady(ctx)
}

// Add starts one more node, which joins the others. It does not wait for it.
func (c *Cluster) Add(args ...string) (*Node, error) {
	join := listClusterAddrs(c.Nodes)
	n, err := c.newNode(args)
	if err != nil {
		return nil, err
	}
	n.Join = join
	return n, n.Start()
}

// URLs lists the base URL of every node, running or not.
func (c *Cluster) URLs() []string {
	urls := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		urls[i] = n.URL
	}
	return urls
}

// Close kills the nodes that still run and frees their ports. For an graceful
// shutdown, call Stop on each node first.
func (c *Cluster) Close() error {
	var errs []error
	for _, n := range c.Nodes {
		errs = append(errs, n.Kill())
	}
	for _, p := range c.ports {
		p.Release()
	}
	return errors.Join(errs...)
}

func (c *Cluster) newNode(args []string) (*Node, error) {
	ports, err := ReservePorts()
	if err != nil {
		return nil, err
	}
	c.ports = append(c.ports, ports)

	o, index := c.options, len(c.Nodes)
	httpPort, scheme := ports.First, "http://"
	if o.HTTPPort != 0 {
		httpPort = o.HTTPPort + index
	}
	if slices.Contains(o.Args, "--tls-cert") {
		scheme = "https://"
	}
	name := fmt.Sprintf("node%d", index+1)
	n := &Node{
		Name:        name,
		URL:         scheme + formatLoopbackAddr(httpPort),
		ClusterAddr: ports.Addr(1),
		Dir:         filepath.Join(o.Dir, name),
		Binary:      o.Binary,
		Args:        slices.Concat(o.Args, args),
		Env:         slices.Clone(o.Env),
		credentials: c.Credentials,
		client:      o.Client,
		logPath:     filepath.Join(o.Dir, name+".log"),
	}
	if o.Configure != nil {
		o.Configure(index, n)
	}
	c.Nodes = append(c.Nodes, n)
	return n, nil
}

func listClusterAddrs(nodes []*Node) []string {
	addrs := make([]string, len(nodes))
	for i, n := range nodes {
		addrs[i] = n.ClusterAddr
	}
	return addrs
}
