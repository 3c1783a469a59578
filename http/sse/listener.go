package sse

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/plaitlog/plait/raftlog/async"
)

const (
	// A connection may be closed to make space, or at shutdown, once it has had no request for minIdleTime.
	minIdleTime      = 250 * time.Millisecond
	evictionInterval = 50 * time.Millisecond
)

// Listener wraps a TCP listener so that streams can query which of their bytes have arrived. It bounds the open
// connections, which reserves the remaining file descriptors for the log, and at that bound closes idle ones.
type Listener struct {
	net.Listener
	conns     *connSet
	closed    chan struct{}
	closeOnce sync.Once
}

// Listen returns a listener for an http.Server that has ConnContext and TrackConnState.
func Listen(l net.Listener, maxConnections int) *Listener {
	return &Listener{Listener: l, conns: &connSet{permits: make(chan struct{}, maxConnections), open: map[*conn]struct{}{}}, closed: make(chan struct{})}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	raw, _ := accepted.(syscall.Conn).SyscallConn() // fails only for a nil connection
	c := &conn{Conn: accepted, raw: raw, set: l.conns}
	if l.conns.isFull() {
		// Each eviction visits every connection, so it frees many.
		l.conns.closeIdle(cap(l.conns.permits)/16 + 1)
	}
	for {
		select {
		case l.conns.permits <- struct{}{}:
			l.conns.add(c)
			c.withDescriptor(limitUnsentBytes)
			return c, nil
		case <-time.After(evictionInterval):
			l.conns.closeIdle(cap(l.conns.permits)/16 + 1)
		case <-l.closed:
			return nil, errors.Join(net.ErrClosed, accepted.Close())
		}
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// CloseIdleConnections closes each connection that has no request in progress, until ctx ends.
func (l *Listener) CloseIdleConnections(ctx context.Context) {
	for l.conns.closeIdle(math.MaxInt); async.Sleep(ctx, evictionInterval); {
		l.conns.closeIdle(math.MaxInt)
	}
}

var processStart = time.Now()

// TrackConnState is the http.Server.ConnState.
func TrackConnState(c net.Conn, state http.ConnState) {
	var idleSince time.Duration
	if state == http.StateNew || state == http.StateIdle {
		idleSince = time.Since(processStart)
	}
	unwrapConn(c).idleSince.Store(int64(idleSince))
}

func unwrapConn(c net.Conn) *conn {
	if tlsConn, ok := c.(*tls.Conn); ok {
		c = tlsConn.NetConn()
	}
	return c.(*conn)
}

// connSet has a listener's open connections.
type connSet struct {
	// permits has one element for each.
	permits chan struct{}
	mu      sync.Mutex
	open    map[*conn]struct{}
}

func (s *connSet) isFull() bool { return len(s.permits) == cap(s.permits) }

func (s *connSet) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c] = struct{}{}
}

func (s *connSet) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isOpen := s.open[c]; isOpen {
		delete(s.open, c)
		<-s.permits
	}
}

// closeIdle closes up to limit connections, beginning with those that have been idle longest.
func (s *connSet) closeIdle(limit int) {
	idleSince, latest := map[*conn]int64{}, int64(time.Since(processStart)-minIdleTime)
	s.mu.Lock()
	for c := range s.open {
		if since := c.idleSince.Load(); since != 0 && since <= latest {
			idleSince[c] = since
		}
	}
	s.mu.Unlock()
	idle := slices.SortedFunc(maps.Keys(idleSince), func(a, b *conn) int { return cmp.Compare(idleSince[a], idleSince[b]) })
	for _, c := range idle[:min(limit, len(idle))] {
		if c.idleSince.Load() == idleSince[c] {
			_ = c.Close()
		}
	}
}
