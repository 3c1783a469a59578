package localcluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// PortsPerBlock is how many adjacent ports ReservePorts reserves. A node needs three:
// one for HTTP, its cluster port and the next.
const PortsPerBlock = 4

// Blocks lie below every system's default range for outgoing connections, so
// no client binds the port of a node while that node is down.
const (
	lowestPort  = 12000
	highestPort = 32000
	blockStride = PortsPerBlock + 1 // the extra port is the lock
)

// Ports is a block of loopback ports, free for TCP and UDP, that no other user
// of this package on the machine can reserve until Release.
type Ports struct {
	First int
	// lock listens on the port before First. The kernel grants that to one
	// process at a time, and releases it if the process dies.
	lock net.Listener
}

// ReservePorts finds and locks a free block.
func ReservePorts() (*Ports, error) {
	const blockCount = (highestPort - lowestPort) / blockStride
	var config net.ListenConfig
	start := rand.IntN(blockCount)
	for i := range blockCount {
		base := lowestPort + (start+i)%blockCount*blockStride
		lock, err := config.Listen(context.Background(), "tcp", formatLoopbackAddr(base))
		if err != nil {
			continue
		}
		p := &Ports{First: base + 1, lock: lock}
		if p.isFree() {
			return p, nil
		}
		p.Release()
	}
	return nil, errors.New("no free block of ports on 127.0.0.1 between 12000 and 32000")
}

// Addr is the loopback address of the block's i-th port, from 0.
func (p *Ports) Addr(i int) string { return formatLoopbackAddr(p.First + i) }

// Release unlocks the block.
func (p *Ports) Release() { _ = p.lock.Close() }

func (p *Ports) isFree() bool {
	var config net.ListenConfig
	for i := range PortsPerBlock {
		tcp, err := config.Listen(context.Background(), "tcp", p.Addr(i))
		if err != nil {
			return false
		}
		_ = tcp.Close()
		udp, err := config.ListenPacket(context.Background(), "udp", p.Addr(i))
		if err != nil {
			return false
		}
		_ = udp.Close()
	}
	return true
}

func formatLoopbackAddr(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
