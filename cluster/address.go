package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/go-sockaddr"

	"github.com/plaitlog/plait/raftlog/async"
)

// actorPortOffset is the distance from a node's cluster port to the port of its actor system.
const actorPortOffset = 1

// formatActorAddr returns the actor address of the node with the given cluster address.
func formatActorAddr(addr netip.AddrPort) string {
	return netip.AddrPortFrom(addr.Addr(), addr.Port()+actorPortOffset).String()
}

// resolveAdvertisedAddr returns the address that peers dial. An unspecified host becomes a private address of this machine.
func resolveAdvertisedAddr(hostPort string) (netip.AddrPort, error) {
	addr, err := net.ResolveTCPAddr("tcp", hostPort)
	if err != nil || addr.Port == 0 || addr.Port == 65535 {
		return netip.AddrPort{}, fmt.Errorf("%q is not a cluster address: give HOST:PORT, with a port from 1 to 65534 (%w)", hostPort, cmp.Or(err, errors.New("bad port")))
	}
	if addr.Zone != "" {
		return netip.AddrPort{}, fmt.Errorf("%q has a zone, which gossip cannot carry: give --advertise an address that is not link-local", hostPort)
	}
	if addr.IP == nil || addr.IP.IsUnspecified() {
		ip, _ := sockaddr.GetPrivateIP()
		if addr.IP = net.ParseIP(ip); addr.IP == nil {
			return netip.AddrPort{}, errors.New("this machine has no private address to advertise to its peers: set one with --advertise")
		}
	}
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), uint16(addr.Port)), nil
}

const resolveInterval = time.Second

// ErrAddressChanged means that the advertised name now has another address. The node must be opened again.
var ErrAddressChanged = errors.New("the advertised name has a new address")

// WaitForAddress returns once the advertised name resolves, or ctx ends. A name is often published only after its host has started.
func WaitForAddress(ctx context.Context, config Config) {
	for warnings := new(warningLog); !config.isStandalone(); {
		_, err := resolveAdvertisedAddr(config.getAdvertised())
		if _, isLookupError := errors.AsType[*net.DNSError](err); !isLookupError {
			return
		}
		if warnings.warnOnce("cannot look up this node's address %s, and will keep trying", config.getAdvertised()); !async.Sleep(ctx, resolveInterval/4) {
			return
		}
	}
}

// checkAdvertisedAddr reports ErrAddressChanged, unless some peer reaches this node at the address that it has.
func checkAdvertisedAddr(ctx context.Context, self *localNode, peers *PeerTable) {
	host, _, _ := net.SplitHostPort(self.config.getAdvertised())
	if _, err := netip.ParseAddr(host); err == nil || host == "" || slices.ContainsFunc(peers.list(), peer.isResponsive) {
		return
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err == nil && !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return ip.Unmap() == self.addr.Addr() }) {
		self.fail(ErrAddressChanged)
	}
}
