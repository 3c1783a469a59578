package conformance

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// proxy is a reverse proxy for one node that injects faults.
type proxy struct {
	*httptest.Server
	// While these are set, it responds with 502; discards its output and keeps
	// the connections open; sends each byte in a separate write.
	down, blackhole, singleByteWrites atomic.Bool
	// responsesToDrop is the number of further requests that it forwards and then aborts.
	responsesToDrop atomic.Int64
	// streamCount counts the stream requests forwarded.
	streamCount atomic.Int64
	// lastCursor is the last event id that it has written to a client.
	lastCursor atomic.Uint64
}

func (f *fixture) startProxy() *proxy {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(f.cluster.Nodes[0].URL)))
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	p := new(proxy)
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.down.Load() {
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/stream") {
			p.streamCount.Add(1)
			if r.URL.Query().Get("view") == "" {
				f.Errorf("%s has no view", r.URL)
			}
		}
		if p.responsesToDrop.Add(-1) >= 0 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	p.Listener = faultyListener{p.Listener, p}
	p.Start()
	f.Cleanup(p.Close)
	return p
}

// clientOptions is the client option to use the proxy and nothing else.
func (p *proxy) clientOptions() object { return object{"urls": []string{p.URL}} }

func (p *proxy) startOutage() {
	p.down.Store(true)
	p.CloseClientConnections()
}

type faultyListener struct {
	net.Listener
	proxy *proxy
}

func (l faultyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &faultyConn{conn, l.proxy}, err
}

type faultyConn struct {
	net.Conn
	proxy *proxy
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.proxy.blackhole.Load() {
		return len(p), nil
	}
	if !c.proxy.singleByteWrites.Load() {
		n, err := c.Conn.Write(p)
		if index := bytes.LastIndex(p[:n], []byte("\nid: ")); index >= 0 {
			var cursor uint64
			if _, err := fmt.Sscanf(string(p[index+1:n]), "id: %d\n", &cursor); err == nil {
				c.proxy.lastCursor.Store(cursor)
			}
		}
		return n, err
	}
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

// Apart from the file paths, this is Debian's default configuration, with a bare proxy_pass.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	sendfile on;
	tcp_nopush on;
	gzip on;
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	server {
		listen %s;
		location / { proxy_pass %s; }
	}
}`

// startNginx starts nginx as a proxy for the first node, and returns its URL.
func (f *fixture) startNginx() string {
	binary, err := exec.LookPath("nginx")
	if err != nil {
		f.Fatalf("%v: install nginx, which Debian puts in /usr/sbin", err)
	}
	ports, dir := clustertest.ReservePorts(f), f.TempDir()
	config, logPath := filepath.Join(dir, "nginx.conf"), filepath.Join(dir, "log")
	f.requireNoError(os.WriteFile(config, fmt.Appendf(nil, nginxConfig, ports.Addr(0), f.cluster.Nodes[0].URL), 0o600))
	process := must(localcluster.StartProcess(localcluster.Command{Args: []string{binary, "-p", dir, "-c", config, "-e", "stderr"}, LogPath: logPath}))
	f.Cleanup(func() { _ = process.Kill() })
	clustertest.WaitUntil(f, "nginx", func() bool {
		if !process.IsRunning() {
			f.Fatalf("nginx ended: %s", must(os.ReadFile(logPath)))
		}
		conn, err := net.Dial("tcp", ports.Addr(0))
		return err == nil && conn.Close() == nil
	})
	return "http://" + ports.Addr(0)
}

// reserveClosedURL returns a URL at which nothing listens.
func (f *fixture) reserveClosedURL() string {
	return "http://" + clustertest.ReservePorts(f).Addr(0)
}
