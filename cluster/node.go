package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/cluster/datadir"
)

var errForeignCluster = errors.New("it belongs to another cluster")

// localNode is this node's identity and lifecycle state.
type localNode struct {
	config Config
	dir    *datadir.Directory
	// id belongs to the data directory. member identifies this run: it is the id and the boot number.
	id, name, member string
	// addr is the advertised cluster address. It is zero on a standalone node.
	addr      netip.AddrPort
	startedAt time.Time
	warnings  *warningLog

	isLeaving atomic.Bool
	failed    chan error
}

func newLocalNode(config Config, dir *datadir.Directory) (n *localNode, err error) {
	identity := dir.Identity()
	n = &localNode{
		config: config, dir: dir, id: identity.ID, name: cmp.Or(config.Name, identity.Name, deriveName(&config)),
		member: fmt.Sprintf("%s.%d", identity.ID, identity.BootCount+1), startedAt: time.Now(), warnings: new(warningLog), failed: make(chan error, 1),
	}
	if !config.isStandalone() {
		n.addr, err = resolveAdvertisedAddr(config.getAdvertised())
	}
	return n, err
}

// parseNodeID returns the node id within a member name.
func parseNodeID(member string) string {
	id, _, _ := strings.Cut(member, ".")
	return id
}

func deriveName(config *Config) string {
	host, _ := os.Hostname()
	_, port, _ := net.SplitHostPort(config.getAdvertised())
	return cmp.Or(host[:min(len(host), 64)], "node") + "-" + port
}

// recordBoot persists this run's name and boot number, once the log has opened with memberCount members.
func (n *localNode) recordBoot(memberCount int) error {
	if identity := n.dir.Identity(); n.config.isStandalone() && (memberCount > 1 || len(identity.Peers) > 0 || identity.MustJoin) {
		return errors.New("this data directory belongs to a cluster of several nodes: set PLAIT_CLUSTER_SECRET")
	}
	return n.dir.Update(func(identity *datadir.Identity) error {
		// Only the node that bootstrapped can have members before it has a cluster id.
		if identity.Cluster == "" && memberCount > 0 {
			identity.Cluster = identity.ID
		}
		identity.IsForced = identity.IsForced || identity.ForceSingleMember
		identity.Name, identity.BootCount, identity.ForceSingleMember, identity.Conflict = n.name, identity.BootCount+1, false, nil
		return nil
	})
}

// getClusterID returns the id of this node's cluster, or "" until it has one.
func (n *localNode) getClusterID() string { return n.dir.Identity().Cluster }

// acceptClusterID rejects the id of another cluster. A node that has none permanently adopts the first that it sees,
// and stores with it the addresses of the nodes that it has met, so that it is never taken for a sole node.
func (n *localNode) acceptClusterID(clusterID, senderAddr string, peers *PeerTable) error {
	if localID := n.getClusterID(); clusterID == "" || clusterID == localID {
		return nil
	} else if localID != "" {
		return errForeignCluster
	}
	addrs := []string{senderAddr}
	for _, p := range peers.list() {
		addrs = append(addrs, peers.getAddress(p.ID))
	}
	slices.Sort(addrs)
	addrs = slices.DeleteFunc(slices.Compact(addrs), func(addr string) bool { return addr == "" || addr == n.addr.String() })
	return n.dir.Update(func(identity *datadir.Identity) error {
		if identity.Cluster != "" && identity.Cluster != clusterID {
			return errForeignCluster
		}
		identity.Cluster, identity.Peers = clusterID, addrs
		return nil
	})
}

// fail reports that this node cannot continue as a member. Only the first error is delivered.
func (n *localNode) fail(err error) {
	select {
	case n.failed <- err:
	default:
	}
}

// warningLog deduplicates warnings, so that a persistent condition logs one line.
type warningLog struct{ logged sync.Map }

func (w *warningLog) warnOnce(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if _, isDuplicate := w.logged.LoadOrStore(message, true); !isDuplicate {
		slog.Warn(message)
	}
}
