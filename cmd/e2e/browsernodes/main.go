// Command browsernodes exposes the cluster launcher to the tests that run in Node.
//
//	browsernodes BINARY DIR COUNT [--tls] [FLAG...]
//
// With --tls the nodes serve HTTPS with a self-signed certificate, DIR/cert.pem.
// Once the cluster is ready it prints its URLs and root key as one line of JSON.
// Then it executes commands such as "kill 0", "stop 0" and "start 0", acknowledging each
// with a line, and closes the cluster at the end of its input.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

const lifetime = 10 * time.Minute

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) (err error) {
	if len(args) < 3 {
		return errors.New("usage: browsernodes BINARY DIR COUNT [--tls] [FLAG...]")
	}
	count, err := strconv.Atoi(args[2])
	if err != nil {
		return fmt.Errorf("read the count: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lifetime)
	defer cancel()
	options := localcluster.Options{Binary: args[0], Dir: args[1], Nodes: count, Args: args[3:]}
	if len(options.Args) > 0 && options.Args[0] == "--tls" {
		if err := enableTLS(&options); err != nil {
			return fmt.Errorf("create the certificate: %w", err)
		}
	}
	cluster, err := localcluster.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	out := json.NewEncoder(os.Stdout)
	err = out.Encode(map[string]any{"urls": cluster.URLs(), "key": cluster.RootKey})
	for in := bufio.NewScanner(os.Stdin); err == nil && in.Scan(); {
		if err = executeCommand(ctx, cluster, in.Text()); err == nil {
			err = out.Encode("done")
		}
	}
	return err
}

// enableTLS replaces the leading --tls in options.Args with the flags of a new certificate.
func enableTLS(options *localcluster.Options) error {
	certificate, err := localcluster.NewCertificate(time.Now().Add(lifetime))
	if err != nil {
		return err
	}
	flags, err := certificate.Save(options.Dir)
	options.Args, options.Client = slices.Concat(flags, options.Args[1:]), certificate.Client(false)
	return err
}

func executeCommand(ctx context.Context, cluster *localcluster.Cluster, line string) error {
	var verb string
	var index uint
	if _, err := fmt.Sscan(line, &verb, &index); err != nil || index >= uint(len(cluster.Nodes)) {
		return fmt.Errorf("command %q has no valid node index", line)
	}
	node := cluster.Nodes[index]
	switch verb {
	case "kill":
		return node.Kill()
	case "stop":
		return node.Stop()
	case "start":
		if err := node.Start(); err != nil {
			return err
		}
		return node.WaitReady(ctx)
	}
	return fmt.Errorf("%q is not kill, stop or start", verb)
}
