package cluster

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json/v2"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/plaitlog/plait/cluster/datadir"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDirectory(t *testing.T) *datadir.Directory {
	dir, err := datadir.Open(t.TempDir())
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, dir.Close()) })
	return dir
}

// The subtests share a node, because starting Proto.Actor's remote sets a global that a running one reads.
func TestNodeWithOpenPorts(t *testing.T) {
	c, err := Open(Config{
		Secret: strings.Repeat("s", 32), Listen: clustertest.ReservePorts(t).Addr(0),
		Log: raftlog.Config{SnapshotBytes: 1 << 20, Fail: func(err error) { t.Error(err) }},
	}, openDirectory(t))
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, c.Close()) })
	requireNoError(t, c.Start(func() {}))
	t.Run("drops a message for an earlier run at its address", func(t *testing.T) { testDropsMessageForEarlierRun(t, c) })
	t.Run("drops a gossip packet whose first byte is corrupt", func(t *testing.T) { testDropsCorruptPacket(t, c) })
}

func testDropsMessageForEarlierRun(t *testing.T, c *Cluster) {
	var received []string
	c.Actors.RegisterHost("inbox", func(m any) { received = append(received, m.(*Ping).Member) })
	for _, member := range []string{c.self.id + ".0", c.self.member} {
		c.Actors.SendToAddress(formatActorAddr(c.self.addr), member, "inbox", &Ping{Member: member})
	}
	if !slices.Equal(received, []string{c.self.member}) {
		t.Fatalf("%s received messages for %v", c.self.member, received)
	}
}

func testDropsCorruptPacket(t *testing.T, c *Cluster) {
	block, err := aes.NewCipher(c.gossip.config.SecretKey)
	requireNoError(t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	requireNoError(t, err)
	// Like many real packets, its last byte exceeds its length.
	packet := aead.Seal([]byte{packetVersion ^ 1}, nil, bytes.Repeat([]byte{200}, 100), nil)
	_, err = c.gossip.transport.WriteTo(packet, c.self.addr.String())
	requireNoError(t, err)
	probe := func() error {
		_, err := c.gossip.list.Ping(c.self.member, net.UDPAddrFromAddrPort(c.self.addr))
		return err
	}
	for deadline := time.Now().Add(time.Minute); probe() != nil; {
		if time.Now().After(deadline) {
			t.Fatal("no response to the packets after the corrupt one")
		}
	}
}

// Memberlist panics on longer metadata.
func TestLongestNameAndURLFitInGossipMetadata(t *testing.T) {
	id := strings.Repeat("i", 16)
	encoded, err := json.Marshal(nodeMetadata{id, math.MaxUint32, strings.Repeat("n", 128), id, "https://" + strings.Repeat("h", 254) + ":65535", true})
	if err != nil || len(encoded) > memberlist.MetaMaxSize {
		t.Fatalf("the metadata has %d bytes, expected at most %d: %v", len(encoded), memberlist.MetaMaxSize, err)
	}
}
