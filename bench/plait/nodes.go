package plait

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// node is a node's name and its endpoint, with the admin key.
type node struct {
	name string
	wire.Endpoint
}

// nodeSet assigns clients to the nodes of a cluster.
type nodeSet struct {
	members   []node // for a local cluster, followers first
	client    *http.Client
	tlsConfig *tls.Config

	excludeLeader, useHTTP2 bool
}

func newNodeSet(params load.Params) *nodeSet {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	transport := &http.Transport{
		TLSClientConfig: tlsConfig, ForceAttemptHTTP2: params.HTTP2, MaxIdleConnsPerHost: 64, DisableCompression: true,
	}
	return &nodeSet{client: &http.Client{Transport: transport}, tlsConfig: tlsConfig, excludeLeader: params.Failover, useHTTP2: params.HTTP2}
}

// trustNewCertificate saves a new loopback certificate in dir, makes it the only trusted
// root, and returns the node flags that serve it.
func (s *nodeSet) trustNewCertificate(dir string) (flags []string, err error) {
	cert, err := localcluster.NewCertificate(time.Now().Add(24 * time.Hour))
	if err != nil {
		return nil, err
	}
	s.tlsConfig.RootCAs = cert.Roots()
	return cert.Save(dir)
}

// loadFromCluster replaces the members with the nodes of cluster. The leader is last, so
// that the first clients connect to followers.
func (s *nodeSet) loadFromCluster(ctx context.Context, cluster *localcluster.Cluster) error {
	leader, err := cluster.WaitForLeader(ctx)
	if err != nil {
		return err
	}
	followers := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n *localcluster.Node) bool { return n == leader })
	s.members = nil
	for _, n := range append(followers, leader) {
		if err := s.addNode(n.Name, n.URL, cluster.RootKey); err != nil {
			return err
		}
	}
	return nil
}

func (s *nodeSet) addNode(name, address, key string) error {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("invalid node URL %q: expected a URL such as http://127.0.0.1:7475", address)
	}
	endpoint := wire.Endpoint{Addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")), Token: key, Client: s.client}
	if u.Scheme == "https" {
		endpoint.Addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
		endpoint.TLS = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: s.tlsConfig.RootCAs, ServerName: u.Hostname()}
	}
	s.members = append(s.members, node{name, endpoint})
	return nil
}

// selectEndpoint returns the data path endpoint of client. An empty token selects the admin key.
func (s *nodeSet) selectEndpoint(client int, token string) wire.Endpoint {
	members := s.members
	if s.excludeLeader {
		members = members[:len(members)-1]
	}
	endpoint := members[client%len(members)].Endpoint
	endpoint.Token = cmp.Or(token, endpoint.Token)
	if !s.useHTTP2 {
		endpoint.Client = nil
	}
	return endpoint
}
