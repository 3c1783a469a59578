package ops

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func readManualPage(t *testing.T, name string) string {
	return string(readFile(t, filepath.Join("../../../docs", name)))
}

func TestTheRunbookHasEveryFlagAndEveryMetricAndNoOther(t *testing.T) {
	t.Parallel()
	runbook := readManualPage(t, "operations.md")
	for _, flag := range regexp.MustCompile(`--[a-z-]+=|--non-voter`).FindAllString(runOffline(t, "serve", "--help").expectOutput(), -1) {
		probe.ExpectSubstrings(t, runbook, "| `"+strings.TrimSuffix(flag, "="))
	}

	p := newTestCertificate(t, time.Hour)
	_, c := startTLSCluster(t, p, 1, saveCertificate(t, p.Certificate, t.TempDir()))
	c.CreateSlot(c.CreatePublication())
	c.WriteRecord("orders")
	c.Get("/nothing").ExpectStatus(http.StatusNotFound)
	served := c.Get("/metrics").ExpectOK().Raw
	for _, family := range regexp.MustCompile(`# TYPE (plait_\w+)`).FindAllStringSubmatch(served, -1) {
		if !strings.Contains(runbook, "`"+family[1]) {
			t.Errorf("the runbook lacks %s", family[1])
		}
	}
	// These have no series until a slot expires, a key is evicted or a quota is reached. The tests of those events assert them.
	for _, name := range []string{"plait_slot_lost_records", "plait_idempotency_evicted_age_seconds", "plait_quota_rejections_total"} {
		probe.ExpectSubstrings(t, runbook, "`"+name)
		served += name + "\n"
	}
	for _, name := range regexp.MustCompile(`plait_\w+`).FindAllString(runbook+readManualPage(t, "operations/alerts.yml"), -1) {
		if !regexp.MustCompile(name + `\b`).MatchString(served) {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestTheExampleNginxSettingsWork(t *testing.T) {
	t.Parallel()
	cluster, p, dir, addr := fixture.Start(t, 3), newTestCertificate(t, time.Hour), t.TempDir(), reservePorts(t).Addr(0)
	saveCertificate(t, p.Certificate, dir)
	replacements := []string{"listen 443", "listen " + addr, "/etc/plait", dir, "/var/log/nginx", dir}
	for i, n := range cluster.Nodes {
		replacements = append(replacements, fmt.Sprintf("10.0.0.%d:7475", i+1), strings.TrimPrefix(n.URL, "http://"))
	}
	settings := strings.NewReplacer(replacements...).Replace(readManualPage(t, "operations/nginx.conf"))
	for _, address := range regexp.MustCompile(`(?m)^ *(?:listen|server) ([^ {;]+)`).FindAllStringSubmatch(settings, -1) {
		probe.ExpectSubstrings(t, address[1], "127.0.0.1:")
	}
	proxy, logPath := fixture.StartNginx(t, dir, settings)
	c := probe.New(t, "https://"+addr, cluster.RootKey)
	c.HTTP = p.Client(true)
	clustertest.WaitUntil(t, "nginx", func() bool {
		if !proxy.IsRunning() {
			t.Fatalf("nginx ended: %s", readFile(t, logPath))
		}
		return p.isServedTo(c)
	})

	session := c.CreateSession(M{"read": []string{"*"}, "write": []string{"*"}})
	page := c.WithToken("").WithHeader("Cookie", "plait_session="+session.Token).WithHeader("Origin", c.URL)
	path := probe.AddQuery("/v1/agents/orders/stream", "after_hlc", 0, "access_token", session.Token)
	first := page.WriteRecord("orders")
	stream := c.WithToken("").OpenStream(path).ExpectRecords(first)
	large := c.WithoutValidation().WriteRecord("orders", newSizedRecord(1<<20-2))
	stream.ExpectRecords(large).Close()

	requireNoError(t, cluster.Nodes[0].Stop())
	cluster.WaitForRoles()
	for range 4 {
		c.WithToken("").OpenStream(path).ExpectRecords(first, large).Close()
		c.WriteRecord("other")
	}
	requireNoError(t, proxy.Stop())
	for _, path := range findFiles(t, dir, "*.log") {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), session.Token) {
			t.Errorf("%s has a token:\n%s", path, text)
		}
	}
}
