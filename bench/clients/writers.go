package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/bench/wire"
	"github.com/plaitlog/plait/sdk/plait"
)

// postRaw measures the upper bound for one ordered writer: pre-encoded bodies of the
// producer's batch size, on a raw socket, without idempotency keys.
func (r *round) postRaw(ctx context.Context) (time.Duration, int, error) {
	var bodies [][]byte
	for remaining := r.payloads; len(remaining) > 0; {
		body := []byte(`{"records":[`)
		for n := 0; n < 5000 && len(body) < 1<<20 && len(remaining) > 0; n, remaining = n+1, remaining[1:] {
			body = fmt.Appendf(body, `{"agent_id":%q,"payload":%s},`, r.name, remaining[0])
		}
		bodies = append(bodies, append(body[:len(body)-1], `]}`...))
	}
	scheme, addr, _ := strings.Cut(r.url, "://")
	endpoint := wire.Endpoint{Addr: addr, Token: r.cluster.RootKey}
	if scheme == "https" {
		endpoint.TLS = &tls.Config{ServerName: "127.0.0.1"}
	}
	start := time.Now()
	post, err := endpoint.NewPoster(ctx)
	for i := 0; i < len(bodies) && err == nil; i++ {
		_, err = post("/v1/records", bodies[i])
	}
	return r.countWritten(ctx, time.Since(start), err)
}

func (r *round) runProducer(ctx context.Context) (time.Duration, int, error) {
	start := time.Now()
	producer := r.client.NewProducer(ctx, plait.ProducerOptions{})
	for _, payload := range r.payloads {
		if err := producer.Send(ctx, plait.Entry{Agent: r.name, Payload: json.RawMessage(payload)}); err != nil {
			return 0, 0, err
		}
	}
	err := producer.Flush(ctx)
	return r.countWritten(ctx, time.Since(start), err)
}

func (r *round) runWriteCommand(ctx context.Context) (time.Duration, int, error) {
	elapsed, err := r.runCommand(ctx, io.Discard, r.binary, "write", r.name, r.payloadFile)
	return r.countWritten(ctx, elapsed, err)
}

// maxAppends bounds the duration of the rows that make one call per record.
const maxAppends = 50_000

func (r *round) appendConcurrently(ctx context.Context) (time.Duration, int, error) {
	var group errgroup.Group
	group.SetLimit(256)
	start := time.Now()
	for _, payload := range r.payloads[:min(len(r.payloads), maxAppends)] {
		group.Go(func() error {
			_, err := r.client.Append(ctx, plait.Entry{Agent: r.name, Payload: json.RawMessage(payload)})
			return err
		})
	}
	err := group.Wait()
	return r.countWritten(ctx, time.Since(start), err)
}

func newNodeWriteJob(args ...string) job {
	return func(r *round, ctx context.Context) (time.Duration, int, error) {
		elapsed, _, err := newNodeJob(args...)(r, ctx)
		return r.countWritten(ctx, elapsed, err)
	}
}

// countWritten returns the record count that the server reports, instead of trusting the
// writer.
func (r *round) countWritten(ctx context.Context, elapsed time.Duration, err error) (time.Duration, int, error) {
	if err != nil {
		return 0, 0, err
	}
	agent, err := r.client.Agent(ctx, r.name)
	return elapsed, int(agent.Seq), err
}
