package localcluster

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	pollInterval = 20 * time.Millisecond
	probeTimeout = 2 * time.Second
)

// WaitReady waits until the node's /readyz returns 200. If the process ends
// first, the error holds the end of its log.
func (n *Node) WaitReady(ctx context.Context) error {
	for {
		err := n.sendGet(ctx, "/readyz", nil)
		if err == nil && n.IsRunning() {
			return nil
		}
		select {
		case <-n.Exited():
			return fmt.Errorf("%s is not running: %w", n.Name, errors.Join(n.Wait(), errors.New(n.LogTail(20))))
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", n.Name, errors.Join(ctx.Err(), err))
		case <-time.After(pollInterval):
		}
	}
}

// WaitReady waits for every node but those that were stopped, killed or paused
// deliberately. It fails as soon as any of them ends.
func (c *Cluster) WaitReady(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.listActiveNodes() {
		group.Go(func() error { return n.WaitReady(ctx) })
	}
	return group.Wait()
}

// WaitForLeader waits until a running, unpaused node is ready and names itself leader.
func (c *Cluster) WaitForLeader(ctx context.Context) (*Node, error) {
	for {
		for _, n := range c.listActiveNodes() {
			var status struct {
				Leader string `json:"leader"`
			}
			if n.sendGet(ctx, "/readyz", nil) == nil && n.sendGet(ctx, "/v1/cluster", &status) == nil && status.Leader == n.Name {
				return n, nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for a leader: %w", ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

// WaitForFollower waits for a leader and returns another running, unpaused node.
func (c *Cluster) WaitForFollower(ctx context.Context) (*Node, error) {
	leader, err := c.WaitForLeader(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range c.listActiveNodes() {
		if n != leader && n.IsRunning() {
			return n, nil
		}
	}
	return nil, errors.New("no follower is running")
}

// listActiveNodes returns the nodes that are expected to respond.
func (c *Cluster) listActiveNodes() []*Node {
	var nodes []*Node
	for _, n := range c.Nodes {
		if p := n.process.Load(); p != nil && !p.wasStopped.Load() && !p.isPaused.Load() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (n *Node) sendGet(ctx context.Context, path string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+path, nil)
	if err != nil {
		return err
	}
	if result != nil {
		req.Header.Set("Authorization", "Bearer "+n.credentials.RootKey)
	}
	resp, err := n.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	if result == nil {
		return nil
	}
	return json.UnmarshalRead(resp.Body, result)
}
