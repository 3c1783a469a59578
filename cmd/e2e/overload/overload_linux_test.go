package overload

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/neighbor"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// memoryLimitBytes is the memory limit, as an operator would set it for a node in a container of this size.
const memoryLimitBytes = 1 << 30

// loadedCluster is a cluster with a healthy writer and consumer, which must make progress under overload.
type loadedCluster struct {
	fixture.Cluster
	root    probe.Client
	healthy *probe.Stream
}

// startLoadedCluster starts a cluster with one healthy consumer. At cleanup, every node must be running and within memoryLimitBytes.
func startLoadedCluster(t *testing.T, nodes int) *loadedCluster {
	c := fixture.StartWithOptions(t, localcluster.Options{Nodes: nodes, Env: []string{fmt.Sprint("GOMEMLIMIT=", memoryLimitBytes/4*3)}})
	cluster := &loadedCluster{Cluster: c, root: c.NewFirstClient()}
	cluster.healthy = cluster.root.OpenStream(cluster.root.CreatePublication("healthy").StreamPath + "?after_hlc=latest")
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			process, _ := procfs.NewProc(n.PID())
			status, err := process.NewStatus()
			if t.Logf("%s peaked at %d MiB", n.Name, status.VmHWM>>20); err != nil || status.VmHWM > memoryLimitBytes && !clustertest.IsRaceEnabled() {
				t.Errorf("%s exceeded the memory limit or exited: %v", n.Name, err)
			}
		}
	})
	return cluster
}

// expectDelivery checks that a small write still reaches the healthy consumer.
func (c *loadedCluster) expectDelivery() { c.healthy.ExpectRecords(c.root.WriteRecord("healthy")) }

// sendConcurrently sends requests from many clients, checks delivery meanwhile, and returns the count of each status.
func (c *loadedCluster) sendConcurrently(clients, requestsPerClient int, request func(client int) *http.Request) map[int]int {
	var (
		mu       sync.Mutex
		statuses = map[int]int{}
		all      sync.WaitGroup
	)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	for i := range clients {
		all.Go(func() {
			for range requestsPerClient {
				// A rejection in the middle of a body can reach its client as a broken connection, which counts as 0.
				status := 0
				if resp, err := client.Do(request(i)); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					status = resp.StatusCode
					_ = resp.Body.Close()
				}
				mu.Lock()
				statuses[status]++
				mu.Unlock()
			}
		})
	}
	done, markDone := context.WithCancel(context.Background())
	go func() {
		all.Wait()
		markDone()
	}()
	for ticks := time.Tick(20 * time.Millisecond); done.Err() == nil; <-ticks {
		c.expectDelivery()
	}
	c.T.Log("statuses:", statuses)
	return statuses
}

func (c *loadedCluster) newPostRequest(node int, path, token string, body []byte) *http.Request {
	req, _ := http.NewRequest(http.MethodPost, c.Nodes[node%len(c.Nodes)].URL+path, bytes.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	return req
}

// dial opens a connection with a small receive buffer, and sends the head of a request.
func (c *loadedCluster) dial(requestLine, headers string) (net.Conn, error) {
	d := net.Dialer{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096) })
	}}
	conn, err := d.Dial("tcp", strings.TrimPrefix(c.Nodes[0].URL, "http://"))
	if err != nil {
		return nil, err
	}
	c.T.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: plait\r\nAuthorization: Bearer %s\r\n%s\r\n", requestLine, c.RootKey, headers)
	return conn, err
}

func TestWritesFarBeyondCapacityAreRejectedAndOthersProceed(t *testing.T) {
	cluster, body := startLoadedCluster(t, 3), neighbor.BuildBatch("hot", 4, 1<<19)
	// Each node is offered five times its admission limit for one agent, twice.
	statuses := cluster.sendConcurrently(192, 2, func(i int) *http.Request { return cluster.newPostRequest(i, "/v1/records", cluster.RootKey, body) })
	for status := range statuses {
		if status != 201 && status != 429 && status != 503 && status != 504 && status != 0 {
			t.Errorf("unexpected status %d", status)
		}
	}
	clustertest.WaitUntil(t, "the hot agent to be accepted again", func() bool {
		resp, err := cluster.root.TryRequest(http.MethodPost, probe.RecordsPath("hot"), probe.M{"payload": 1, "idempotency_key": "last"})
		return err == nil && resp.Status < 300
	})
	if written := int(cluster.root.Get("/v1/agents/hot").ExpectOK().Int("seq")-1) / 4; written < statuses[201] || written > statuses[201]+statuses[504] {
		t.Errorf("%d batches were written", written)
	}
}

func TestTenThousandStalledReadersBlockNoOtherClient(t *testing.T) {
	const readers = 10_000
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || limit.Cur < readers+2000 {
		t.Skipf("the limit on open files is %d, too few for %d readers", limit.Cur, readers)
	}
	cluster := startLoadedCluster(t, 1)
	conns := make([]net.Conn, readers)
	var opening errgroup.Group
	opening.SetLimit(200)
	for i := range conns {
		opening.Go(func() (err error) {
			if conns[i], err = cluster.dial("GET /v1/agents/busy/stream?after_seq=0", ""); err == nil {
				_, err = conns[i].Read(make([]byte, 1))
			}
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		t.Fatal(err)
	}
	const batches, records = 20, 1000
	if statuses := cluster.sendConcurrently(1, batches, func(int) *http.Request {
		return cluster.newPostRequest(0, "/v1/records", cluster.RootKey, neighbor.BuildBatch("busy", records, 200))
	}); statuses[201] != batches {
		t.Fatal("some writes were rejected")
	}
	cluster.expectDelivery()
	// A reader that resumes gets every record.
	_ = conns[0].(*net.TCPConn).SetReadBuffer(1 << 20)
	_ = conns[0].SetReadDeadline(time.Now().Add(2 * time.Minute))
	for lines, seq := bufio.NewScanner(conns[0]), 1; seq <= batches*records; {
		if !lines.Scan() {
			t.Fatalf("the stream ended before seq %d: %v", seq, lines.Err())
		}
		if line := lines.Text(); strings.Contains(line, `"record_id"`) {
			if !strings.Contains(line, fmt.Sprintf(`"seq":%d,`, seq)) {
				t.Fatalf("expected seq %d, got %s", seq, line)
			}
			seq++
		}
	}
}

func TestSlowBodiesUseMemoryOnlyForBytesReceived(t *testing.T) {
	cluster, partialBody := startLoadedCluster(t, 1), bytes.Repeat([]byte(" "), 15<<20)
	var large []net.Conn
	for i := range 2000 {
		conn, err := cluster.dial("POST /v1/records", fmt.Sprintf("Content-Length: %d\r\n", 16<<20))
		if err != nil {
			t.Fatal(err)
		}
		if i%100 == 0 {
			go func() { _, _ = conn.Write(partialBody) }() // later bodies wait, and are rejected during the write
			large = append(large, conn)
			cluster.expectDelivery()
		}
	}
	last := large[len(large)-1]
	_ = last.SetReadDeadline(time.Now().Add(time.Minute))
	if resp, err := http.ReadResponse(bufio.NewReader(last), nil); err != nil || resp.StatusCode != http.StatusTooManyRequests {
		t.Fatalf("the last large body got %v, %v", resp, err)
	}
	for _, conn := range large {
		_ = conn.Close()
	}
	clustertest.WaitUntil(t, "large bodies to be accepted again", func() bool {
		return cluster.sendConcurrently(1, 1, func(int) *http.Request {
			return cluster.newPostRequest(0, "/v1/records", cluster.RootKey, neighbor.BuildBatch("a", 15, 1e6))
		})[201] == 1
	})
}

func TestBadTokensDoNotGrowTheRaftLog(t *testing.T) {
	cluster := startLoadedCluster(t, 1)
	getAppliedIndex := func() int64 { return cluster.root.Get("/v1/cluster").ExpectOK().Int("members.0.applied_index") }
	cluster.expectDelivery()
	before, startTime := getAppliedIndex(), time.Now()
	const clients, requestsPerClient = 400, 15
	statuses := cluster.sendConcurrently(clients, requestsPerClient, func(i int) *http.Request {
		return cluster.newPostRequest(0, "/v1/records", fmt.Sprint([]string{"spx_key_", "spx_session_", "x"}[i%3], i), neighbor.BuildBatch("a", 1, 1))
	})
	// Beside the healthy writes, they share about ten barriers a second.
	entries, allowed := getAppliedIndex()-before, cluster.root.Get("/v1/agents/healthy").ExpectOK().Int("seq")+10+int64(60*time.Since(startTime).Seconds())
	if statuses[401] != clients*requestsPerClient || entries > allowed {
		t.Errorf("the log grew by %d entries, expected at most %d", entries, allowed)
	}
}

func TestInputPastEachLimitIsRejectedUnderLoad(t *testing.T) {
	cluster := startLoadedCluster(t, 1)
	bodies := [][]byte{
		neighbor.BuildBatch("a", 1, 1<<20), neighbor.BuildBatch("a", 17, 1e6), neighbor.BuildBatch("a", 10_001, 1), neighbor.BuildBatch(strings.Repeat("a", 129), 1, 1),
		[]byte(`{"records":[{"agent_id":"a","payload":` + strings.Repeat("[", 1<<20)),
		[]byte(`{"records":[{"agent_id":"a","payload":1,"key":"` + strings.Repeat("k", 1<<20) + `"}]}`),
		[]byte(`{"records":[{"agent_id":"a","payload":1,"audience":[` + strings.Repeat(`"p",`, 1<<18) + `"p"]}]}`),
	}
	statuses := cluster.sendConcurrently(4*len(bodies), 5, func(i int) *http.Request {
		return cluster.newPostRequest(0, "/v1/records", cluster.RootKey, bodies[i%len(bodies)])
	})
	if statuses[400] != 4*5*5 || statuses[413] < 4*5 || statuses[413]+statuses[0] != 4*2*5 {
		t.Error("the status counts do not match the expected 400 and 413 responses")
	}
	cluster.root.Get("/v1/agents/a").ExpectStatus(http.StatusNotFound)
}
