// Package transport is a node's cluster port: mutual TLS with keys derived from the cluster's secret,
// followed by a handshake that identifies both nodes and selects a channel.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	handshakeTimeout = 3 * time.Second
	// maxPendingHandshakes bounds the connections that have yet to prove the secret.
	maxPendingHandshakes = 256
)

// Port accepts and dials connections.
type Port struct {
	handshaker Handshaker
	tls        *tls.Config
	listener   net.Listener

	mu        sync.Mutex
	listeners map[ChannelID]*channelListener
}

// Open binds the port. With an empty address it binds nothing, and no connection ever arrives.
func Open(addr string, keys Keys, handshaker Handshaker) (p *Port, err error) {
	p = &Port{handshaker: handshaker, tls: keys.TLS, listeners: map[ChannelID]*channelListener{}}
	if addr != "" {
		p.listener, err = listenTCP(addr)
	}
	return p, err
}

// Serve accepts connections on a bound port, until Close.
func (p *Port) Serve() {
	for pendingHandshakes := make(chan struct{}, maxPendingHandshakes); ; {
		raw, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		pendingHandshakes <- struct{}{}
		go func() {
			defer func() { <-pendingHandshakes }()
			if conn := tls.Server(&corkedConn{Conn: raw}, p.tls); !p.accept(conn) {
				_ = raw.Close()
			}
		}()
	}
}

func (p *Port) accept(conn *tls.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	remote, err := readHello(conn)
	if err != nil {
		return false
	}
	// A rejected client still receives a hello, from which it can report the cause.
	errValidate, local := p.handshaker.ValidatePeer(remote), p.handshaker.BuildHello()
	if writeHello(conn, local) != nil || errValidate != nil || remote.To != "" && remote.To != local.ID {
		return false
	}
	_ = conn.SetDeadline(time.Time{})
	c := p.getListener(remote.Channel)
	select {
	case c.conns <- peerConn{conn}:
		return true
	case <-c.closed:
	case <-time.After(handshakeTimeout):
	}
	return false
}

// Dial connects to channel c of the node at addr. Unless id is empty, it fails if that node has another id.
func (p *Port) Dial(ctx context.Context, addr, id string, c ChannelID) (net.Conn, error) {
	conn, _, err := p.dial(ctx, addr, id, c)
	return conn, err
}

// Handshake returns the hello of the node at addr, or the cause of a rejection, and closes the connection.
func (p *Port) Handshake(ctx context.Context, addr string, c ChannelID) (Hello, error) {
	conn, remote, err := p.dial(ctx, addr, "", c)
	if err == nil {
		_ = conn.Close()
	}
	return remote, err
}

func (p *Port) dial(ctx context.Context, addr, id string, c ChannelID) (_ net.Conn, remote Hello, err error) {
	timeout := userTimeout
	if c == SegmentsChannel {
		timeout = copyTimeout
	}
	raw, err := dialTCP(ctx, addr, timeout)
	if err != nil {
		return nil, remote, err
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := tls.Client(&corkedConn{Conn: raw}, p.tls)
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err = conn.Handshake(); err == nil {
		local := p.handshaker.BuildHello()
		local.To, local.Channel = id, c
		err = writeHello(conn, local)
	}
	if err == nil {
		remote, err = readHello(conn)
	}
	if err == nil {
		err = p.handshaker.ValidatePeer(remote)
	}
	if err == nil && id != "" && remote.ID != id {
		err = fmt.Errorf("another node is at %s now", addr)
	}
	if err != nil {
		_ = raw.Close()
		return nil, remote, err
	}
	return peerConn{conn}, remote, conn.SetDeadline(time.Time{})
}

// Listen returns the listener of channel c.
func (p *Port) Listen(c ChannelID) net.Listener { return p.getListener(c) }

// Conns is Listen as a Go channel.
func (p *Port) Conns(c ChannelID) <-chan net.Conn { return p.getListener(c).conns }

func (p *Port) getListener(c ChannelID) *channelListener {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners[c] == nil {
		p.listeners[c] = &channelListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	}
	return p.listeners[c]
}

// Close stops accepting.
func (p *Port) Close() error {
	if p.listener == nil {
		return nil
	}
	return p.listener.Close()
}
