package transport

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var testSecret = strings.Repeat("s", MinSecretLength)

// fakeNode is a Handshaker that rejects every peer if rejection is set.
type fakeNode struct {
	id        string
	rejection error
}

func (n fakeNode) BuildHello() Hello        { return Hello{ID: n.id} }
func (n fakeNode) ValidatePeer(Hello) error { return n.rejection }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openPort(t *testing.T, addr, secret string, node fakeNode) *Port {
	keys, err := DeriveKeys(secret)
	requireNoError(t, err)
	p, err := Open(addr, keys, node)
	requireNoError(t, err)
	return p
}

func startServer(t *testing.T, node fakeNode) (p *Port, addr string) {
	p = openPort(t, "127.0.0.1:0", testSecret, node)
	var serving sync.WaitGroup
	serving.Go(p.Serve)
	t.Cleanup(func() {
		requireNoError(t, p.Close())
		serving.Wait()
	})
	return p, p.listener.Addr().String()
}

func TestConnectionReachesItsChannelAndCarriesWritesOfEverySize(t *testing.T) {
	server, addr := startServer(t, fakeNode{id: "server"})
	client := openPort(t, "", testSecret, fakeNode{id: "client"})
	for channel, size := range map[ChannelID]int{RaftChannel: 1, ForwardChannel: tlsRecordBytes, SegmentsChannel: tlsRecordBytes + 1, GossipChannel: 3*maxCorkedBytes + 1} {
		dialed, err := client.Dial(t.Context(), addr, "server", channel)
		requireNoError(t, err)
		accepted, err := server.Listen(channel).Accept()
		requireNoError(t, err)
		sent := make([]byte, size)
		_, _ = rand.Read(sent)
		written := make(chan error, 1)
		go func() {
			_, err := dialed.Write(sent)
			written <- errors.Join(err, dialed.Close())
		}()
		received, err := io.ReadAll(accepted)
		requireNoError(t, errors.Join(err, <-written, accepted.Close()))
		if !bytes.Equal(received, sent) {
			t.Fatalf("channel %c: received %d bytes that differ from the %d sent", channel, len(received), size)
		}
	}
}

func TestDialReportsCauseOfRejection(t *testing.T) {
	_, addr := startServer(t, fakeNode{id: "server"})
	errRejected := errors.New("rejected by the client")
	for name, test := range map[string]struct {
		secret, id string
		rejection  error
		expected   string
	}{
		"wrong secret":      {testSecret + "x", "server", nil, ErrWrongSecret.Error()},
		"wrong node id":     {testSecret, "other", nil, "another node is at " + addr},
		"failed validation": {testSecret, "server", errRejected, errRejected.Error()},
	} {
		client := openPort(t, "", test.secret, fakeNode{"client", test.rejection})
		if _, err := client.Dial(t.Context(), addr, test.id, RaftChannel); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%s: got %v, expected %q", name, err, test.expected)
		}
	}
}

func TestRejectedClientReceivesHelloAndThenEOF(t *testing.T) {
	_, addr := startServer(t, fakeNode{"server", errors.New("rejected by the server")})
	conn, hello, err := openPort(t, "", testSecret, fakeNode{id: "client"}).dial(t.Context(), addr, "", RaftChannel)
	requireNoError(t, err)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); hello.ID != "server" || !errors.Is(err, io.EOF) {
		t.Fatalf("hello.ID=%q read error=%v, expected server and EOF", hello.ID, err)
	}
}

// servePipes starts a server on in-memory connections, whose deadlines follow synctest's clock.
func servePipes(t *testing.T) (dial func() net.Conn) {
	p := openPort(t, "", testSecret, fakeNode{id: "server"})
	listener := &channelListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	p.listener = listener
	go p.Serve()
	t.Cleanup(func() { requireNoError(t, p.Close()) })
	return func() net.Conn {
		client, server := net.Pipe()
		listener.conns <- server
		return client
	}
}

func TestSilentClientsTimeOutAndPendingHandshakesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial, start := servePipes(t), time.Now()
		var conns []net.Conn
		for range maxPendingHandshakes + 1 {
			conns = append(conns, dial())
		}
		for i, conn := range conns {
			// The last handshake starts only when another has timed out.
			expected := handshakeTimeout * time.Duration(1+i/maxPendingHandshakes)
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || time.Since(start) != expected {
				t.Fatalf("connection %d ended with %v after %v, expected EOF after %v", i, err, time.Since(start), expected)
			}
		}
	})
}

func TestClosedChannelStopsAccepting(t *testing.T) {
	listener := openPort(t, "", testSecret, fakeNode{}).Listen(RaftChannel)
	requireNoError(t, errors.Join(listener.Close(), listener.Close()))
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("got %v, expected net.ErrClosed", err)
	}
}

func TestShortSecretIsRejected(t *testing.T) {
	if _, err := DeriveKeys(testSecret[1:]); err == nil {
		t.Fatalf("a secret of %d characters was accepted", MinSecretLength-1)
	}
}

// Nodes of different releases exchange this encoding during an upgrade.
func TestHelloWireFormat(t *testing.T) {
	const encoded = "\x00\x50" + `{"id":"a","cluster":"c","addr":"h:1","clock":5,"level":2,"to":"b","channel":114}`
	hello := Hello{ID: "a", Cluster: "c", Addr: "h:1", Clock: 5, Level: 2, To: "b", Channel: RaftChannel}
	var stream bytes.Buffer
	requireNoError(t, writeHello(&stream, hello))
	if stream.String() != encoded {
		t.Fatalf("encoded as %q, expected %q", &stream, encoded)
	}
	stream.WriteString("payload")
	if decoded, err := readHello(&stream); err != nil || fmt.Sprint(decoded) != fmt.Sprint(hello) || stream.String() != "payload" {
		t.Fatalf("decoded %+v with error %v, leaving %q", decoded, err, &stream)
	}
}
