package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/plaitlog/plait/bench/load"
)

const (
	natsNodes  = 3
	natsStream = "FEED"
)

// natsCluster is three nodes with one file-backed stream, replicated to all. A record's
// subject is "f.<group>.<agent>". Setup uses the official client; records use the raw
// protocol, which costs the load generator less CPU.
type natsCluster struct {
	load.Processes
	binary string
	fsync  bool // before every acknowledgement; otherwise every two minutes

	params load.Params
	addrs  []string // by node; a node's name is its index
	leader int      // of the stream
	admin  *nats.Conn
	js     jetstream.JetStream
	// getPublisher returns the client that writers share with Params.UseSDK.
	getPublisher func() (jetstream.JetStream, error)
}

func (n *natsCluster) Start(ctx context.Context, serverConfig load.ServerConfig) error {
	n.params = serverConfig.Params
	n.getPublisher = sync.OnceValues(func() (jetstream.JetStream, error) { return n.connectPublisher(ctx) })
	var routes []string
	for range natsNodes {
		ports, err := n.ReservePorts()
		if err != nil {
			return err
		}
		n.addrs, routes = append(n.addrs, ports.Addr(0)), append(routes, ports.Addr(1))
	}
	syncOption := ""
	if n.fsync {
		syncOption = ", sync_interval: always"
	}
	for i, addr := range n.addrs {
		config := fmt.Sprintf("server_name: \"%d\"\nlisten: %q\njetstream { store_dir: %q%s }\n"+
			"cluster { name: bench, listen: %q, routes: [\"nats://%s\"] }\n",
			i, addr, filepath.Join(serverConfig.Dir, strconv.Itoa(i)), syncOption, routes[i], strings.Join(routes, `", "nats://`))
		path := filepath.Join(serverConfig.Dir, strconv.Itoa(i)+".conf")
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			return err
		}
		if err := n.StartServer(ctx, serverConfig.Dir, addr, nil, n.binary, "-c", path); err != nil {
			return err
		}
	}
	return n.createStream(ctx)
}

func (n *natsCluster) createStream(ctx context.Context) (err error) {
	if n.admin, err = nats.Connect(strings.Join(n.addrs, ","), nats.ReconnectWait(50*time.Millisecond)); err != nil {
		return err
	}
	if n.js, err = jetstream.New(n.admin); err != nil {
		return err
	}
	return retryRequest(ctx, time.Second, func(ctx context.Context) error {
		stream, err := n.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: natsStream, Subjects: []string{"f.>"}, Storage: jetstream.FileStorage, Replicas: natsNodes,
			AllowBatchPublish: !n.fsync, MaxConsumers: 100_000, // the default is 1,000
		})
		if err != nil {
			return err
		}
		n.leader, err = strconv.Atoi(stream.CachedInfo().Cluster.Leader)
		return err
	})
}

// retryRequest retries request with a per-attempt timeout, because JetStream does not respond
// during an election.
func retryRequest(ctx context.Context, timeout time.Duration, request func(context.Context) error) error {
	return load.Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return request(ctx)
	})
}

func (n *natsCluster) Version() string { return natsRelease.String() }

// selectAddr distributes clients over the nodes as for Plait: followers first.
func (n *natsCluster) selectAddr(client int) string {
	nodes := natsNodes
	if n.params.Failover {
		nodes--
	}
	return n.addrs[(n.leader+1+client%nodes)%natsNodes]
}

// Subscribe creates the fastest kind of consumer: push, with no acknowledgements,
// and its cursor in one node's memory. Its reader connects to that node.
func (n *natsCluster) Subscribe(ctx context.Context, sub load.Subscription) (load.StreamOpener, error) {
	config := jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy,
		Replicas: 1, MemoryStorage: true, FlowControl: true, IdleHeartbeat: 30 * time.Second,
	}
	if sub.FromStart {
		config.DeliverPolicy = jetstream.DeliverAllPolicy
	}
	if n.params.GroupCount > 1 {
		config.FilterSubject = fmt.Sprintf("f.%d.*", sub.Group)
	}
	var node, attempt int
	err := retryRequest(ctx, 5*time.Second, func(ctx context.Context) error {
		// After a failover, a consumer may be assigned to the dead node, so each attempt uses a new name.
		attempt++
		config.Durable = fmt.Sprintf("r%d-%d", sub.Client, attempt)
		config.DeliverSubject = "d." + config.Durable
		consumer, err := n.js.CreatePushConsumer(ctx, natsStream, config)
		if err != nil {
			return err
		}
		node, err = strconv.Atoi(consumer.CachedInfo().Cluster.Leader)
		return err
	})
	return func(ctx context.Context) (load.Stream, error) {
		return openNATSStream(ctx, n.addrs[node], config.DeliverSubject)
	}, err
}

func (n *natsCluster) KillLeader(ctx context.Context) error {
	stream, err := n.js.Stream(ctx, natsStream)
	if err != nil {
		return err
	}
	if stream.CachedInfo().Cluster.Leader != strconv.Itoa(n.leader) {
		return errors.New("the leader changed under load, before it was killed")
	}
	return n.Children[n.leader].Kill()
}

func (n *natsCluster) Close() error {
	if n.admin != nil {
		n.admin.Close()
	}
	return n.Processes.Close()
}
