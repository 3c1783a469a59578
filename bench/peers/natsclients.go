package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/plaitlog/plait/bench/load"
)

const natsNodeClientVersion = "3.5.0"

// connectPublisher returns the official Go client, connected as client 0.
func (n *natsCluster) connectPublisher(ctx context.Context) (jetstream.JetStream, error) {
	conn, err := nats.Connect(n.selectAddr(0))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	return jetstream.New(conn)
}

// newSDKWriter returns a writer of single records.
func (n *natsCluster) newSDKWriter(ctx context.Context) (load.Writer, error) {
	publisher, err := n.getPublisher()
	return func(records []load.Record) error {
		_, err := publisher.Publish(ctx, "f.0."+strconv.Itoa(records[0].Agent), records[0].AppendPayload(nil))
		return err
	}, err
}

// GetNodeClient implements load.NodeClientServer. It installs the client once, into the user's cache directory.
func (n *natsCluster) GetNodeClient(ctx context.Context) (source, dir string, err error) {
	if dir, err = getCacheDir("nats-js-" + natsNodeClientVersion); err != nil {
		return "", "", err
	}
	if _, statErr := os.Stat(filepath.Join(dir, "package-lock.json")); statErr != nil {
		err = runInstaller(ctx, os.Stderr, nil, "npm", "install", "--prefix", dir,
			"@nats-io/jetstream@"+natsNodeClientVersion, "@nats-io/transport-node@"+natsNodeClientVersion)
	}
	return fmt.Sprintf(`import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
const client = jetstream(await connect({ servers: %q }));
const append = (agent, payload) => client.publish("f.0." + agent, JSON.stringify(payload));`, n.selectAddr(0)), dir, err
}

// LoadState implements load.StateLoader. Each key has its own subject.
func (n *natsCluster) LoadState(ctx context.Context, handle func(payload []byte)) error {
	consumer, err := n.js.OrderedConsumer(ctx, natsStream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"f.>"}, DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(10_000))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next()
		if err != nil {
			return err
		}
		handle(message.Data())
		if metadata, err := message.Metadata(); err != nil || metadata.NumPending == 0 {
			return err
		}
	}
}
