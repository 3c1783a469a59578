package ops

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
)

func TestANodeOutlivesItsTerminalAndTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	addr := reservePorts(t).Addr(0)
	cmd := newCommand(t, "serve", "--data", newDataDirectory(t), "--listen", addr)
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PLAIT_ROOT_KEY=" + clusterSecret}, writer, writer
	requireNoError(t, errors.Join(reader.Close(), cmd.Start(), writer.Close()))
	c := probe.New(t, "http://"+addr, clusterSecret)
	c.WaitForFields("/readyz", M{"status": "ready"})
	requireNoError(t, cmd.Process.Signal(syscall.SIGHUP))
	c.WriteRecord("orders")
	requireNoError(t, errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()))
}

func TestAnUnusedConnectionDoesNotDelayShutdown(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	conn, err := net.Dial("tcp", strings.TrimPrefix(cluster.Nodes[0].URL, "http://"))
	requireNoError(t, err)
	defer conn.Close()
	// The node accepts in order, so it has the unused connection by now.
	cluster.NewFirstClient().WriteRecord("orders")
	start := time.Now()
	requireNoError(t, cluster.Nodes[0].Stop())
	// That is how long net/http would wait for it.
	if elapsed := time.Since(start); elapsed >= 4*time.Second {
		t.Errorf("the shutdown took %v", elapsed)
	}
}
