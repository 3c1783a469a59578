// Package service is what the HTTP layer calls: it admits requests, routes commands to their actors, and opens feeds.
package service

import (
	"context"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/actors/edge"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// Service wires one node's actors to its cluster and log.
type Service struct {
	Reads    *Reads
	Commands *Commands
	Appender *Appender
	Feeds    *Feeds
	Quotas   *quota.Table

	edges        *edge.Host
	proposer     *consensus.Proposer
	isMemberGone func(member string) bool

	endLongPolls, cancel context.CancelFunc
	tasks                sync.WaitGroup
}

// Start registers the actors and starts the cluster.
func Start(c *cluster.Cluster, settings edge.Settings, quotas *quota.Table) (*Service, error) {
	log, system := c.Log, c.Actors
	ctx, cancel := context.WithCancel(context.Background())
	polling, endLongPolls := context.WithCancel(ctx)

	env := &actors.Environment{
		Self: system.Self(), Messenger: system, Outbox: log.Outbox, GetSlot: log.Replica.Slots.Get,
		CommitBarrier: func() error { return log.Proposer.CommitBarrier(ctx) },
	}
	register := func(kind string, newActor func(identity string) actor.Actor) *actors.Router {
		return &actors.Router{Kind: system.RegisterKind(kind, newActor), Self: system.Self(), Proposer: log.Proposer}
	}
	strands := register(actors.Strands, env.NewStrand)
	publications := register(actors.Publications, env.NewPublication)
	slots := register(actors.Slots, env.NewSlot)
	edges := edge.NewHost(ctx, edge.Config{
		Settings: settings, NodeName: c.Name, System: system, Slots: slots, Outbox: log.Outbox,
		Replica: log.Replica, Records: log.Records, Hub: log.Hub, Quotas: quotas, HasLostQuorum: log.Health.HasLostQuorum,
	})

	reads := &Reads{barrier: log.Barrier, proposer: log.Proposer, replica: log.Replica}
	s := &Service{
		Reads:    reads,
		Quotas:   quotas,
		Commands: &Commands{reads: reads, replica: log.Replica, proposer: log.Proposer, publications: publications, slots: slots, requireLevel: c.Levels.RequireLevel},
		Appender: &Appender{ctx: ctx, admission: newAdmission(), strands: strands, records: log.Records, checkDiskSpace: c.Disks.CheckDiskSpace},
		Feeds:    &Feeds{reads: reads, log: log, edges: edges, quotas: quotas, closing: polling.Done()},
		edges:    edges, proposer: log.Proposer, isMemberGone: c.Peers.IsMemberGone, endLongPolls: endLongPolls, cancel: cancel,
	}
	system.RegisterHost(actors.EdgesHost, s.receive)
	s.tasks.Go(edges.Run)
	return s, c.Start(edges.NotifyPlacementChanged)
}

func (s *Service) receive(message any) {
	switch m := message.(type) {
	case *actors.Refused:
		s.proposer.Reject(m.Origin, m.Seq, problem.New(problem.Overloaded, "%s", m.Detail))
	case *actors.Recall:
		s.edges.DeliverRecall(m)
	}
}

// CountStreams returns the number of streams on this node.
func (s *Service) CountStreams() int { return s.edges.CountStreams() }

// IsConnected reports whether a slot's holder is a stream that may still be open.
func (s *Service) IsConnected(slot *state.Slot) bool {
	return slot.Holder != state.Holder{} && !s.isMemberGone(slot.Holder.Member)
}

// CloseStreams ends every stream and long poll, and rejects new streams.
func (s *Service) CloseStreams() {
	s.endLongPolls()
	s.edges.CloseStreams()
}

// Close follows CloseStreams. It waits until the streams' cursors are saved, or ctx ends.
func (s *Service) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, s.cancel)()
	s.edges.WaitForStreams()
	s.cancel()
	s.tasks.Wait()
}
