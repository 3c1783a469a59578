package cluster

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/plaitlog/plait/cluster/transport"
)

// packetVersion is the first byte of every packet that a node sends. Memberlist does not authenticate
// that byte. If it is 0, memberlist strips padding that a valid packet lacks, and panics.
const packetVersion = 1

// gossipTransport is the memberlist.Transport. Its streams share the cluster port with raft.
type gossipTransport struct {
	advertisedAddr netip.AddrPort
	port           *transport.Port
	udp            net.PacketConn
	packets        chan *memberlist.Packet
	closed         chan struct{}
	reader         sync.WaitGroup
}

func openGossipTransport(listenAddr string, advertisedAddr netip.AddrPort, port *transport.Port) (*gossipTransport, error) {
	udp, err := net.ListenPacket("udp", listenAddr)
	if err != nil {
		return nil, err
	}
	return &gossipTransport{advertisedAddr: advertisedAddr, port: port, udp: udp, packets: make(chan *memberlist.Packet), closed: make(chan struct{})}, nil
}

func (t *gossipTransport) start() { t.reader.Go(t.readPackets) }

func (t *gossipTransport) readPackets() {
	for buf := make([]byte, 65536); ; {
		n, from, err := t.udp.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil || n == 0 || buf[0] != packetVersion {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buf[:n]), From: from, Timestamp: time.Now()}:
		case <-t.closed:
			return
		}
	}
}

func (t *gossipTransport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.advertisedAddr.Addr().AsSlice(), int(t.advertisedAddr.Port()), nil
}

func (t *gossipTransport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := net.ResolveUDPAddr("udp", addr)
	if err == nil {
		_, err = t.udp.WriteTo(packet, to)
	}
	return time.Now(), err
}

func (t *gossipTransport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.port.Dial(ctx, addr, "", transport.GossipChannel)
}

func (t *gossipTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *gossipTransport) StreamCh() <-chan net.Conn           { return t.port.Conns(transport.GossipChannel) }

func (t *gossipTransport) Shutdown() error {
	close(t.closed)
	defer t.reader.Wait()
	return t.udp.Close()
}
