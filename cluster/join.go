package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/plaitlog/plait/cluster/transport"
	"github.com/plaitlog/plait/raftlog/async"
)

const (
	joinInterval    = 200 * time.Millisecond
	joinListTimeout = 3 * time.Second
	// startupPeriod is how long after its start a node can be stopped by rejections.
	startupPeriod = 15 * time.Second
)

// peerProber identifies the node at an address.
type peerProber interface {
	Handshake(ctx context.Context, addr string, c transport.ChannelID) (transport.Hello, error)
}

// gossipJoiner merges the gossip state of the node at an address.
type gossipJoiner interface{ join(addr string) error }

// joiner dials every address that should have a responsive member and does not.
// Memberlist alone stops contacting a node after a long partition.
type joiner struct {
	self       *localNode
	peers      *PeerTable
	prober     peerProber
	gossip     gossipJoiner
	isCaughtUp func() bool
	buildHello func() transport.Hello

	attempts sync.WaitGroup
	// idsByAddr maps an address to the id of the node last seen there. A host name can resolve to addresses that its node does not advertise.
	idsByAddr sync.Map

	mu sync.Mutex
	// inProgress has the targets with a running attempt. rejectedBy has the --join entries whose last attempt was rejected.
	inProgress, rejectedBy map[string]bool
}

func newJoiner(self *localNode, peers *PeerTable, prober peerProber, gossip gossipJoiner, isCaughtUp func() bool, buildHello func() transport.Hello) *joiner {
	return &joiner{
		self: self, peers: peers, prober: prober, gossip: gossip, isCaughtUp: isCaughtUp, buildHello: buildHello,
		inProgress: map[string]bool{}, rejectedBy: map[string]bool{},
	}
}

// run returns once ctx and every attempt have ended.
func (j *joiner) run(ctx context.Context) {
	runPeriodically(ctx, joinInterval, func() { j.startAttempts(ctx) })
	j.attempts.Wait()
}

// dialJoinList tries each --join entry once, and returns when all have responded or failed.
func (j *joiner) dialJoinList(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, joinListTimeout)
	defer cancel()
	var attempts sync.WaitGroup
	for _, target := range j.self.config.Join {
		attempts.Go(func() { _ = j.joinTarget(ctx, target) }) // a later attempt reports a rejection
	}
	attempts.Wait()
}

func (j *joiner) startAttempts(ctx context.Context) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, target := range slices.Concat(j.self.config.Join, j.self.dir.Identity().Peers) {
		if !j.inProgress[target] {
			j.inProgress[target] = true
			j.attempts.Go(func() {
				rejection := j.joinTarget(ctx, target)
				// A node in a quorum backs off, to spend less on DNS lookups and on members that are down.
				if j.isCaughtUp() {
					async.Sleep(ctx, joinInterval)
				}
				j.finishAttempt(target, rejection)
			})
		}
	}
}

// joinTarget joins each address of target. It returns an error only for a wrong secret, or another cluster that does not yield.
func (j *joiner) joinTarget(ctx context.Context, target string) (rejection error) {
	host, portText, _ := net.SplitHostPort(target)
	port, _ := strconv.ParseUint(portText, 10, 16)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil && ctx.Err() == nil {
		j.self.warnings.warnOnce("cannot look up %s, and will keep trying", host)
	}
	for _, ip := range ips {
		addr := netip.AddrPortFrom(ip.Unmap(), uint16(port))
		if j.isJoined(addr) {
			continue
		}
		// Memberlist flattens errors into text, so the cause of a rejection needs a separate handshake.
		hello, err := j.prober.Handshake(ctx, addr.String(), transport.GossipChannel)
		if err == nil {
			j.idsByAddr.Store(addr, hello.ID)
			_ = j.gossip.join(addr.String()) // the next attempt retries
		} else if errors.Is(err, transport.ErrWrongSecret) || errors.Is(err, errForeignCluster) && !mustYield(hello, j.buildHello()) {
			rejection = err
		}
	}
	return rejection
}

// isJoined reports whether addr belongs to this node or to a responsive peer.
func (j *joiner) isJoined(addr netip.AddrPort) bool {
	if addr == j.self.addr || slices.ContainsFunc(j.peers.list(), func(p peer) bool { return p.addr == addr && p.isResponsive() }) {
		return true
	}
	// Outside a quorum it dials anyway, because a load balancer's address may reach another node next time.
	id, isKnown := j.idsByAddr.Load(addr)
	return isKnown && j.isCaughtUp() && (id == j.self.id || j.peers.get(id.(string)).isResponsive())
}

// finishAttempt stops a starting node that most of its --join list rejects, because it is then the misconfigured one.
func (j *joiner) finishAttempt(target string, rejection error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.inProgress, target)
	delete(j.rejectedBy, target)
	if rejection == nil {
		return
	}
	joinList, uptime := j.self.config.Join, time.Since(j.self.startedAt)
	if slices.Contains(joinList, target) {
		j.rejectedBy[target] = true
	}
	switch err := fmt.Errorf("cannot join %s: %w", target, rejection); {
	case 2*len(j.rejectedBy) > len(joinList) && uptime < startupPeriod && len(j.peers.list()) == 0:
		j.self.fail(err)
	case errors.Is(rejection, transport.ErrWrongSecret) && uptime > 2*joinInterval:
		j.self.warnings.warnOnce("%v", err)
	}
}
