package cluster

import (
	"context"
	"errors"
	"net"

	"github.com/plaitlog/plait/cluster/transport"
	"github.com/plaitlog/plait/raftlog/consensus"
)

// memberChannel is a consensus.Channel: one channel of the cluster port, dialed by node id.
type memberChannel struct {
	net.Listener
	id    transport.ChannelID
	port  *transport.Port
	peers *PeerTable
}

func openChannels(port *transport.Port, peers *PeerTable) consensus.Channels {
	open := func(id transport.ChannelID) consensus.Channel { return memberChannel{port.Listen(id), id, port, peers} }
	return consensus.Channels{
		Raft: open(transport.RaftChannel), Forward: open(transport.ForwardChannel), Segments: open(transport.SegmentsChannel), Reads: open(transport.ReadsChannel),
	}
}

func (c memberChannel) Dial(ctx context.Context, nodeID string) (net.Conn, error) {
	addr := c.peers.getAddress(nodeID)
	if addr == "" {
		return nil, errors.New("its address is not known yet")
	}
	return c.port.Dial(ctx, addr, nodeID, c.id)
}
