package transport

import (
	"net"
	"sync"
)

// ChannelID distinguishes the kinds of connection between nodes.
type ChannelID byte

// The channels.
const (
	RaftChannel     ChannelID = 'r'
	ForwardChannel  ChannelID = 'f'
	SegmentsChannel ChannelID = 's'
	ReadsChannel    ChannelID = 'i'
	GossipChannel   ChannelID = 'g'
)

// channelListener is the net.Listener of one channel.
type channelListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (c *channelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-c.conns:
		return conn, nil
	case <-c.closed:
		return nil, net.ErrClosed
	}
}

func (c *channelListener) Close() error {
	c.once.Do(func() { close(c.closed) })
	return nil
}

func (c *channelListener) Addr() net.Addr { return &net.TCPAddr{} }
