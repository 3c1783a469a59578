package upgrade

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

const (
	// recordsPerStream makes a consumer that can resume exactly move between nodes.
	recordsPerStream = 100
	recordsPerAck    = 20
)

// consumer follows the load's publication, and sends the view that it got from the first release.
type consumer struct {
	name string
	// ackMode is empty for a consumer without a slot.
	ackMode       string
	sendsPosition bool

	view        string
	ackedCursor int64
	// position is the highest cursor received, and records has the first delivery of each record.
	position atomic.Int64
	records  []probe.Doc
}

func (c *consumer) run(ctx context.Context, clients []probe.Client) {
	for index := 0; waitForInterval(ctx) && !clients[0].T.Failed(); index++ {
		c.readStream(ctx, clients[index%len(clients)])
	}
}

func (c *consumer) connect(client probe.Client) *probe.Stream {
	position := c.position.Load()
	path := probe.AddQuery(loadPublicationPath+"/stream", "slot", c.name)
	if c.ackMode == "" {
		path = probe.AddQuery(loadPublicationPath+"/stream", "after_hlc", position)
	} else if c.sendsPosition && position > 0 {
		client = client.WithHeader("Last-Event-ID", position)
	}
	if c.view != "" {
		path = probe.AddQuery(path, "view", c.view)
	}
	stream, rejection, err := client.TryConnect(path)
	if stream == nil && !isTransient(rejection, err) {
		client.T.Errorf("consumer %s was rejected: %v", c.name, rejection)
	}
	return stream
}

func (c *consumer) readStream(ctx context.Context, client probe.Client) {
	stream := c.connect(client)
	if stream == nil {
		return
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	// An auto slot without Last-Event-ID may skip what is unread when the client disconnects.
	canDisconnect := c.ackMode == "explicit" || c.sendsPosition
	var generation int64
	for recordCount := 0; recordCount < recordsPerStream || !canDisconnect; {
		event, err := stream.TryReadEvent()
		if err != nil {
			return
		}
		position := c.position.Load()
		switch event.Name {
		case probe.Ready:
			c.view, generation = event.Str("view"), event.Int("generation")
			if position > 0 && (event.ID < c.ackedCursor || c.sendsPosition && event.ID != position) {
				client.T.Errorf("consumer %s resumed at %d on %s, with position=%d acked=%d", c.name, event.ID, client.URL, position, c.ackedCursor)
			}
		case probe.Written:
			if event.ID > position {
				c.records = append(c.records, event.Doc)
			}
			if recordCount++; c.ackMode == "explicit" && recordCount%recordsPerAck == 0 {
				c.acknowledge(client, event.ID, generation)
			}
		case probe.Closed:
			// An attach whose outcome was unknown can supersede a later stream.
			if !event.Get("retry").Bool() && event.Str("reason") != "superseded" {
				client.T.Errorf("the stream of consumer %s on %s ended with %v", c.name, client.URL, event)
			}
		}
		c.position.Store(max(position, event.ID))
	}
}

func (c *consumer) acknowledge(client probe.Client, cursor, generation int64) {
	response, err := client.TryRequest(http.MethodPost, loadPublicationPath+"/slots/"+c.name+"/ack", M{"cursor": cursor, "generation": generation})
	switch {
	case response.Status == http.StatusOK:
		c.ackedCursor = max(c.ackedCursor, cursor)
	case !isTransient(response, err) && response.Str("code") != "superseded":
		client.T.Errorf("the ACK of consumer %s was rejected: %v", c.name, response)
	}
}

// tailProcess is the first release's "plait tail", which follows a slot throughout the upgrade.
type tailProcess struct {
	t          *testing.T
	outputPath string
	stderr     strings.Builder
	exited     chan struct{}
	kill       context.CancelFunc
}

func startTail(f *mixedCluster, token string) *tailProcess {
	ctx, kill := context.WithCancel(f.T.Context())
	tail := &tailProcess{t: f.T, outputPath: filepath.Join(f.T.TempDir(), "records.jsonl"), exited: make(chan struct{}), kill: kill}
	output, err := os.Create(tail.outputPath)
	probe.RequireNoError(f.T, err)
	defer func() { _ = output.Close() }()
	process := exec.CommandContext(ctx, f.firstRelease.getBinaryPath(), "tail", "load", "--slot", "tail")
	process.Env, process.Stdout, process.Stderr = f.getClientEnvironment(token), output, &tail.stderr
	probe.RequireNoError(f.T, process.Start())
	go func() {
		defer close(tail.exited)
		_ = process.Wait()
	}()
	f.T.Cleanup(func() { <-tail.exited })
	return tail
}

// stopAfter waits for the record with this receipt, and returns all that were printed.
func (p *tailProcess) stopAfter(receipt probe.Doc) []probe.Doc {
	p.t.Helper()
	defer p.kill()
	var output string
	clustertest.WaitUntil(p.t, "plait tail to print the last record", func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("the first release's plait tail exited: %s", p.stderr.String())
		default:
		}
		content, err := os.ReadFile(p.outputPath)
		probe.RequireNoError(p.t, err)
		output = string(content)
		return strings.Contains(output, receipt.Str("record_id")) && strings.HasSuffix(output, "\n")
	})
	return parseLines(output)
}

func parseLines(output string) (records []probe.Doc) {
	for line := range strings.Lines(output) {
		records = append(records, probe.Doc{Raw: line})
	}
	return records
}
