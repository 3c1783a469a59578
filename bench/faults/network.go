//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// network is a bridge with its own /24 subnet. Clients use the bridge's address, .1.
type network struct {
	namespaceDir string
	id           int32
}

var lastNetworkID atomic.Int32

func newNetwork(namespaceDir string) (*network, error) {
	n := &network{namespaceDir, lastNetworkID.Add(1)}
	return n, runCommands(
		[]string{"ip", "link", "add", n.getBridgeName(), "type", "bridge"},
		[]string{"ip", "addr", "add", n.formatIP(1) + "/24", "dev", n.getBridgeName()},
		[]string{"ip", "link", "set", n.getBridgeName(), "address", "02:00:00:00:00:01", "up"},
	)
}

func (n *network) getBridgeName() string { return fmt.Sprint("br", n.id) }

func (n *network) formatIP(lastOctet int) string {
	return fmt.Sprintf("10.%d.%d.%d", n.id>>8, n.id&255, lastOctet)
}

// host is one node's network namespace.
type host struct{ ip, namespacePath string }

func (n *network) addHost(index int) (*host, error) {
	link := fmt.Sprintf("v%d-%d", n.id, index)
	h := &host{n.formatIP(10 + index), filepath.Join(n.namespaceDir, link)}
	if err := os.WriteFile(h.namespacePath, nil, 0o600); err != nil {
		return nil, err
	}
	return h, runCommands(
		[]string{"unshare", "--net=" + h.namespacePath, "ip", "link", "set", "lo", "up"},
		[]string{"ip", "link", "add", link, "master", n.getBridgeName(), "up", "type", "veth", "peer", "name", "eth0", "netns", h.namespacePath},
		h.wrapCommand("ip", "addr", "add", h.ip+"/24", "dev", "eth0"),
		h.wrapCommand("ip", "link", "set", "eth0", "up"),
	)
}

// wrapCommand returns a command that runs args in the host's namespace.
func (h *host) wrapCommand(args ...string) []string {
	return append([]string{"nsenter", "--net=" + h.namespacePath}, args...)
}

// setDropRules replaces the host's nftables rules: at hook, it silently drops the packets that satisfy any of matches.
func (h *host) setDropRules(hook string, matches ...string) error {
	var rules strings.Builder
	for _, match := range matches {
		rules.WriteString(match + " drop; ")
	}
	return runCommands(h.wrapCommand("nft", "flush ruleset; table ip faults { chain lossy { type filter hook "+hook+" priority 0; "+rules.String()+"}; }"))
}

func (h *host) clearDropRules() error { return h.setDropRules("input") }
