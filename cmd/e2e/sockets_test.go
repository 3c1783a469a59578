package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/problem"
)

// socket is a TCP connection for raw HTTP requests.
type socket struct {
	*net.TCPConn
	*bufio.Reader
	c probe.Client
}

func dial(c probe.Client) socket {
	c.T.Helper()
	_, address, _ := strings.Cut(c.URL, "://")
	conn, err := new(net.Dialer).DialContext(c.T.Context(), "tcp", address)
	requireNoError(c.T, err)
	c.T.Cleanup(func() { _ = conn.Close() })
	requireNoError(c.T, conn.SetDeadline(time.Now().Add(clustertest.Timeout)))
	return socket{conn.(*net.TCPConn), bufio.NewReader(conn), c}
}

// formatRequest returns a raw request with the Host and Authorization headers added.
func (s socket) formatRequest(line, headers, body string) string {
	return fmt.Sprintf("%s\r\nHost: plait\r\nAuthorization: Bearer %s\r\n%s\r\n%s", line, s.c.Token, headers, body)
}

func (s socket) send(text string) {
	s.c.T.Helper()
	_, err := io.WriteString(s.TCPConn, text)
	requireNoError(s.c.T, err)
}

func (s socket) expectResponse(status int) *http.Response {
	s.c.T.Helper()
	r, err := http.ReadResponse(s.Reader, nil)
	requireNoError(s.c.T, err)
	expectEqual(s.c.T, "the status", r.StatusCode, status)
	return r
}

func TestOneConnectionCarriesWritesInEveryFramingAndThenAStream(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, s := newName("wire"), dial(a)
	post := "POST " + recordsPath(agent) + " HTTP/1.1"
	formatSizedRequest := func(n int) string {
		return s.formatRequest(post, "Content-Length: 13\r\n", fmt.Sprintf(`{"payload":%d}`, n))
	}
	discardResponse := func(status int) {
		t.Helper()
		_, err := io.Copy(io.Discard, s.expectResponse(status).Body)
		requireNoError(t, err)
	}

	s.send(formatSizedRequest(1) + formatSizedRequest(2))
	discardResponse(201)
	discardResponse(201)
	for _, char := range formatSizedRequest(3) {
		s.send(string(char))
	}
	discardResponse(201)
	s.send(s.formatRequest(post, "Transfer-Encoding: chunked\r\n", "5\r\n{\"pay\r\n8\r\nload\":4}\r\n0\r\n\r\n"))
	discardResponse(201)
	s.send(s.formatRequest(post, "Content-Length: 2\r\n", "{]"))
	discardResponse(400)
	s.send(s.formatRequest(post, "Content-Length: 13\r\nExpect: 100-continue\r\n", ""))
	discardResponse(100)
	s.send(`{"payload":5}`)
	discardResponse(201)
	expectEqual(t, "payloads", probe.CollectInts(b.ReadHistory(recordsPath(agent)), "payload"), []int64{1, 2, 3, 4, 5})

	s.send(s.formatRequest("GET "+agentStreamPath(agent)+"?after_seq=4 HTTP/1.1", "", ""))
	readUntilLineSuffix(t, s.expectResponse(200).Body, `"payload":5}`)
}

func readUntilLineSuffix(t *testing.T, body io.Reader, lineEnd string) {
	t.Helper()
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		if strings.HasSuffix(lines.Text(), lineEnd) {
			return
		}
	}
	t.Fatalf("no line ends with %s: %v", lineEnd, lines.Err())
}

func TestAStreamWorksOverHTTP10AsProxiesUseIt(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	s := dial(b)
	s.send(s.formatRequest("GET "+slot.StreamPath+" HTTP/1.0", "", ""))
	r := s.expectResponse(200)
	expectEqual(t, "the transfer encoding", r.TransferEncoding, nil)
	a.WriteRecord(agent, M{"payload": "plain"})
	readUntilLineSuffix(t, r.Body, `"payload":"plain"}`)
}

func TestAnHTTP11StreamIsChunkedUTF8(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, _, slot := createFeed(a)
	response := b.OpenStream(slot.StreamPath).Response
	expectEqual(t, "the transfer encoding", response.TransferEncoding, list("chunked"))
	expectEqual(t, "the content type", response.Header.Get("Content-Type"), "text/event-stream; charset=utf-8")
}

func TestAHalfClosedClientGetsItsResponse(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, publication, slot := createFeed(a)
	receipt := a.WriteRecord(agent, M{"payload": "half"})
	for _, test := range []struct{ methodAndPath, body, expectedText string }{
		{"GET " + recordsPath(agent), "", "half"},
		{"GET " + addQuery(recordsPath(agent), "wait", "5m"), "", "half"},
		{"GET " + addQuery(recordsPath(agent), "after_seq", 1, "wait", "5m"), "", `"records":[]`},
		{"GET " + addQuery(agentStreamPath(agent), "after_seq", 0), "", "event: ready"},
		{"GET " + slot.StreamPath, "", "event: ready"},
		{"POST " + slot.AckPath, fmt.Sprintf(`{"cursor":%d}`, receipt.Cursor()), slot.ID},
		{"PATCH " + publication.Path, `{"enabled":true}`, publication.ID},
	} {
		for range 5 {
			s := dial(b)
			s.send(s.formatRequest(test.methodAndPath+" HTTP/1.1", fmt.Sprintf("Content-Length: %d\r\n", len(test.body)), test.body))
			requireNoError(t, s.CloseWrite())
			// A stream ends with an error.
			if body, err := io.ReadAll(s.expectResponse(200).Body); !strings.Contains(string(body), test.expectedText) {
				t.Fatalf("%s: got %q and error %v, expected %q in it", test.methodAndPath, body, err, test.expectedText)
			}
		}
	}
}

func TestDisconnectsAreNotCountedAsRejections(t *testing.T) {
	t.Parallel()
	http1, http2 := startTLSNode(t)
	agent, _, slot := createFeed(http1)
	http1.WriteRecord(agent)
	getRejectionCounts := func() []string {
		return regexp.MustCompile(`(?m)^plait_refusals_total.*`).FindAllString(http1.Get("/metrics").ExpectOK().Raw, -1)
	}
	// Readiness checks during the start are counted.
	initialCounts := getRejectionCounts()
	for _, c := range []probe.Client{http1, http2} {
		c.Get("/v1/me").ExpectOK()
		for i := range 50 {
			ctx, cancel := context.WithCancel(t.Context())
			path := list(recordsPath(agent), addQuery(recordsPath(agent), "wait", "5m"), addQuery(agentStreamPath(agent), "after_seq", 0), slot.Path)[i%4]
			trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(time.Duration(i)*20*time.Microsecond, cancel) }}
			request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodGet, c.URL+path, nil)
			requireNoError(t, err)
			request.Header.Set("Authorization", "Bearer "+c.Token)
			if response, err := c.HTTP.Do(request); err == nil {
				_ = response.Body.Close()
			}
		}
	}
	http1.Get(recordsPath(agent)).ExpectOK()
	expectEqual(t, "rejections", getRejectionCounts(), initialCounts)
}

func TestARetryableRejectionRepeatsTheClientsIDAndAbortsTheResponse(t *testing.T) {
	t.Parallel()
	// With one node of three there is no quorum, so every stream is unavailable.
	cluster := fixture.New(t, localcluster.Options{Nodes: 3})
	requireNoError(t, cluster.Nodes[0].Start())
	http1 := cluster.NewFirstClient().WithHeader("Accept", "text/event-stream")
	clustertest.WaitUntil(t, "the node to listen", func() bool {
		_, err := http1.TryRequest(http.MethodGet, "/healthz", nil)
		return err == nil
	})
	const id = 1700000000000000
	clients, streams := []probe.Client{http1, withCleartextHTTP2(http1)}, make([]*probe.Stream, 2)
	runConcurrently(t, len(clients), func(i int) (err error) {
		streams[i], err = clients[i].TryOpenUnread(addQuery(agentStreamPath("orders"), "lastEventId", id))
		return err
	})
	for _, s := range streams {
		expectEqual(t, "the event's id", s.ExpectClosed("unavailable").ID, id)
	}
}

func TestATruncatedBodyStoresNothing(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, s := newName("wire"), dial(a)
	s.send(s.formatRequest("POST "+recordsPath(agent)+" HTTP/1.1", "Content-Length: 99\r\n", `{"payload":1}`))
	requireNoError(t, s.CloseWrite())
	s.expectResponse(400)
	b.Get(agentPath(agent)).ExpectProblem(problem.NotFound)
}

func TestAnOversizedRequestIsRejectedBeforeItsBodyIsSent(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	s := dial(a)
	s.send(s.formatRequest("POST /v1/records HTTP/1.1", "Content-Length: 5000000000\r\nExpect: 100-continue\r\n", ""))
	expectWithinLatencyLimit(t, "the rejection", func() { s.expectResponse(413) })
}

var goroutineTotal = regexp.MustCompile(`total (\d+)`)

func TestStreamsAndPollsThatEndLeakNoGoroutines(t *testing.T) {
	c := startSingleNode(t)
	goroutines := func() int {
		n, err := strconv.Atoi(goroutineTotal.FindStringSubmatch(c.Get("/debug/pprof/goroutine?debug=1").ExpectOK().Raw)[1])
		requireNoError(t, err)
		return n
	}
	agent, pub, _ := createFeed(c)
	c.WriteRecord(agent)
	before := goroutines()
	var ends []func()
	for range 40 {
		for _, s := range openEveryStreamKind([]probe.Client{c}, c.Token, agent, pub) {
			ends = append(ends, s.Close)
		}
		poll := dial(c)
		poll.send(poll.formatRequest("GET "+recordsPath(agent)+"?after_seq=1&wait=60s HTTP/1.1", "", ""))
		ends = append(ends, func() { _ = poll.Close() })
	}
	for _, end := range ends {
		end()
	}
	// A leak in any of the five kinds of request would add 40 goroutines.
	expectWithinLatencyLimit(t, "the clean-up", func() {
		clustertest.WaitUntil(t, "the goroutines to end", func() bool { return goroutines() < before+20 })
	})
}
