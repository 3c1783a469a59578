package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/sdk/plait"
)

// The publication covers the agent that the first row writes to.
const publication, firstRowName = "feed", "row0"

// round is one cluster, on which the rows run sequentially.
type round struct {
	binary, dir string
	cluster     *localcluster.Cluster
	// url is the leader's URL, so that every client has the same request path.
	url    string
	client *plait.Client
	// payloadFile contains payloads, one per line.
	payloads    [][]byte
	payloadFile string
	// name is the agent that the current row writes to, or the slot that it reads.
	name string
	// sdkModule, if set, replaces this tree's TypeScript SDK.
	sdkModule string
}

func newRound(ctx context.Context, o *options) (r *round, err error) {
	r = &round{binary: o.Binary}
	if r.dir, err = os.MkdirTemp("", "plait-clients-"); err != nil {
		return r, err
	}
	if r.cluster, err = localcluster.Start(ctx, localcluster.Options{Binary: o.Binary, Dir: r.dir, Nodes: o.Nodes, Args: o.nodeFlags}); err != nil {
		return r, err
	}
	leader, err := r.cluster.WaitForLeader(ctx)
	if err != nil {
		return r, err
	}
	r.url = leader.URL
	r.client, err = plait.New(plait.Config{URLs: []string{r.url}, Token: r.cluster.RootKey})
	return r, err
}

func (r *round) preparePayloads(ctx context.Context, payloads [][]byte) error {
	r.payloads, r.payloadFile = payloads, filepath.Join(r.dir, "payloads.jsonl")
	if err := writeSynced(r.payloadFile, bytes.Join(payloads, []byte("\n"))); err != nil {
		return err
	}
	if _, err := r.client.CreatePublication(ctx, plait.PublicationSpec{Name: publication, Agents: []string{firstRowName}}); err != nil {
		return err
	}
	// Warm up, because a new cluster's slow first requests would penalize only the first row.
	warmUp := *r
	warmUp.name, warmUp.payloads = "warm", payloads[:min(len(payloads), (20<<20)/max(200, len(payloads[0])))]
	_, _, err := warmUp.postRaw(ctx)
	return err
}

// writeSynced syncs the file, so that its dirty pages do not slow the nodes' fsync calls.
func writeSynced(path string, data []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}

func (r *round) close() {
	if r.cluster != nil {
		_ = r.cluster.Close()
	}
	_ = os.RemoveAll(r.dir)
}

// runCommand returns the elapsed time of a process, including its startup.
func (r *round) runCommand(ctx context.Context, out io.Writer, name string, args ...string) (time.Duration, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "PLAIT_URL="+r.url, "PLAIT_KEY="+r.cluster.RootKey, "PAYLOADS="+r.payloadFile, "SDK_MODULE="+r.sdkModule)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	start := time.Now()
	err := cmd.Run()
	return time.Since(start), err
}

func newNodeJob(args ...string) job {
	return func(r *round, ctx context.Context) (time.Duration, int, error) {
		return r.runSelfTimed(ctx, "node", append([]string{"bench/clients/client.mjs", r.name}, args...)...)
	}
}

func newGoJob(args ...string) job {
	return func(r *round, ctx context.Context) (time.Duration, int, error) {
		executable, err := os.Executable()
		if err != nil {
			return 0, 0, err
		}
		return r.runSelfTimed(ctx, executable, "--binary", r.binary, "--child", r.name+","+strings.Join(args, ","))
	}
}

// runSelfTimed runs a program that prints its item count and elapsed nanoseconds.
func (r *round) runSelfTimed(ctx context.Context, name string, args ...string) (elapsed time.Duration, itemCount int, err error) {
	var out strings.Builder
	if _, err = r.runCommand(ctx, &out, name, args...); err == nil {
		_, err = fmt.Sscan(out.String(), &itemCount, &elapsed)
	}
	return elapsed, itemCount, err
}
