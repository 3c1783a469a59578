package cluster

import (
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/state"
)

// responseTimeout is how recent a peer's status must be for it to be sent anything but pings.
// It also bounds what can queue for a frozen peer.
const responseTimeout = 1500 * time.Millisecond

// peer is the latest run of another node.
type peer struct {
	nodeMetadata
	member string
	addr   netip.AddrPort
	// isAlive is the verdict of memberlist's failure detector.
	isAlive bool
	// status is its latest response, to a ping sent at pingedAt.
	status   *Status
	pingedAt time.Time
}

// isResponsive implies that status is not nil.
func (p peer) isResponsive() bool { return p.isAlive && time.Since(p.pingedAt) < responseTimeout }

// isServing reports whether the peer can own actors, or become a voter.
func (p peer) isServing() bool { return p.isResponsive() && p.status.Current && !p.status.Leaving }

// PeerTable has what is known about the other nodes. It duplicates memberlist's table, which cannot be read from
// within memberlist's callbacks.
type PeerTable struct {
	selfMember string
	createdAt  time.Time

	mu   sync.Mutex
	byID map[string]*peer
	// addrs also has addresses from handshakes, which can precede gossip.
	addrs map[string]string
	// statusReceived is closed and replaced at each status.
	statusReceived chan struct{}
}

func newPeerTable(selfMember string) *PeerTable {
	return &PeerTable{selfMember: selfMember, createdAt: time.Now(), byID: map[string]*peer{}, addrs: map[string]string{}, statusReceived: make(chan struct{})}
}

// IsMemberGone reports whether a run of a node is known to have ended, or to be unreachable.
// It is false just after this node starts, when no peer is known yet.
func (t *PeerTable) IsMemberGone(member string) bool {
	p, ok := t.findMember(member)
	return member != t.selfMember && (!ok || !p.isAlive) && time.Since(t.createdAt) > responseTimeout
}

// ResolveMember implements placement.Resolver.
func (t *PeerTable) ResolveMember(member string) (addr string, ok bool) {
	p, ok := t.findMember(member)
	if !ok || !p.isResponsive() {
		return "", false
	}
	return formatActorAddr(p.addr), true
}

// update applies a gossip event, unless it is about an earlier run.
func (t *PeerTable) update(p peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	previous := t.byID[p.ID]
	if previous != nil && previous.Boot > p.Boot {
		return
	}
	if previous != nil && previous.Boot == p.Boot {
		p.status, p.pingedAt = previous.status, previous.pingedAt
	}
	switch {
	case p.isAlive && (previous == nil || !previous.isAlive || previous.Boot != p.Boot):
		slog.Info("a node is up", "name", p.Name, "addr", p.addr)
		t.addrs[p.ID] = p.addr.String()
	case !p.isAlive && previous != nil && previous.isAlive:
		slog.Info("a node is down", "name", p.Name, "addr", p.addr)
	}
	t.byID[p.ID] = &p
}

func (t *PeerTable) setAddress(id, addr string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addrs[id] = addr
}

// getAddress returns a node's cluster address, or "" if it is unknown.
func (t *PeerTable) getAddress(id string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.addrs[id]
}

// list returns a copy of the peers, sorted by id.
func (t *PeerTable) list() []peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	peers := make([]peer, 0, len(t.byID))
	for _, p := range t.byID {
		peers = append(peers, *p)
	}
	slices.SortFunc(peers, func(a, b peer) int { return strings.Compare(a.ID, b.ID) })
	return peers
}

// get returns a copy of a peer. For an unknown id that is the zero peer, which is not alive.
func (t *PeerTable) get(id string) peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.byID[id]; p != nil {
		return *p
	}
	return peer{}
}

// getLimits returns the retention limits that a node has reported, or nil.
func (t *PeerTable) getLimits(id string) *state.RetentionLimits {
	if status := t.get(id).status; status.GetLevel() > 0 {
		return &state.RetentionLimits{AgeMs: status.RetainAgeMs, Bytes: status.RetainBytes}
	}
	return nil
}

// findMember returns false unless member is the latest run of its node.
func (t *PeerTable) findMember(member string) (peer, bool) {
	p := t.get(parseNodeID(member))
	return p, p.member == member
}

// recordStatus stores the response to a ping that was sent at pingedAt.
func (t *PeerTable) recordStatus(status *Status, pingedAt time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.byID[parseNodeID(status.Member)]; p != nil && p.member == status.Member {
		if p.status = status; pingedAt.After(p.pingedAt) {
			p.pingedAt = pingedAt
		}
		close(t.statusReceived)
		t.statusReceived = make(chan struct{})
	}
}

// watchStatus returns a channel that the next recorded status closes.
func (t *PeerTable) watchStatus() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.statusReceived
}

// markUnresponsive expires the status of the peers at actorAddr, and reports whether any was responsive.
func (t *PeerTable) markUnresponsive(actorAddr string) (wasResponsive bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.byID {
		if formatActorAddr(p.addr) == actorAddr {
			wasResponsive, p.pingedAt = wasResponsive || p.isResponsive(), time.Time{}
		}
	}
	return wasResponsive
}
