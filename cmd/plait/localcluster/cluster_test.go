package localcluster_test

import (
	"context"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestReservedPortsAreUsableAndNeverReservedTwice(t *testing.T) {
	reserved := map[string]bool{}
	for range 300 {
		ports := clustertest.ReservePorts(t)
		for i := range localcluster.PortsPerBlock {
			addr := ports.Addr(i)
			if reserved[addr] {
				t.Fatalf("%s was reserved twice", addr)
			}
			reserved[addr] = true
			l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
			if err != nil {
				t.Fatal(err)
			}
			_ = l.Close()
		}
	}
}

func TestNodeThatExitsFailsStartImmediatelyWithItsLog(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("needs sh")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = localcluster.Start(ctx, localcluster.Options{
		Binary: "plait", Dir: t.TempDir(), Nodes: 3,
		Configure: func(index int, n *localcluster.Node) {
			n.Wrap = []string{shell, "-c", "exec sleep 600"}
			if index == 2 {
				n.Wrap[2] = "echo disk is full; exit 1"
			}
		},
	})
	if err == nil || !strings.Contains(err.Error(), "disk is full") || !strings.Contains(err.Error(), "node3") || ctx.Err() != nil {
		t.Fatalf("got %v, expected the log of the third node, before the deadline", err)
	}
}
