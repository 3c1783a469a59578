package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/raftlog/disk"
)

const maxDevNodes = 9

type devCommand struct {
	Nodes int    `env:"PLAIT_NODES" default:"3" help:"How many nodes to run."`
	Port  int    `env:"PLAIT_PORT" default:"7475" help:"The first node's HTTP port. The others follow it."`
	Data  string `env:"PLAIT_DATA" default:"./plait-dev" placeholder:"DIR" help:"The directory for the nodes' data and logs. Default: ${default}."`
}

func (c *devCommand) Run(ctx context.Context) error {
	if c.Nodes < 1 || c.Nodes > maxDevNodes || c.Port < 1 || c.Port+c.Nodes > 65536 {
		return fmt.Errorf("--nodes must be from 1 to %d, and --port must leave each of them a port", maxDevNodes)
	}
	cluster, err := c.configureCluster()
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := cluster.Start(ctx); err != nil && ctx.Err() == nil {
		return err
	} else if err == nil {
		c.printStartupMessage(cluster)
	}
	// Users kill a node to test failover, so the others keep running without it.
	var nodes errgroup.Group
	for _, n := range cluster.Nodes {
		nodes.Go(func() error {
			select {
			case <-ctx.Done():
				return n.Stop()
			case <-n.Exited():
				fmt.Printf("%s has stopped. Its log ends: %s\n", n.Name, n.LogTail(1))
				return nil
			}
		})
	}
	if err := nodes.Wait(); err != nil || ctx.Err() != nil {
		return err
	}
	return errors.New("every node has stopped")
}

func (c *devCommand) configureCluster() (*localcluster.Cluster, error) {
	binary, err := os.Executable()
	if err = errors.Join(err, disk.MakeDir(c.Data)); err != nil {
		return nil, err
	}
	options := localcluster.Options{Binary: binary, Dir: c.Data, Nodes: c.Nodes, HTTPPort: c.Port, RootKey: getSecretEnv("PLAIT_ROOT_KEY")}
	if options.RootKey == "" {
		if options.RootKey, err = loadOrCreateToken(filepath.Join(c.Data, datadir.RootKeyFile), auth.RootPrefix); err != nil {
			return nil, err
		}
	}
	if existing, _ := filepath.Glob(filepath.Join(c.Data, "node[0-9]")); len(existing) > 0 && len(existing) != c.Nodes {
		return nil, fmt.Errorf("%s holds a cluster of %d: give --nodes %d, or another --data", c.Data, len(existing), len(existing))
	}
	// The nodes inherit only the settings that they can share.
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "PLAIT_RETAIN_") || name == "PLAIT_CORS_ORIGIN" || name == "PLAIT_HEARTBEAT" || name == "PLAIT_KEEP_ALIVE" {
			options.Env = append(options.Env, pair)
		}
	}
	return localcluster.New(options)
}

func (c *devCommand) printStartupMessage(cluster *localcluster.Cluster) {
	for _, n := range cluster.Nodes {
		fmt.Printf("%s is ready at %s (process %d, log %s.log)\n", n.Name, n.URL, n.PID(), n.Dir)
	}
	if url := cluster.Nodes[0].URL; getSecretEnv("PLAIT_ROOT_KEY") != "" {
		fmt.Print(formatQuickStartWithEnv(url))
	} else {
		fmt.Print(formatQuickStartWithFile(filepath.Join(c.Data, datadir.RootKeyFile), url))
	}
	fmt.Println("Ctrl-C stops them. Their data stays in", c.Data)
}
