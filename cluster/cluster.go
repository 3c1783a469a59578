// Package cluster makes one node a member of a cluster. It discovers peers with memberlist, bootstraps or joins
// a raft group, reconciles raft's membership with the peers, and places actors on the responsive members.
//
// Each of those jobs has its own type. Cluster only connects, starts and stops them.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cluster/placement"
	"github.com/plaitlog/plait/cluster/transport"
	"github.com/plaitlog/plait/raftlog"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/replica"
)

// Config describes a node.
type Config struct {
	// Log configures the replica. Open fills in its identity, channels and clock.
	Log raftlog.Config
	// Name may be empty: the node then keeps its stored name, or derives one from its host and port.
	Name string
	// HTTP is the node's URL and Release its version, for display.
	HTTP, Release string
	// Without a Secret the node is standalone, and opens no cluster port.
	Secret            string
	Listen, Advertise string
	Join              []string
	// BootstrapExpect is the number of voters to bootstrap with, or 0 if it was not given.
	BootstrapExpect int
	NonVoter        bool
}

func (c *Config) getAdvertised() string { return cmp.Or(c.Advertise, c.Listen) }

func (c *Config) isStandalone() bool { return c.Secret == "" }

// Cluster is this node's participation in a cluster.
type Cluster struct {
	// Name is the node's name, which survives a restart.
	Name      string
	Log       *raftlog.Log
	Actors    *placement.System
	Peers     *PeerTable
	Levels    *FeatureLevels
	Disks     *DiskGuard
	Reporter  *Reporter
	Remover   *Remover
	Conflicts *Conflicts

	self       *localNode
	handshaker *handshaker
	port       *transport.Port
	placer     *placer
	status     *statusExchange
	// gossip is nil on a standalone node.
	gossip *gossip

	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// raftGroup combines the parts of the log. Each component declares the subset that it uses as an interface.
type raftGroup struct {
	*consensus.Node
	*consensus.Membership
	*consensus.Health
	*consensus.Proposer
	*consensus.Barrier
	*replica.Replica
	*raftlog.Log
}

func newRaftGroup(l *raftlog.Log) raftGroup {
	return raftGroup{l.Node, l.Membership, l.Health, l.Proposer, l.Barrier, l.Replica, l}
}

// Open binds the cluster's ports and opens the replica. The caller registers its kinds of actor, and then calls Start.
func Open(config Config, dir *datadir.Directory) (*Cluster, error) {
	keys, err := deriveKeys(&config)
	if err != nil {
		return nil, err
	}
	self, err := newLocalNode(config, dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: self.name, Peers: newPeerTable(self.member), Levels: new(FeatureLevels), Conflicts: &Conflicts{self: self}, self: self, cancel: func() {}}
	clock := &clock{selfID: self.id, warnings: self.warnings}
	c.handshaker = &handshaker{self, c.Peers, c.Levels, clock, c.Conflicts}
	if err := c.bindPorts(keys, c.handshaker); err != nil {
		return nil, fmt.Errorf("cannot use the cluster port: %w: give another --cluster-listen", err)
	}
	if err := c.openLog(clock); err != nil {
		return nil, err
	}
	group := newRaftGroup(c.Log)
	clock.setMembers(group)
	c.Levels.setLog(group)
	c.Conflicts.setLog(group)
	if err := self.recordBoot(len(group.ListMembers())); err != nil {
		return nil, err
	}

	c.Actors = placement.NewSystem(self.member, c.Peers, config.Log.Fail)
	c.Disks = &DiskGuard{selfName: self.name, disk: c.Log.Disk}
	c.placer = &placer{self: self, peers: c.Peers, router: c.Actors, disks: c.Disks, onMemberRemoved: group.ResendAll}
	c.status = &statusExchange{
		self: self, peers: c.Peers, levels: c.Levels, clock: clock, sender: c.Actors, onStatus: c.placer.update,
		source: &statusBuilder{self, c.Peers, group, c.Log.Disk, c.Actors.CountActors},
	}
	c.Remover = &Remover{self.id, c.Peers, group, c.status.refreshStatuses}
	c.Reporter = &Reporter{self, c.Peers, group, c.status.refreshStatuses, c.status.source}
	if config.isStandalone() {
		return c, nil
	}
	return c, c.startRemoteActors(keys)
}

func deriveKeys(config *Config) (transport.Keys, error) {
	if !config.isStandalone() {
		return transport.DeriveKeys(config.Secret)
	}
	if len(config.Join) > 0 || config.BootstrapExpect > 1 {
		return transport.Keys{}, fmt.Errorf("a cluster needs PLAIT_CLUSTER_SECRET: set it to the same %d or more characters on every node", transport.MinSecretLength)
	}
	return transport.Keys{}, nil
}

func (c *Cluster) bindPorts(keys transport.Keys, h transport.Handshaker) (err error) {
	if c.self.config.isStandalone() {
		c.port, err = transport.Open("", keys, h)
		return err
	}
	if c.port, err = transport.Open(c.self.config.Listen, keys, h); err == nil {
		c.gossip, err = openGossip(c.self, c.Peers, c.port, keys.Gossip)
	}
	return err
}

func (c *Cluster) openLog(clock *clock) (err error) {
	config := c.self.config.Log
	config.Dir, config.ID, config.Name = c.self.dir.Dir, c.self.id, c.Name
	config.Channels, config.Now, config.GetPeerLevel = openChannels(c.port, c.Peers), clock.now, c.Levels.getPeerLevel
	config.ForceSingleMember, config.GetPeerLimits, config.ExpendablePattern = c.self.dir.Identity().ForceSingleMember, c.Peers.getLimits, c.self.dir.GetQuarantinePattern()
	c.Log, err = raftlog.Open(config)
	return err
}

func (c *Cluster) startRemoteActors(keys transport.Keys) error {
	host, portText, _ := net.SplitHostPort(c.self.config.Listen)
	port, _ := strconv.Atoi(portText)
	err := c.Actors.StartRemote(placement.RemoteConfig{
		Host: host, Port: port + actorPortOffset, AdvertisedAddr: formatActorAddr(c.self.addr), TLS: keys.TLS, Dial: transport.DialTCP,
		OnDisconnect: func(addr string) {
			if c.Peers.markUnresponsive(addr) {
				go c.placer.update()
			}
		},
	})
	if err != nil {
		return fmt.Errorf("cannot use the port after the cluster port, which actors need: %w: give another --cluster-listen", err)
	}
	return c.Actors.RegisterBlockingHost(statusHost, c.status.receive)
}

// Start joins the other nodes. A sole voter first makes sure that none of them has a cluster to which it must yield.
// Start calls onPlacementChange whenever actors may have moved to another member.
func (c *Cluster) Start(onPlacementChange func()) error {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel, c.placer.onChange = cancel, onPlacementChange
	group := newRaftGroup(c.Log)
	startPeriodic := func(interval time.Duration, task func()) {
		c.tasks.Go(func() { runPeriodically(ctx, interval, task) })
	}
	if c.gossip != nil {
		if err := c.gossip.start(); err != nil {
			return err
		}
		joiner := newJoiner(c.self, c.Peers, c.port, c.gossip, group.IsCaughtUp, c.handshaker.BuildHello)
		c.tasks.Go(c.port.Serve)
		if c.Conflicts.isStarting.Load() {
			if joiner.dialJoinList(ctx); len(c.self.failed) > 0 {
				return errors.Join(<-c.self.failed, c.Close())
			}
			c.Conflicts.isStarting.Store(false)
		}
		c.tasks.Go(func() { joiner.run(ctx) })
		startPeriodic(resolveInterval, func() { checkAdvertisedAddr(ctx, c.self, c.Peers) })
		startPeriodic(pingInterval, c.status.pingPeers)
	}
	bootstrapper := &bootstrapper{self: c.self, peers: c.Peers, group: group}
	reconciler := &reconciler{c.self, c.Peers, c.Levels, group, c.Remover.confirmQuorumWithout}
	startPeriodic(pingInterval, c.placer.update)
	startPeriodic(bootstrapInterval, func() { bootstrapper.tick(ctx) })
	startPeriodic(reconcileInterval, func() { reconciler.reconcile(ctx) })
	c.tasks.Go(func() { c.Actors.RunSweeper(ctx) })
	return nil
}

// runPeriodically runs task immediately, and then after each interval until ctx ends.
func runPeriodically(ctx context.Context, interval time.Duration, task func()) {
	for ticks := time.Tick(interval); ; {
		task()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Failed delivers the error that prevents this node from continuing as a member.
func (c *Cluster) Failed() <-chan error { return c.self.failed }

// Drain tells the other members to place no more actors on this node.
func (c *Cluster) Drain() {
	c.self.isLeaving.Store(true)
	c.status.broadcastStatus()
}

// Close transfers leadership, closes the replica and leaves the cluster.
func (c *Cluster) Close() error {
	c.cancel()
	err := c.Log.Close()
	if c.gossip != nil {
		err = errors.Join(err, c.gossip.close())
	}
	c.Actors.Close()
	err = errors.Join(err, c.port.Close())
	c.tasks.Wait()
	return err
}
