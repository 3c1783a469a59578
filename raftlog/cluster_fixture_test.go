package raftlog

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
)

// testCluster is a cluster in one process, on loopback. A node's id is also its name.
type testCluster struct {
	t         *testing.T
	dirs      map[string]string
	running   map[string]*Log
	stops     map[string]func()
	addresses addressBook
	// blockedID names the node whose state machine blocks.
	blockedID atomic.Value
}

func newTestCluster(t *testing.T) *testCluster {
	return &testCluster{t: t, dirs: map[string]string{}, running: map[string]*Log{}, stops: map[string]func(){}}
}

func newVoter(id string) consensus.Member { return consensus.Member{ID: id, Name: id, Voter: true} }

// addressBook maps a node's id and a channel's name to a loopback address.
type addressBook struct {
	sync.Map
	forwardDialCount atomic.Int32
}

type loopbackChannel struct {
	net.Listener
	addresses *addressBook
	name      string
}

var channelNames = []string{"raft", "forward", "segments", "reads"}

func (b *addressBook) openChannels(id string) consensus.Channels {
	var channels []consensus.Channel
	for _, name := range channelNames {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		b.Store(id+"/"+name, listener.Addr().String())
		channels = append(channels, loopbackChannel{listener, b, name})
	}
	return consensus.Channels{Raft: channels[0], Forward: channels[1], Segments: channels[2], Reads: channels[3]}
}

func (c loopbackChannel) Dial(ctx context.Context, id string) (net.Conn, error) {
	address, ok := c.addresses.Load(id + "/" + c.name)
	if !ok {
		return nil, fmt.Errorf("%s is down", id)
	}
	if c.name == "forward" {
		c.addresses.forwardDialCount.Add(1)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address.(string))
}

// mockStreamLayer is the raft.StreamLayer of a mock peer. It uses a member's id as its address.
type mockStreamLayer struct{ consensus.Channel }

func (s mockStreamLayer) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.Channel.Dial(context.Background(), string(id))
}

func (c *testCluster) newConfig(id string) Config {
	return Config{
		Dir: c.dirs[id], ID: id, Name: id, Channels: c.addresses.openChannels(id), SnapshotBytes: 1 << 30,
		GetPeerLevel:  func(string) int { return state.MaxLevel },
		GetPeerLimits: func(string) *state.RetentionLimits { return nil },
		beforeApply: func() {
			for c.blockedID.Load() == id {
				time.Sleep(time.Millisecond)
			}
		},
		Now: func() (time.Time, bool) { return time.Now(), true }, Fail: func(err error) { panic(err) },
	}
}

// startNode starts or restarts a node.
func (c *testCluster) startNode(id string) *Log {
	if c.dirs[id] == "" {
		c.dirs[id] = c.t.TempDir()
	}
	l, err := Open(c.newConfig(id))
	c.requireNoError(err)
	c.running[id] = l
	c.stops[id] = sync.OnceFunc(func() {
		delete(c.running, id)
		// Its ports may be reused by another test.
		for _, name := range channelNames {
			c.addresses.Delete(id + "/" + name)
		}
		c.requireNoError(l.Close())
	})
	c.t.Cleanup(c.stops[id])
	return l
}

// bootstrapNode starts the first node, which becomes the leader.
func (c *testCluster) bootstrapNode(id string) *Log {
	l := c.startNode(id)
	c.requireNoError(l.Membership.Bootstrap(newVoter(id)))
	replicatest.WaitUntil(c.t, "the first node to be ready", l.Health.IsReady)
	return l
}

// retryOnLeader repeats call on the current leader until it succeeds, since a loaded machine can cause an election at
// any time.
func (c *testCluster) retryOnLeader(description string, call func(leader *Log) bool) {
	replicatest.WaitUntil(c.t, description, func() bool {
		for _, l := range c.running {
			if l.Node.IsLeader() {
				return call(l)
			}
		}
		return false
	})
}

func (c *testCluster) setMember(m consensus.Member) {
	c.retryOnLeader("a change to "+m.ID, func(l *Log) bool { return l.Membership.SetMember(m) == nil })
}

func (c *testCluster) transferLeadership() {
	c.retryOnLeader("a leadership transfer", func(l *Log) bool { return l.Membership.RemoveMember(l.config.ID) == nil })
}

// addVoter starts a node and makes it a voter.
func (c *testCluster) addVoter(id string) *Log {
	l := c.startNode(id)
	c.setMember(consensus.Member{ID: id, Name: id})
	replicatest.WaitUntil(c.t, id+" to catch up", l.Health.IsReady)
	c.setMember(newVoter(id))
	return l
}

// startMockPeer starts a peer that implements only AppendEntries, through respond. It sends no response if respond
// returns nil.
func (c *testCluster) startMockPeer(id string, respond func(*raft.AppendEntriesRequest) *raft.AppendEntriesResponse) *raft.NetworkTransport {
	t := raft.NewNetworkTransport(mockStreamLayer{c.addresses.openChannels(id).Raft}, 2, 10*time.Second, io.Discard)
	c.t.Cleanup(func() { _ = t.Close() })
	go func() {
		for {
			select {
			case <-c.t.Context().Done():
				return
			case rpc := <-t.Consumer():
				if req, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
					if resp := respond(req); resp != nil {
						rpc.Respond(resp, nil)
					}
				}
			}
		}
	}()
	return t
}

func acceptIf(ok bool) *raft.AppendEntriesResponse {
	if !ok {
		return nil
	}
	return &raft.AppendEntriesResponse{Success: true}
}

func (c *testCluster) requireNoError(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
