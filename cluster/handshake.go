package cluster

import (
	"errors"
	"time"

	"github.com/plaitlog/plait/cluster/transport"
	"github.com/plaitlog/plait/raftlog/state"
)

// handshaker is the transport.Handshaker. It admits a connection, and records what the peer's hello reveals.
type handshaker struct {
	self      *localNode
	peers     *PeerTable
	levels    *FeatureLevels
	clock     *clock
	conflicts *Conflicts
}

func (h *handshaker) BuildHello() transport.Hello {
	return transport.Hello{
		ID: h.self.id, Cluster: h.self.getClusterID(), Addr: h.self.addr.String(), Clock: wallClock().UnixMicro(), Level: state.MaxLevel, Status: h.conflicts.getStatus(),
	}
}

func (h *handshaker) ValidatePeer(hello transport.Hello) error {
	if hello.Status.IsStarting && h.self.getClusterID() == "" {
		return errors.New("its cluster may yet yield to another")
	}
	err := h.self.acceptClusterID(hello.Cluster, hello.Addr, h.peers)
	if errors.Is(err, errForeignCluster) {
		h.conflicts.handleForeignNode(h.BuildHello(), hello)
	}
	h.levels.setPeerLevel(hello.ID, hello.Level)
	if err == nil {
		err = h.levels.checkPeerLevel(hello.ID)
	}
	if err != nil {
		h.self.warnings.warnOnce("rejected the node at %s: %v", hello.Addr, err)
		return err
	}
	if hello.ID != h.self.id {
		h.peers.setAddress(hello.ID, hello.Addr)
		h.clock.recordSample(hello.ID, time.UnixMicro(hello.Clock))
	}
	return nil
}
