package cluster

import (
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

var testPeerAddr = netip.MustParseAddrPort("127.0.0.1:7575")

func newTestPeer(id string, boot uint64) peer {
	return peer{nodeMetadata: nodeMetadata{ID: id, Boot: boot, Name: id}, member: fmt.Sprintf("%s.%d", id, boot), addr: testPeerAddr, isAlive: true}
}

func TestPeerResolvesOnlyWhileItsStatusIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peers := newPeerTable("self.1")
		check := func(when, expected string) {
			t.Helper()
			if addr, ok := peers.ResolveMember("a.1"); addr != expected || ok != (expected != "") {
				t.Fatalf("%s: addr=%q ok=%v, expected %q", when, addr, ok, expected)
			}
		}
		peers.update(newTestPeer("a", 1))
		check("before a status", "")
		peers.recordStatus(&Status{Member: "a.1"}, time.Now())
		time.Sleep(responseTimeout - 1)
		check("before the timeout", "127.0.0.1:7576")
		time.Sleep(time.Nanosecond)
		check("at the timeout", "")
		peers.recordStatus(&Status{Member: "a.1"}, time.Now())
		if !peers.markUnresponsive("127.0.0.1:7576") {
			t.Fatal("markUnresponsive returned false for a responsive peer")
		}
		check("after a disconnect", "")
	})
}

func TestOnlyLatestRunOfPeerIsPresent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peers, dead := newPeerTable("self.1"), newTestPeer("dead", 1)
		dead.isAlive = false
		for _, p := range []peer{newTestPeer("a", 2), newTestPeer("a", 1), dead} {
			peers.update(p)
		}
		if peers.IsMemberGone("unknown.1") {
			t.Fatal("a member is gone before gossip has had time to find it")
		}
		time.Sleep(responseTimeout + 1)
		for member, expected := range map[string]bool{"self.1": false, "a.2": false, "self.0": true, "a.1": true, "dead.1": true, "unknown.1": true} {
			if actual := peers.IsMemberGone(member); actual != expected {
				t.Errorf("IsMemberGone(%q) = %v, expected %v", member, actual, expected)
			}
		}
	})
}
