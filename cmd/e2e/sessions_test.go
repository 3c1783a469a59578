package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

// withCookie sends what a same-origin page does over plain HTTP: the session cookie and a Referer.
func withCookie(c probe.Client, token string) probe.Client {
	return c.WithToken("").WithHeader("Cookie", "plait_session="+token).WithHeader("Referer", c.URL+"/")
}

func TestASessionLastsAnHourAndHasOnlyTheRightsThatItNames(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("cart")
	a.WriteRecord(agent)
	parent := a.CreateKey(M{"read": list("*"), "write": list("*"), "party": "oak"})
	session := b.WithToken(parent.Token).CreateSession(M{"read": list(agent)})
	session.ExpectFields(M{
		"session": true, "parent_id": parent.Str("id"), "party": "oak", "write": []string{},
		"expires_at_ms": session.Int("created_at_ms") + time.Hour.Milliseconds(),
	})
	a.WithToken(session.Token).Get(recordsPath(agent)).ExpectOK()
	a.WithToken(session.Token).Post(recordsPath(agent), M{"payload": 1}).ExpectProblem(problem.Forbidden)

	a.CreateSession(M{}).ExpectFields(M{"admin": false, "all_parties": false, "read": []string{}})
}

func TestNoKeyCanGrantRightsThatItLacks(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	_, granted, _ := createFeed(a)
	_, other, _ := createFeed(a)
	parent := b.WithToken(a.CreateKey(M{"read": list("eu.*", "news"), "write": list("eu.*.log"), "consume": list(granted.ID), "party": "oak"}).Token)
	for _, rights := range []M{
		{"read": list("eu.*", "news")}, {"read": list("eu.fr", "eu.de.*")}, {"write": list("eu.a*b.log")}, {"consume": list(granted.Name)}, {"party": "oak"},
	} {
		parent.CreateSession(rights)
	}
	for _, rights := range []M{
		{"read": list("*")}, {"read": list("eu*")}, {"read": list("news*")}, {"read": list("news", "sport")},
		{"write": list("eu.*")}, {"write": list("news")}, {"consume": list(other.ID)},
		{"party": "elm"}, {"all_parties": true}, {"admin": true},
	} {
		parent.Post("/v1/sessions", rights).ExpectProblem(problem.Forbidden)
	}
	b.WithToken(a.CreateKey(M{}).Token).Post("/v1/sessions", M{"party": "oak"}).ExpectProblem(problem.Forbidden)
	b.WithToken(a.CreateKey(M{"all_parties": true}).Token).CreateSession(M{"party": "elm"}).ExpectFields(M{"party": "elm", "all_parties": false})
}

func TestASessionCannotOutliveItsParent(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	parent := a.CreateKey(M{"ttl_s": 600})
	b.WithToken(parent.Token).CreateSession(M{"ttl_s": 86_400}).ExpectFields(M{"expires_at_ms": parent.Int("expires_at_ms")})
}

func TestASessionIsEndedOnlyByItselfItsParentOrAnAdmin(t *testing.T) {
	a, b, c := useSharedCluster(t)
	parent := a.CreateKey(M{"party": "oak"})
	start := func() probe.Key { return a.WithToken(parent.Token).CreateSession(M{}) }
	sibling := start()
	for _, revoker := range list("itself", parent.Token, a.Token) {
		session := start()
		b.WithToken(sibling.Token).Delete(session.Path).ExpectProblem(problem.NotFound)
		if revoker == "itself" {
			revoker = session.Token
		}
		b.WithToken(revoker).Delete(session.Path).ExpectStatus(204)
		c.WithToken(session.Token).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	}
	b.WithToken(parent.Token).Delete("/v1/sessions/" + parent.Str("id")).ExpectProblem(problem.NotFound)
	c.WithToken(sibling.Token).Get("/v1/me").ExpectOK()
}

func TestASessionComesWithACookieThatScriptsCannotRead(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	created := a.Post("/v1/sessions", M{}).ExpectStatus(201)
	cookie, err := http.ParseSetCookie(created.Header.Get("Set-Cookie"))
	requireNoError(t, err)
	if cookie.Name != "plait_session" || !cookie.HttpOnly || cookie.Path != "/" || cookie.SameSite == http.SameSiteNoneMode {
		t.Fatalf("the cookie is %v", cookie)
	}
	withCookie(b, cookie.Value).Get("/v1/me").ExpectOK().ExpectFields(M{"id": created.Str("id")})
	withCookie(b, cookie.Value).WithToken(a.Token).Get("/v1/me").ExpectOK().ExpectFields(M{"admin": true})
}

func TestOnlyASessionIsAcceptedInACookieOrAURL(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, rights := newName("cart"), M{"read": list("cart-*"), "write": list("cart-*")}
	session, anonymous := a.CreateSession(rights).Token, b.WithToken("")
	stream := addQuery(agentStreamPath(agent), "after_seq", 0)
	for _, s := range []*probe.Stream{anonymous.OpenStream(addQuery(stream, "access_token", session)), withCookie(b, session).OpenStream(stream)} {
		s.ExpectCaughtUp()
	}
	anonymous.Post(addQuery(recordsPath(agent), "access_token", session), M{"payload": 1}).ExpectProblem(problem.Unauthorized)
	for _, token := range list(a.Token, a.CreateKey(rights).Token) {
		anonymous.Get(addQuery(stream, "access_token", token)).ExpectProblem(problem.Unauthorized)
		withCookie(b, token).Get(stream).ExpectProblem(problem.Unauthorized)
		anonymous.WithHeader("Authorization", token).Get(stream).ExpectProblem(problem.Unauthorized)
	}
}

func TestACookieAloneCannotMakeACrossSiteWrite(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("cart")
	browser := withCookie(b, a.CreateSession(M{"write": list(agent)}).Token)
	// A page may send these types to another site without a preflight.
	for _, media := range list("text/plain", "application/x-www-form-urlencoded", "multipart/form-data", "text/plain; x=application/json", "") {
		browser.WithHeader("Content-Type", media).Post(recordsPath(agent), `{"payload":1}`).ExpectProblem(problem.UnsupportedMediaType)
	}
	foreign := browser.WithHeader("Origin", "https://other.example")
	foreign.Post(recordsPath(agent), M{"payload": 1}).ExpectProblem(problem.Forbidden)
	// Opening a stream takes over a slot, so even a GET is a write.
	foreign.Get("/v1/me").ExpectProblem(problem.Forbidden)
	browser.WithHeader("Sec-Fetch-Site", "same-site").Get("/v1/me").ExpectProblem(problem.Forbidden)
	a.Get(agentPath(agent)).ExpectProblem(problem.NotFound)
	browser.WithHeader("Origin", b.URL).WriteRecord(agent)
	browser.WithHeader("Origin", allowedOrigin).WithHeader("Sec-Fetch-Site", "cross-site").WithHeader("Content-Type", "application/json; charset=utf-8").WriteRecord(agent)
}
