package cluster

import (
	"sync"

	"github.com/plaitlog/plait/cluster/placement"
)

// actorRouter is the part of placement.System that routes by membership.
type actorRouter interface {
	SetMembers([]placement.Member) (added, removed bool)
}

// placer decides which members can own actors.
type placer struct {
	self   *localNode
	peers  *PeerTable
	router actorRouter
	disks  *DiskGuard
	// onMemberRemoved precedes onChange. Messages to the removed member may have been lost.
	onMemberRemoved, onChange func()

	// mu prevents concurrent updates from being published out of order.
	mu sync.Mutex
}

func (p *placer) update() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var members []placement.Member
	var lowDiskPeer *string
	for _, peer := range p.peers.list() {
		if !peer.isServing() {
			continue
		}
		members = append(members, placement.Member{Name: peer.member, NodeID: peer.ID, Addr: formatActorAddr(peer.addr)})
		if peer.status.DiskLow {
			lowDiskPeer = new(peer.Name)
		}
	}
	if !p.self.isLeaving.Load() {
		members = append(members, placement.Member{Name: p.self.member, NodeID: p.self.id})
	}
	p.disks.setLowPeer(lowDiskPeer)
	added, removed := p.router.SetMembers(members)
	if removed {
		p.onMemberRemoved()
	}
	if added || removed {
		p.onChange()
	}
}
