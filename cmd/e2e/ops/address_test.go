package ops

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestAMemberRestartsAtAnotherAddress(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 3)
	l := startLoad(cluster)
	moved, others := cluster.WaitForRoles()
	requireNoError(t, moved.Kill())
	moved.ClusterAddr = reservePorts(t).Addr(0)
	cluster.StartNodes(moved)
	for _, n := range cluster.Nodes {
		cluster.NewClient(n).WaitForFields("/v1/cluster", fixture.BuildMemberFields(moved, M{"addr": moved.ClusterAddr, "status": "alive", "voter": true}))
	}
	requireNoError(t, others[0].Kill())
	l.waitForProgress()

	// Then all three nodes rotate their addresses at once.
	requireNoError(t, moved.Kill())
	requireNoError(t, others[1].Kill())
	moved.ClusterAddr, others[0].ClusterAddr, others[1].ClusterAddr = others[0].ClusterAddr, others[1].ClusterAddr, moved.ClusterAddr
	cluster.StartNodes(cluster.Nodes...)
	cluster.WaitForMembers(cluster.Nodes)
	l.stopAndVerify()
}

func TestPeersReachANodeAtItsAdvertisedAddress(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	outside, inside := reservePorts(t), reservePorts(t)
	forwardPackets(t, outside.Addr(0), inside.Addr(0))
	forwardStreams(t, outside.Addr(0), inside.Addr(0))
	forwardStreams(t, outside.Addr(1), inside.Addr(1))
	n := cluster.AddNode("--cluster-listen", inside.Addr(0), "--advertise", outside.Addr(0))
	cluster.WaitForMembers(cluster.Nodes)
	cluster.NewFirstClient().Get("/v1/cluster").ExpectFields(fixture.BuildMemberFields(n, M{"addr": outside.Addr(0)}))
	startLoad(cluster).stopAndVerify()
}

// This happens with a host name that has two addresses, or that resolves to loopback on its own host.
func TestAMemberIsNotRedialedAtASecondAddress(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartWithOptions(t, localcluster.Options{Secret: clusterSecret})
	first, ports := cluster.Nodes[0], reservePorts(t)
	second, unreachable := ports.Addr(0), ports.Addr(1)
	connectionCount, attemptCount := forwardStreams(t, second, first.ClusterAddr), forwardStreams(t, unreachable, ports.Addr(2))
	cluster.AddNode("--join", second+","+unreachable)
	cluster.WaitForMembers(cluster.Nodes)
	after := func(n int64) int64 {
		until := attemptCount.Load() + n
		clustertest.WaitUntil(t, "connection attempts to the unreachable address", func() bool { return attemptCount.Load() >= until })
		return connectionCount.Load()
	}
	clustertest.WaitUntil(t, "the connection attempts to stop", func() bool { return after(0) == after(3) && connectionCount.Load() > 0 })

	requireNoError(t, first.Kill())
	before := connectionCount.Load()
	clustertest.WaitUntil(t, "a connection attempt after the node is killed", func() bool { return connectionCount.Load() > before })
}

func TestAClusterFormsOverIPv6AndByName(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("needs IPv6 on loopback:", err)
	}
	requireNoError(t, l.Close())
	cluster := fixture.StartWithOptions(t, localcluster.Options{Nodes: 3, Configure: func(i int, n *localcluster.Node) {
		n.ClusterAddr = strings.Replace(n.ClusterAddr, "127.0.0.1", []string{"[::1]", "[::1]", "localhost"}[i], 1)
	}})
	cluster.WaitForMembers(cluster.Nodes)
	cluster.NewFirstClient().Get("/v1/cluster").ExpectFields(fixture.BuildMemberFields(cluster.Nodes[1], M{"addr": cluster.Nodes[1].ClusterAddr}))
	startLoad(cluster).stopAndVerify()
}

// forwardStreams and forwardPackets map a port, as a container's host does.
func forwardStreams(t *testing.T, from, to string) (connectionCount *atomic.Int64) {
	connectionCount = new(atomic.Int64)
	listener, err := net.Listen("tcp", from)
	requireNoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		_ = dst.Close()
	}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			connectionCount.Add(1)
			if out, err := net.Dial("tcp", to); err != nil {
				_ = in.Close()
			} else {
				go pipe(in, out)
				go pipe(out, in)
			}
		}
	}()
	return connectionCount
}

// Gossip replies to the address inside a packet, so forwarding one direction is enough.
func forwardPackets(t *testing.T, from, to string) {
	in, err := net.ListenPacket("udp", from)
	requireNoError(t, err)
	t.Cleanup(func() { _ = in.Close() })
	target, err := net.ResolveUDPAddr("udp", to)
	requireNoError(t, err)
	go func() {
		packet := make([]byte, 65536)
		for n, _, err := in.ReadFrom(packet); err == nil; n, _, err = in.ReadFrom(packet) {
			_, _ = in.WriteTo(packet[:n], target)
		}
	}()
}
