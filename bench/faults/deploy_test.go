//go:build linux

package main

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	e2e "github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
)

// These tests run the shipped deployment files on the sandbox's network.

func readDeploymentFile(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../docs/operations", name))
	probe.RequireNoError(t, err)
	return string(text)
}

// pods is a set of nodes, each with a network namespace, and with an /etc/hosts that stands in for DNS.
type pods struct {
	e2e.Cluster
	network   *network
	hostsPath string
	hosts     map[*localcluster.Node]*host
	hostCount int
}

func newPods(t *testing.T, count int) *pods {
	if err := testSandbox.checkSupport(networkLinks); err != nil {
		t.Skip(err)
	}
	// These tests are not parallel: a pod's mount namespace would keep the disks of other tests mounted through a power loss.
	dir, err := os.MkdirTemp(testSandbox.tempDir, "pods")
	probe.RequireNoError(t, err)
	p := &pods{Cluster: e2e.New(t, localcluster.Options{Binary: testSandbox.binary, Nodes: count}), hostsPath: filepath.Join(dir, "hosts"), hosts: map[*localcluster.Node]*host{}}
	p.network, err = newNetwork(dir)
	probe.RequireNoError(t, err)
	p.publishName("unused")
	for _, n := range p.Nodes {
		p.assignAddress(n)
	}
	return p
}

// assignAddress moves a stopped node to a new host.
func (p *pods) assignAddress(n *localcluster.Node) {
	h, err := p.network.addHost(p.hostCount)
	probe.RequireNoError(p.T, err)
	p.hosts[n], p.hostCount = h, p.hostCount+1
	n.URL, n.ClusterAddr = "http://"+h.ip+":7475", h.ip+":7575"
	n.Wrap = h.wrapCommand("unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, p.hostsPath)
}

// publishName makes name, and no other, resolve to the addresses of nodes.
func (p *pods) publishName(name string, nodes ...*localcluster.Node) {
	var text string
	for _, n := range nodes {
		text += p.hosts[n].ip + " " + name + "\n"
	}
	probe.RequireNoError(p.T, os.WriteFile(p.hostsPath, []byte(text), 0o600))
}

func (p *pods) joinByAddress() {
	for _, n := range p.Nodes {
		n.Join = []string{p.Nodes[0].ClusterAddr, p.Nodes[1].ClusterAddr}
	}
}

// applyStatefulSet replaces the launcher's command line with the container's arguments and environment.
func (p *pods) applyStatefulSet(n *localcluster.Node, statefulSet gjson.Result) {
	container := statefulSet.Get("spec.template.spec.containers.0")
	fields, values := map[string]string{"metadata.name": n.Name, "status.podIP": p.hosts[n].ip}, map[string]string{}
	n.Env = nil
	for _, variable := range container.Get("env").Array() {
		value := cmp.Or(variable.Get("value").Str, fields[variable.Get("valueFrom.fieldRef.fieldPath").Str])
		value = regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(value, func(reference string) string { return values[reference] })
		if rest, isInVolume := strings.CutPrefix(value, container.Get("volumeMounts.0.mountPath").Str); isInVolume {
			value = n.Dir + rest
		}
		values["$("+variable.Get("name").Str+")"], n.Env = value, append(n.Env, variable.Get("name").Str+"="+value)
	}
	n.Wrap = append(n.Wrap, "sh", "-c", `exec "$1" $0`, container.Get("args.0").Str)
}

func readManifests(t *testing.T) (manifests []gjson.Result) {
	for text := range strings.SplitSeq(readDeploymentFile(t, "kubernetes.yaml"), "\n---\n") {
		var manifest any
		probe.RequireNoError(t, yaml.Unmarshal([]byte(text), &manifest))
		data, err := json.Marshal(manifest)
		probe.RequireNoError(t, err)
		manifests = append(manifests, gjson.ParseBytes(data))
	}
	return manifests
}

func TestStatefulSetFormsAClusterInAnyOrderAndAtChangingAddresses(t *testing.T) {
	p, manifests := newPods(t, 3), readManifests(t)
	statefulSet, peerService := manifests[0], manifests[1]
	// No pod is ready before two run and find each other.
	if statefulSet.Get("spec.podManagementPolicy").Str != "Parallel" || !peerService.Get("spec.publishNotReadyAddresses").Bool() {
		t.Fatal("the first pod would wait for the others, and they for it")
	}
	startPods := func(nodes ...*localcluster.Node) {
		for _, n := range nodes {
			p.assignAddress(n)
			p.applyStatefulSet(n, statefulSet)
			probe.RequireNoError(t, n.Start())
		}
		// DNS follows the pods.
		for _, n := range nodes {
			probe.New(t, n.URL, "").WaitForFields("/healthz", probe.M{"status": "alive"})
		}
		p.publishName(peerService.Get("metadata.name").Str, p.ListRunningNodes()...)
	}
	startPods(p.Nodes[2])
	startPods(p.Nodes[0], p.Nodes[1])
	p.WaitForMembers(p.Nodes)
	receipts := []probe.Doc{p.NewFirstClient().WriteRecord("orders")}

	// A rolling update, a lost volume, and then every pod at once.
	probe.RequireNoError(t, p.Nodes[2].Stop())
	startPods(p.Nodes[2])
	p.WaitForMembers(p.Nodes)
	p.WipeNode(p.Nodes[0])
	startPods(p.Nodes[0])
	p.WaitForMembers(p.Nodes)
	receipts = append(receipts, p.NewFirstClient().WriteRecord("orders"))
	p.KillNodes(p.Nodes...)
	startPods(p.Nodes...)
	p.WaitForMembers(p.Nodes)
	for _, c := range p.NewClients() {
		c.OpenStream("/v1/agents/orders/stream?after_seq=0").ExpectRecords(receipts...)
	}
}

func TestNodeJoinsOnceItsAdvertisedNameIsCorrect(t *testing.T) {
	p := newPods(t, 3)
	p.joinByAddress()
	n := p.Nodes[2]
	n.Args = []string{"--advertise", "third:7575"}
	for _, member := range p.Nodes {
		probe.RequireNoError(t, member.Start())
	}
	p.WaitForLog(n, "cannot look up")
	p.publishName("third", n)
	p.WaitForMembers(p.Nodes)

	// The name still has the old address when it starts at a new one.
	p.KillNodes(n)
	p.assignAddress(n)
	probe.RequireNoError(t, n.Start())
	probe.New(t, n.URL, "").WaitForFields("/healthz", probe.M{"status": "alive"})
	p.publishName("third", n)
	p.WaitForMembers(p.Nodes)
	p.NewClient(n).WriteRecord("orders")
}

func TestNginxAvoidsANodeThatIsPartitionedOrDown(t *testing.T) {
	p, dir := newPods(t, 3), t.TempDir()
	p.joinByAddress()
	p.StartStoppedNodes()
	certificate, err := localcluster.NewCertificate(time.Now().Add(time.Hour))
	probe.RequireNoError(t, err)
	_, err = certificate.Save(dir)
	probe.RequireNoError(t, err)
	address := clustertest.ReservePorts(t).Addr(0)
	replacements := []string{"listen 443", "listen " + address, "/etc/plait", dir, "/var/log/nginx", dir}
	for i, n := range p.Nodes {
		replacements = append(replacements, fmt.Sprintf("10.0.0.%d:7475", i+1), strings.TrimPrefix(n.URL, "http://"))
	}
	e2e.StartNginx(t, dir, strings.NewReplacer(replacements...).Replace(readDeploymentFile(t, "nginx.conf")))
	c := probe.New(t, "https://"+address, p.RootKey)
	c.HTTP = certificate.Client(true)
	c.WaitForFields("/readyz", probe.M{"status": "ready"})

	// Plain requests, which have no retries of their own, must all succeed, and be written once.
	recordCount := 0
	expectService := func() {
		for range 12 {
			recordCount++
			c.WriteRecord("orders").ExpectFields(probe.M{"seq": recordCount})
			c.Get("/v1/agents/orders").ExpectFields(probe.M{"seq": recordCount})
			c.OpenStream("/v1/agents/orders/stream?after_seq=0").Close()
		}
	}
	_, followers := p.WaitForRoles()
	bad := followers[0]
	probe.RequireNoError(t, p.hosts[bad].setDropRules("input", "ip saddr != "+p.network.formatIP(1)))
	p.WaitForLog(bad, "lost its quorum")
	start := time.Now()
	p.NewClient(bad).Post(probe.RecordsPath("orders"), probe.M{"payload": 1}).ExpectProblem(problem.Unavailable)
	p.NewClient(bad).Get("/v1/agents/orders").ExpectProblem(problem.Unavailable)
	if elapsed := time.Since(start); elapsed >= consensus.RequestTimeout {
		t.Errorf("the node knew that it had no quorum, and took %v to reject two requests", elapsed)
	}
	expectService()
	p.KillNodes(bad)
	expectService()
}
