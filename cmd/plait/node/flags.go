package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/retention"
)

const minRootKeyLength = 16

type serveCommand struct {
	dataFlag
	Listen     string   `env:"PLAIT_LISTEN" default:"127.0.0.1:7475" placeholder:"HOST:PORT" help:"Where to serve HTTP. Default: ${default}."`
	TLSCert    string   `env:"PLAIT_TLS_CERT" name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain. It is read again when it changes."`
	TLSKey     string   `env:"PLAIT_TLS_KEY" name:"tls-key" placeholder:"FILE" help:"The certificate's private key."`
	CORSOrigin []string `env:"PLAIT_CORS_ORIGIN" name:"cors-origin" placeholder:"URL" help:"Origins whose pages may call the API."`

	Name            string   `env:"PLAIT_NAME" help:"This node's name. Default: the one it had, or its host and cluster port."`
	ClusterListen   string   `env:"PLAIT_CLUSTER_LISTEN" default:"127.0.0.1:7575" placeholder:"HOST:PORT" help:"Where to listen for other nodes: this port (TCP and UDP) and the next (TCP). Default: ${default}."`
	Advertise       string   `env:"PLAIT_ADVERTISE" placeholder:"HOST:PORT" help:"The cluster address that other nodes use, if it is not --cluster-listen."`
	Join            []string `env:"PLAIT_JOIN" placeholder:"HOST:PORT" help:"Cluster addresses of nodes to join. This node's own may be among them."`
	BootstrapExpect int      `env:"PLAIT_BOOTSTRAP_EXPECT" placeholder:"N" help:"Bootstrap a new cluster once N nodes without one have connected."`
	NonVoter        bool     `env:"PLAIT_NON_VOTER" help:"Join as a replica that serves reads and streams, and never votes."`

	Heartbeat     time.Duration `env:"PLAIT_HEARTBEAT" default:"30s" help:"The time between a stream's heartbeat events."`
	KeepAlive     time.Duration `env:"PLAIT_KEEP_ALIVE" default:"15s" help:"The time between an idle change stream's comments."`
	RetainAge     retentionAge  `env:"PLAIT_RETAIN_AGE" placeholder:"AGE" help:"Remove records older than this (90m, 12h, 30d) that no slot still needs. Default: keep all."`
	RetainBytes   byteSize      `env:"PLAIT_RETAIN_BYTES" placeholder:"SIZE" help:"Remove the oldest records beyond this size (500MB, 2GiB), even if a slot needs them."`
	SnapshotBytes byteSize      `env:"PLAIT_SNAPSHOT_BYTES" default:"64MiB" placeholder:"SIZE" help:"Take a snapshot after this much has been written. Default: ${default}."`

	LogLevel slog.Level `env:"PLAIT_LOG_LEVEL" default:"info" help:"One of debug, info, warn and error."`
}

func (*serveCommand) Help() string {
	return `Secrets come from the environment, where other users cannot list them:

    PLAIT_ROOT_KEY        the root key, of 16 characters or more; without it one is generated, in DATA/root.key
    PLAIT_CLUSTER_SECRET  32 characters or more, the same on every node; a standalone node needs none

One of three nodes:

    plait serve --listen 0.0.0.0:7475 --cluster-listen 10.0.0.1:7575 \
      --join 10.0.0.1:7575,10.0.0.2:7575,10.0.0.3:7575 --bootstrap-expect 3`
}

var defaultPortSuffixes = map[string]string{"http": ":80", "https": ":443"}

// normalizeOrigin returns origin as a browser serializes it: in lower case, and without its scheme's default port.
func normalizeOrigin(origin string) (string, error) {
	if origin == "*" {
		return origin, nil
	}
	lower := strings.ToLower(origin)
	u, err := url.Parse(lower)
	if err != nil || u.Host == "" || lower != u.Scheme+"://"+u.Host || strings.Contains(lower, "*") {
		return "", fmt.Errorf("--cors-origin %q is not an origin: give it as https://app.example.com, with no path", origin)
	}
	return strings.TrimSuffix(lower, defaultPortSuffixes[u.Scheme]), nil
}

// validateFlags also normalizes CORSOrigin.
func (c *serveCommand) validateFlags() error {
	for _, addr := range append([]string{c.Listen, c.ClusterListen}, c.Join...) {
		_, port, err := net.SplitHostPort(addr)
		if _, errPort := strconv.ParseUint(port, 10, 16); err != nil || errPort != nil {
			return fmt.Errorf("%q is not an address: give HOST:PORT", addr)
		}
	}
	for i, origin := range c.CORSOrigin {
		normalized, err := normalizeOrigin(origin)
		if err != nil {
			return err
		}
		c.CORSOrigin[i] = normalized
	}
	switch root := getSecretEnv("PLAIT_ROOT_KEY"); {
	case root != "" && len(root) < minRootKeyLength:
		return fmt.Errorf("PLAIT_ROOT_KEY has %d characters, and needs %d or more", len(root), minRootKeyLength)
	case c.Name != "" && record.CheckAgent(c.Name) != nil:
		return fmt.Errorf("--name %q is not a name: use up to 128 letters, digits and . _ : -", c.Name)
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key must be given together")
	case c.BootstrapExpect < 0:
		return errors.New("--bootstrap-expect must be 1 or more")
	case c.NonVoter && len(c.Join) == 0:
		return errors.New("--non-voter needs --join, since such a node cannot bootstrap a cluster")
	case c.Heartbeat < time.Millisecond || c.KeepAlive < time.Millisecond:
		return errors.New("--heartbeat and --keep-alive must be 1ms or more")
	case c.RetainBytes != 0 && c.RetainBytes < retention.MinMaxBytes:
		return fmt.Errorf("--retain-bytes must be %d or more", retention.MinMaxBytes)
	case c.SnapshotBytes == 0:
		return errors.New("--snapshot-bytes must be above 0")
	}
	return nil
}
