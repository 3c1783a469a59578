package cluster

import (
	"encoding/json/v2"
	"log/slog"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/plaitlog/plait/cluster/transport"
)

// leaveTimeout is how long a stopping node waits for its leave message to be sent.
const leaveTimeout = 300 * time.Millisecond

// nodeMetadata is what a node advertises through gossip. It is fixed for one run, so Cluster is
// empty throughout a node's first. At its maximum length it just fits memberlist.MetaMaxSize.
type nodeMetadata struct {
	ID       string `json:"id"`
	Boot     uint64 `json:"boot"`
	Name     string `json:"name"`
	Cluster  string `json:"cluster"`
	HTTP     string `json:"http"`
	NonVoter bool   `json:"non_voter,omitzero"`
}

// gossip runs memberlist, which discovers peers and detects their failure.
type gossip struct {
	config    *memberlist.Config
	transport *gossipTransport
	// list is nil until start.
	list *memberlist.Memberlist
}

// openGossip binds the UDP port.
func openGossip(self *localNode, peers *PeerTable, port *transport.Port, key []byte) (*gossip, error) {
	t, err := openGossipTransport(self.config.Listen, self.addr, port)
	if err != nil {
		return nil, err
	}
	c, delegate := memberlist.DefaultLANConfig(), &gossipDelegate{self, peers}
	// The name is unique to one run, so a restart is never mistaken for a stale message.
	c.Name, c.SecretKey, c.Logger = self.member, key, slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug)
	c.Transport, c.Delegate, c.Events, c.Alive = t, delegate, delegate, delegate
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = 300*time.Millisecond, 150*time.Millisecond, 100*time.Millisecond
	c.TCPTimeout, c.EnableCompression = 2*time.Second, false
	return &gossip{config: c, transport: t}, nil
}

func (g *gossip) start() (err error) {
	g.transport.start()
	g.list, err = memberlist.Create(g.config)
	return err
}

func (g *gossip) join(addr string) error {
	_, err := g.list.Join([]string{addr})
	return err
}

func (g *gossip) close() error {
	if g.list == nil {
		return g.transport.Shutdown()
	}
	_ = g.list.Leave(leaveTimeout) // peers that miss the message detect the exit by probing
	return g.list.Shutdown()
}

// gossipDelegate supplies this node's metadata to memberlist, and copies memberlist's events into the peer table.
type gossipDelegate struct {
	self  *localNode
	peers *PeerTable
}

func (d *gossipDelegate) NodeMeta(int) []byte {
	self, identity := d.self, d.self.dir.Identity()
	encoded, _ := json.Marshal(nodeMetadata{self.id, identity.BootCount, self.name, identity.Cluster, self.config.HTTP, self.config.NonVoter}) // the name is validated
	return encoded
}

func (d *gossipDelegate) NotifyMsg([]byte)                {}
func (d *gossipDelegate) GetBroadcasts(_, _ int) [][]byte { return nil }
func (d *gossipDelegate) LocalState(bool) []byte          { return nil }
func (d *gossipDelegate) MergeRemoteState([]byte, bool)   {}

// NotifyAlive rejects the nodes of another cluster that has the same secret. One that is in its
// first run passes this check, but its status names its cluster, and is ignored.
func (d *gossipDelegate) NotifyAlive(n *memberlist.Node) error {
	var metadata nodeMetadata
	if err := json.Unmarshal(n.Meta, &metadata); err != nil {
		return err
	}
	if localID := d.self.getClusterID(); metadata.Cluster != "" && localID != "" && metadata.Cluster != localID {
		return errForeignCluster
	}
	return nil
}

func (d *gossipDelegate) NotifyJoin(n *memberlist.Node)   { d.updatePeer(n, true) }
func (d *gossipDelegate) NotifyUpdate(n *memberlist.Node) { d.updatePeer(n, true) }
func (d *gossipDelegate) NotifyLeave(n *memberlist.Node)  { d.updatePeer(n, false) }

func (d *gossipDelegate) updatePeer(n *memberlist.Node, isAlive bool) {
	var metadata nodeMetadata
	if ip, ok := netip.AddrFromSlice(n.Addr); ok && json.Unmarshal(n.Meta, &metadata) == nil && metadata.ID != d.self.id {
		d.peers.update(peer{nodeMetadata: metadata, member: n.Name, addr: netip.AddrPortFrom(ip.Unmap(), n.Port), isAlive: isAlive})
	}
}
