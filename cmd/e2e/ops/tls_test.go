package ops

import (
	"bytes"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// testCertificate is a certificate and its key.
type testCertificate struct {
	localcluster.Certificate
	expires time.Time
}

func newTestCertificate(t *testing.T, lifetime time.Duration) testCertificate {
	expires := time.Now().Add(lifetime)
	cert, err := localcluster.NewCertificate(expires)
	requireNoError(t, err)
	return testCertificate{cert, expires}
}

func saveCertificate(t *testing.T, cert localcluster.Certificate, dir string) (flags []string) {
	flags, err := cert.Save(dir)
	requireNoError(t, err)
	return flags
}

// isServedTo reports whether a new connection gets this certificate.
func (p testCertificate) isServedTo(c probe.Client) bool {
	c.HTTP = p.Client(true)
	defer c.HTTP.CloseIdleConnections()
	_, err := c.TryRequest(http.MethodGet, "/healthz", nil)
	return err == nil
}

func startTLSCluster(t *testing.T, trusted testCertificate, nodes int, flags []string) (fixture.Cluster, probe.Client) {
	cluster := fixture.StartWithOptions(t, localcluster.Options{Nodes: nodes, Args: flags, Client: trusted.Client(false)})
	c := cluster.NewFirstClient()
	c.HTTP = trusted.Client(true)
	return cluster, c
}

func TestHTTPSCarriesStreamsOverBothProtocols(t *testing.T) {
	t.Parallel()
	p, dir := newTestCertificate(t, time.Hour), t.TempDir()
	cluster, c := startTLSCluster(t, p, 3, saveCertificate(t, p.Certificate, dir))
	c.Get("/v1/cluster").ExpectFields(fixture.BuildMemberFields(cluster.Nodes[1], M{"http": cluster.Nodes[1].URL}))
	orders := c.CreatePublication("orders")
	stored := c.WriteRecords("orders", 20, newSizedRecord(10_000))

	streams := map[*probe.Stream]probe.Slot{}
	for protocol, count := range map[int]int{1: 2, 2: 20} {
		c := c
		c.HTTP = p.Client(protocol == 2)
		for range count {
			slot := c.CreateSlot(orders)
			stream := c.OpenStream(slot.StreamPath)
			if stream.Response.ProtoMajor != protocol {
				t.Fatalf("expected HTTP/%d, got %s", protocol, stream.Response.Proto)
			}
			streams[stream] = slot
		}
	}
	live := c.WriteRecord("orders")
	for stream, slot := range streams {
		stream.ExpectRecords(stored...).ExpectRecords(live)
		c.WaitForFields(slot.Path, M{"lag_records": 0})
	}

	status := newCommand(t, "cluster", "status")
	status.Env = []string{"PLAIT_URL=" + c.URL, "PLAIT_KEY=" + cluster.RootKey, "SSL_CERT_FILE=" + filepath.Join(dir, "cert.pem")}
	runCommand(t, status).expectOutput("leader")
	requireNoError(t, cluster.Nodes[0].Stop())
	for stream := range streams {
		stream.ExpectClosed("shutdown")
	}
}

func TestARenewedCertificateIsServedWithoutEndingAStream(t *testing.T) {
	t.Parallel()
	old, renewed, dir := newTestCertificate(t, time.Hour), newTestCertificate(t, 48*time.Hour), t.TempDir()
	cluster, c := startTLSCluster(t, old, 1, saveCertificate(t, old.Certificate, dir))
	n, stream := cluster.Nodes[0], c.OpenStream("/api/v1/changes")
	waitForWarnings := func(count int) {
		clustertest.WaitUntil(t, "a warning", func() bool {
			if !old.isServedTo(c) {
				t.Fatal("the old certificate is no longer served, although no new one has loaded")
			}
			return strings.Count(n.Log(), "the old certificate stays") == count
		})
	}
	requireNoError(t, os.Remove(filepath.Join(dir, "cert.pem")))
	waitForWarnings(1)
	writeFile(t, filepath.Join(dir, "cert.pem"), renewed.Cert)
	waitForWarnings(2)

	saveCertificate(t, renewed.Certificate, dir)
	clustertest.WaitUntil(t, "the new certificate", func() bool { return renewed.isServedTo(c) })
	stream.ExpectRecords(c.WriteRecord("orders"))
	if actual := c.GetMetrics()["plait_tls_certificate_expiry_timestamp_seconds"]; actual != float64(renewed.expires.Unix()) {
		t.Fatalf("the certificate expiry metric is %f", actual)
	}
}

func TestCertificateFilesWorkAsSavedOrReportTheCause(t *testing.T) {
	t.Parallel()
	p := newTestCertificate(t, time.Hour)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(p.Key, []byte("\n"), []byte("\r")))
	requireNoError(t, err)
	windows := localcluster.Certificate{Cert: append([]byte("\ufeff"), bytes.ReplaceAll(p.Cert, []byte("\n"), []byte("\r\n"))...), Key: utf16}
	startTLSCluster(t, p, 1, saveCertificate(t, windows, t.TempDir()))

	der, _ := pem.Decode(p.Cert)
	for cause, files := range map[string]localcluster.Certificate{
		"does not match": {Cert: p.Cert, Key: newTestCertificate(t, time.Hour).Key},
		"switched":       {Cert: p.Key, Key: p.Cert},
		"PEM":            {Cert: der.Bytes, Key: p.Key},
		"passphrase":     {Cert: p.Cert, Key: pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("sealed")})},
	} {
		args := append(saveCertificate(t, files, t.TempDir()), "--data", newDataDirectory(t), "--listen", reservePorts(t).Addr(0))
		runOffline(t, append([]string{"serve"}, args...)...).expectFailure("cert.pem", cause)
	}
}
