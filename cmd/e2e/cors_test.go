package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func sendPreflight(c probe.Client, origin, method, headers string) probe.Response {
	c.T.Helper()
	return c.WithToken("").WithHeader("Origin", origin).WithHeader("Access-Control-Request-Method", method).
		WithHeader("Access-Control-Request-Headers", headers).Do(http.MethodOptions, "/v1/publications/any/stream?slot=any", nil)
}

func expectHeader(t *testing.T, h http.Header, name string, parts ...string) {
	t.Helper()
	actual := strings.Join(h.Values(name), ",")
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(actual), strings.ToLower(part)) {
			t.Errorf("%s is %q, which lacks %q", name, actual, part)
		}
	}
}

func expectNoCORSHeaders(t *testing.T, responses ...probe.Response) {
	t.Helper()
	for _, r := range responses {
		for name := range r.Header {
			if strings.HasPrefix(name, "Access-Control-") {
				t.Errorf("%s is on %v", name, r)
			}
		}
	}
}

func TestAnAllowedOriginsPreflightPasses(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	for method, headers := range map[string]string{
		"GET":    "authorization,cache-control,last-event-id",
		"POST":   "authorization,content-type,idempotency-key",
		"PATCH":  "content-type",
		"DELETE": "authorization",
	} {
		r := sendPreflight(a, allowedOrigin, method, headers).ExpectStatus(204)
		expectHeader(t, r.Header, "Access-Control-Allow-Origin", allowedOrigin)
		expectHeader(t, r.Header, "Access-Control-Allow-Methods", method)
		expectHeader(t, r.Header, "Access-Control-Allow-Headers", strings.Split(headers, ",")...)
	}
}

func TestAnAllowedOriginCanReadResponsesRejectionsAndStreams(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	page := a.WithHeader("Origin", allowedOrigin)
	for _, h := range []http.Header{
		page.Post(recordsPath(agent), M{"payload": 1}).ExpectStatus(201).Header,
		page.WithToken("wrong").Get(slot.StreamPath).ExpectProblem(problem.Unauthorized).Header,
		page.Get("/v1/nowhere").ExpectProblem(problem.NotFound).Header,
		page.OpenStream(slot.StreamPath).Response.Header,
	} {
		expectHeader(t, h, "Access-Control-Allow-Origin", allowedOrigin)
		expectHeader(t, h, "Access-Control-Allow-Credentials", "true")
		expectHeader(t, h, "Access-Control-Expose-Headers", "Retry-After")
		expectHeader(t, h, "Vary", "Origin")
	}
}

func TestOtherOriginsGetNoCORSHeaders(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	for _, origin := range list("https://other.example", allowedOrigin+".other.example", allowedOrigin+":8443", "http://shop.example", "null") {
		page := a.WithHeader("Origin", origin)
		expectNoCORSHeaders(t, sendPreflight(a, origin, "GET", "authorization"), page.Get("/v1/me"), page.WithToken("").Get("/v1/me"))
	}
}

func TestAConfiguredOriginMatchesAsABrowserSerializesIt(t *testing.T) {
	c := startSingleNode(t, "--cors-origin", "https://shop.test:443,HTTP://Admin.Test:80,http://other.test:443")
	browser := c.WithToken("").WithHeader("Cookie", "plait_session="+c.CreateSession(M{}).Token)
	for _, origin := range list("https://shop.test", "http://admin.test", "http://other.test:443") {
		expectHeader(t, browser.WithHeader("Origin", origin).Get("/v1/me").ExpectOK().Header, "Access-Control-Allow-Origin", origin)
	}
	expectNoCORSHeaders(t, browser.WithHeader("Origin", "http://other.test").Get("/v1/me").ExpectProblem(problem.Forbidden))
}

func TestACookieOverPlainHTTPNeedsEvidenceOfItsOrigin(t *testing.T) {
	a, _, _ := useSharedCluster(t)
	_, publication, _ := createFeed(a)
	session := a.CreateSession(M{"consume": list(publication.ID)})
	slot := a.WithToken(session.Token).CreateSlot(publication)
	browser := a.WithToken("").WithHeader("Cookie", "plait_session="+session.Token)
	browser.Get(slot.StreamPath).ExpectProblem(problem.Forbidden, "X-Requested-With")
	for _, referer := range list("http://other.example/", a.URL+"0/", a.URL+"@other.example/", allowedOrigin+".other.example/", "/", "%") {
		browser.WithHeader("Referer", referer).Get(slot.StreamPath).ExpectProblem(problem.Forbidden)
	}
	browser.WithHeader("X-Requested-With", "fetch").WithHeader("Referer", a.URL).WithHeader("Origin", "http://other.example").Get(slot.StreamPath).ExpectProblem(problem.Forbidden)
	a.Get(slot.Path).ExpectFields(M{"generation": slot.Int("generation")})

	for _, header := range [][2]string{
		{"Referer", a.URL + "/app?page=1"}, {"Referer", allowedOrigin + "/"}, {"X-Requested-With", "fetch"},
		{"Origin", a.URL}, {"Sec-Fetch-Site", "same-origin"}, {"X-Forwarded-Proto", "https"},
	} {
		browser.WithHeader(header[0], header[1]).OpenStream(slot.StreamPath).Close()
	}
}

func TestCORSIsOffUntilAnOriginIsNamed(t *testing.T) {
	c := startSingleNode(t)
	expectNoCORSHeaders(t, sendPreflight(c, allowedOrigin, "GET", "authorization"), c.WithHeader("Origin", allowedOrigin).Get("/v1/me"))
}
