package e2e

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// idleDuration is longer than the server waits for a request's headers or
// body, or for the next request on a connection.
const idleDuration = 125 * time.Second

// startTLSNode starts a node that serves TLS, and returns a client for each HTTP version.
func startTLSNode(t *testing.T, args ...string) (http1, http2 probe.Client) {
	t.Helper()
	cert, err := localcluster.NewCertificate(time.Now().Add(time.Hour))
	requireNoError(t, err)
	flags, err := cert.Save(t.TempDir())
	requireNoError(t, err)
	cluster := fixture.StartWithOptions(t, localcluster.Options{Args: append(flags, args...), Client: cert.Client(false)})
	http1, http2 = cluster.NewFirstClient(), cluster.NewFirstClient()
	http1.HTTP, http2.HTTP = cert.Client(false), cert.Client(true)
	return http1, http2
}

// This test is in a file that sorts early, and opens its streams before t.Parallel,
// so that they idle while the serial tests run.
func TestAStreamIdlePastEveryTimeoutStillDelivers(t *testing.T) {
	http1, http2 := startTLSNode(t, "--heartbeat", "1s")
	plain := fixture.Start(t, 1, "--heartbeat", "1s").NewFirstClient()
	start, idle := time.Now(), time.Duration(scaleForShortMode(int(idleDuration)))
	var checks []func()
	for c, protocol := range map[*probe.Client]string{&plain: "HTTP/1.1", &http1: "HTTP/1.1", &http2: "HTTP/2.0"} {
		agent, _, slot := createFeed(*c)
		s := c.OpenStream(slot.StreamPath)
		expectEqual(t, "the protocol", s.Response.Proto, protocol)
		checks = append(checks, func() {
			for range idle / time.Second / 2 {
				s.ExpectEvent(probe.Heartbeat)
			}
			expectWithinLatencyLimit(t, "delivery", func() { s.ExpectRecords(c.WriteRecord(agent)) })
		})
	}
	for _, c := range []probe.Client{plain, http2} {
		checks = append(checks, startLongPoll(t, c))
	}
	checks = append(checks, startSlowPageRead(t, plain))
	slow := dial(plain)
	slow.send(slow.formatRequest("POST /v1/records HTTP/1.1", "Content-Length: 99\r\n", "{"))

	t.Parallel()
	time.Sleep(idle - time.Since(start))
	for _, check := range checks {
		check()
	}
	// The incomplete request's 408 confirms that the timeouts have elapsed.
	if !testing.Short() {
		requireNoError(t, slow.SetDeadline(time.Now().Add(latencyLimit)))
		slow.expectResponse(http.StatusRequestTimeout)
	}
}

// startLongPoll begins a long poll, and returns a check that it ends with the next record.
func startLongPoll(t *testing.T, c probe.Client) func() {
	agent := newName("sleeper")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL+addQuery(recordsPath(agent), "wait", "5m"), nil)
	requireNoError(t, err)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	var page []byte
	wait := startConcurrently(t, 1, func(int) error {
		r, err := c.HTTP.Do(request)
		if err == nil {
			defer r.Body.Close()
			page, err = io.ReadAll(r.Body)
		}
		return err
	})
	start := time.Now()
	return func() {
		if time.Since(start) > 5*time.Minute-latencyLimit {
			return // the maximum wait has elapsed on a slow machine
		}
		written := c.WriteRecord(agent)
		wait()
		expectSameRecords(t, Doc{Raw: string(page)}.List("records"), written)
	}
}

// startSlowPageRead reads a 9 MB page at 50 kB/s, and returns a check that reads the rest at full speed.
func startSlowPageRead(t *testing.T, c probe.Client) func() {
	agent, s := newName("archive"), dial(c)
	receipts := c.WriteRecords(agent, 9, M{"payload": strings.Repeat("p", 1_000_000)})
	requireNoError(t, errors.Join(s.SetReadBuffer(128<<10), s.SetDeadline(time.Time{})))
	s.send(s.formatRequest("GET "+recordsPath(agent)+" HTTP/1.1", "", ""))
	body, unthrottle := s.expectResponse(200).Body, make(chan struct{})
	var page strings.Builder
	wait := startConcurrently(t, 1, func(int) (err error) {
		for ticks := time.Tick(100 * time.Millisecond); err == nil; _, err = io.CopyN(&page, body, 5000) {
			select {
			case <-ticks:
			case <-unthrottle:
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return func() {
		close(unthrottle)
		wait()
		expectSameRecords(t, Doc{Raw: page.String()}.List("records"), receipts...)
	}
}

func withCleartextHTTP2(c probe.Client) probe.Client {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	c.HTTP = &http.Client{Transport: &http.Transport{Protocols: &protocols}}
	return c
}

func TestSlotsWorkOverTLSAndOverHTTP2(t *testing.T) {
	cleartext, _, _ := useSharedCluster(t)
	http1, http2 := startTLSNode(t)
	expectHeader(t, http1.Post("/v1/sessions", M{}).ExpectStatus(201).Header, "Set-Cookie", "; Secure")
	for _, c := range []probe.Client{http1, http2, withCleartextHTTP2(cleartext)} {
		agent, _, slot := createFeed(c)
		all := c.WriteRecords(agent, 2000)
		old := c.OpenStream(slot.StreamPath).ExpectRecords(all...)
		c.WaitForFields(slot.Path, M{"lag_records": 0})
		next := c.OpenStream(slot.StreamPath)
		old.ExpectClosed("superseded")
		live := c.WriteRecord(agent)
		disconnectSlot(c, slot, next.ExpectRecords(live)).ExpectFields(M{"cursor_hlc": live.Cursor()})

		seeked := c.OpenStream(slot.StreamPath)
		c.Post(slot.SeekPath, M{"cursor_hlc": live.Cursor()}).ExpectOK()
		seeked.ExpectClosed("seeked")
	}
}

// newTLSConfig returns the settings for a raw HTTP/1 connection to the node of a client from startTLSNode.
func newTLSConfig(c probe.Client) *tls.Config {
	return &tls.Config{RootCAs: c.HTTP.Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "127.0.0.1"}
}

// eofRecorder records whether a read reached the end of the TCP stream.
type eofRecorder struct {
	net.Conn
	reachedEOF bool
}

func (r *eofRecorder) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.reachedEOF = r.reachedEOF || errors.Is(err, io.EOF)
	return n, err
}

// An HTTP/1.0 body has no chunks, so only close_notify marks it as complete.
func TestTLSSendsCloseNotifyOnlyAfterAFinalClosedEvent(t *testing.T) {
	t.Parallel()
	c, _ := startTLSNode(t)
	_, _, slot := createFeed(c)
	for reason, endStream := range map[string]func(){
		"seeked":     func() { c.Post(slot.SeekPath, M{"cursor_hlc": "latest"}).ExpectOK() },
		"superseded": func() { c.OpenStream(slot.StreamPath) },
	} {
		s := dial(c)
		recorder := &eofRecorder{Conn: s.TCPConn}
		secure := tls.Client(recorder, newTLSConfig(c))
		_, err := io.WriteString(secure, s.formatRequest("GET "+slot.StreamPath+" HTTP/1.0", "", ""))
		requireNoError(t, err)
		s.Reader = bufio.NewReader(secure)
		response := s.expectResponse(200)
		endStream()
		body, err := io.ReadAll(response.Body)
		requireNoError(t, err)
		expectEqual(t, "the body has "+reason, strings.Contains(string(body), reason), true)
		// After close_notify, crypto/tls reports io.EOF without another read.
		expectEqual(t, "close_notify after "+reason, !recorder.reachedEOF, reason == "superseded")
	}
}

// The sockets fill while the client reads nothing, so writes are interrupted within a TLS record.
func TestLiveStreamsThatStallOverTLSLoseNothing(t *testing.T) {
	t.Parallel()
	c, _ := startTLSNode(t)
	agent, publication, _ := createFeed(c)
	streams := map[*probe.Stream]probe.Slot{}
	for range 3 {
		slot := c.CreateSlot(publication)
		s := c.OpenStream(slot.StreamPath)
		s.ExpectCaughtUp()
		streams[s] = slot
	}
	var all []Doc
	for range 12 {
		all = append(all, c.WriteRecords(agent, 20, M{"payload": strings.Repeat("p", 50_000)})...)
	}
	for s, slot := range streams {
		actual := s.ReadRecords(len(all))
		expectSameRecords(t, actual, all...)
		for _, event := range actual {
			event.ExpectFields(M{"slot_id": slot.ID})
		}
		c.WaitForFields(slot.Path, M{"lag_records": 0})
	}
}
