package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	pingInterval = 200 * time.Millisecond
	statusHost   = "status"
)

// actorSender is the part of placement.System that reaches a peer before it is responsive.
type actorSender interface {
	SendToAddress(addr, member, hostName string, message proto.Message)
}

// statusSource describes this node, in response to a ping that may be nil.
type statusSource interface{ buildStatus(*Ping) *Status }

// statusExchange pings peers and responds to their pings. It uses the actors' connections, so a response also
// proves that those work.
type statusExchange struct {
	self   *localNode
	peers  *PeerTable
	levels *FeatureLevels
	clock  *clock
	sender actorSender
	source statusSource
	// onStatus is called after a peer's status is recorded.
	onStatus func()
}

// pingPeers requests the status of each live peer. A ping also flushes a message that Proto.Actor's endpoint
// writer has missed, which it otherwise holds until the next one arrives.
func (e *statusExchange) pingPeers() {
	ping := &Ping{Member: e.self.member, Sent: int64(time.Since(e.self.startedAt))}
	for _, p := range e.peers.list() {
		if p.isAlive {
			e.send(p, ping)
		}
	}
}

// refreshStatuses pings the peers, and waits up to timeout for the responsive ones.
func (e *statusExchange) refreshStatuses(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	e.pingPeers()
	for ctx.Err() == nil {
		received := e.peers.watchStatus()
		if !slices.ContainsFunc(e.peers.list(), func(p peer) bool { return p.isResponsive() && p.pingedAt.Before(start) }) {
			return
		}
		select {
		case <-received:
		case <-ctx.Done():
		}
	}
}

// broadcastStatus sends this node's status to each live peer without waiting for its ping.
func (e *statusExchange) broadcastStatus() {
	for _, p := range e.peers.list() {
		if p.isAlive {
			e.send(p, e.source.buildStatus(&Ping{Member: p.member}))
		}
	}
}

func (e *statusExchange) send(p peer, message proto.Message) {
	e.sender.SendToAddress(formatActorAddr(p.addr), p.member, statusHost, message)
}

func (e *statusExchange) receive(message any) {
	switch m := message.(type) {
	case *Ping:
		if p, ok := e.peers.findMember(m.Member); ok {
			e.send(p, e.source.buildStatus(m))
		}
	case *Status:
		e.handleStatus(m)
	}
}

func (e *statusExchange) handleStatus(status *Status) {
	if status.Ping.GetMember() != e.self.member || e.self.acceptClusterID(status.Cluster, "", e.peers) != nil {
		return
	}
	id, pingedAt := parseNodeID(status.Member), e.self.startedAt.Add(time.Duration(status.Ping.Sent))
	// The round-trip time bounds the error of a clock sample.
	if status.Ping.Sent > 0 && time.Since(pingedAt) < maxSkew/2 {
		e.clock.recordSample(id, time.UnixMicro(status.Clock))
	}
	e.levels.setPeerLevel(id, int(status.Level))
	e.peers.recordStatus(status, pingedAt)
	e.onStatus()
	if status.Removed {
		e.self.fail(errors.New("this node has been removed from its cluster: to add it again, start it on an empty data directory"))
	}
}

// statusLog is the part of the log that a Status describes.
type statusLog interface {
	metadataReader
	FindMember(id string) (consensus.Member, bool)
	IsCaughtUp() bool
	AppliedIndex() uint64
}

// statusBuilder is the statusSource.
type statusBuilder struct {
	self        *localNode
	peers       *PeerTable
	log         statusLog
	disk        diskMonitor
	countActors func() map[string]int64
}

func (b *statusBuilder) buildStatus(ping *Ping) *Status {
	config := &b.self.config
	status := &Status{
		Member: b.self.member, Ping: ping, Clock: wallClock().UnixMicro(), Cluster: b.self.getClusterID(), Expect: int32(config.BootstrapExpect),
		Current: b.log.IsCaughtUp(), Leaving: b.self.isLeaving.Load(), AppliedIndex: b.log.AppliedIndex(), Actors: b.countActors(),
		Level: state.MaxLevel, Release: config.Release, DiskLow: b.disk.IsLow(), DiskFreeBytes: b.disk.FreeBytes(),
		RetainAgeMs: config.Log.Retention.AgeMs, RetainBytes: config.Log.Retention.Bytes,
	}
	if status.Cluster == "" {
		status.Founders = listBootstrapCandidates(b.self.id, b.peers.list())
	}
	senderID := parseNodeID(ping.GetMember())
	if _, isMember := b.log.FindMember(senderID); !isMember {
		status.Removed = isRemoved(b.log, senderID)
	}
	return status
}
