package stock

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// startNginx runs the manual's configuration in front of the server, and returns a client for each HTTP version.
func startNginx(f server) (http1, http2 probe.Client) {
	t := f.T
	directory, address := t.TempDir(), clustertest.ReservePorts(t).Addr(0)
	certificate, err := localcluster.NewCertificate(time.Now().Add(time.Hour))
	probe.RequireNoError(t, err)
	_, err = certificate.Save(directory)
	probe.RequireNoError(t, err)
	example, err := os.ReadFile("../../../docs/operations/nginx.conf")
	probe.RequireNoError(t, err)
	config := regexp.MustCompile(`(?m)^( *server) [^ {;]+`).ReplaceAllString(string(example), "$1 "+strings.TrimPrefix(f.URL, "http://"))
	config = regexp.MustCompile(`(?m)^( *listen) [^ ;]+`).ReplaceAllString(config, "$1 "+address)
	config = strings.NewReplacer("/etc/plait", directory, "/var/log/nginx", directory).Replace(config)
	fixture.StartNginx(t, directory, config)
	http1, http2 = probe.New(t, "https://"+address, f.Token), probe.New(t, "https://"+address, f.Token)
	http1.HTTP, http2.HTTP = certificate.Client(false), certificate.Client(true)
	clustertest.WaitUntil(t, "nginx to listen", func() bool {
		_, err := http1.TryRequest(http.MethodGet, "/healthz", nil)
		return err == nil
	})
	return http1, http2
}

// Stream.Ends also checks that the response is complete or aborted, as the closed event's retry field requires.
func TestNginxForwardsTheClosedEventAndHowTheResponseEnds(t *testing.T) {
	f := startServer(t)
	http1, http2 := startNginx(f)
	var openStreams []*probe.Stream
	for _, c := range []probe.Client{http1, http2} {
		superseded := c.OpenStream(f.slot.StreamPath).ExpectRecords(f.writePayload("live"))
		seeked := c.OpenStream(f.slot.StreamPath)
		superseded.ExpectClosed("superseded")
		f.Post(f.slot.SeekPath, probe.M{"cursor_hlc": "latest"}).ExpectOK()
		seeked.ExpectClosed("seeked")
		openStreams = append(openStreams, c.OpenStream("/v1/agents/idle/stream?after_hlc=latest"))
	}
	probe.RequireNoError(t, f.cluster.Nodes[0].Stop())
	for _, s := range openStreams {
		s.ExpectClosed("shutdown")
	}
}

// An EventSource reconnects after a network error, and never after an error status.
func TestNginxGivesAStreamANetworkErrorWhileTheNodeIsDown(t *testing.T) {
	f := startServer(t)
	http1, http2 := startNginx(f)
	f.cluster.KillNodes(f.cluster.Nodes[0])
	for _, c := range []probe.Client{http1, http2} {
		if _, response, err := c.WithoutValidation().WithHeader("Accept", "text/event-stream").TryConnect(f.slot.StreamPath); err == nil {
			t.Errorf("got %v, expected a network error", response)
		}
	}
	f.cluster.StartStoppedNodes()
	receipt := f.writePayload("after the restart")
	clustertest.WaitUntil(t, "nginx to use the node again", func() bool {
		stream, err := http2.TryOpenStream(f.slot.StreamPath)
		return err == nil && stream.ExpectRecords(receipt) != nil
	})
}
