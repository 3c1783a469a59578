package node

import (
	"context"

	"github.com/plaitlog/plait/cluster/transport"
)

// probePeers splits cluster addresses by whether they accept a connection.
func probePeers(ctx context.Context, addrs []string) (running, stopped []string) {
	for _, addr := range addrs {
		if conn, err := transport.DialTCP(ctx, addr); err != nil {
			stopped = append(stopped, addr)
		} else {
			running = append(running, addr)
			_ = conn.Close()
		}
	}
	return running, stopped
}
