package auth

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/plaitlog/plait/raftlog/problem"
)

// cookieGuard protects cookie-authenticated requests from cross-site request forgery.
type cookieGuard struct{ protection *http.CrossOriginProtection }

func newCookieGuard(trustedOrigins []string) (cookieGuard, error) {
	protection := http.NewCrossOriginProtection()
	for _, origin := range trustedOrigins {
		if origin == "*" {
			continue
		}
		if err := protection.AddTrustedOrigin(origin); err != nil {
			return cookieGuard{}, err
		}
	}
	return cookieGuard{protection}, nil
}

// checkRequest rejects a request that a page from an untrusted origin could have caused a browser to send.
func (g cookieGuard) checkRequest(r *http.Request) error {
	// A GET can take over a slot and move its cursor, so it is checked like a write.
	asWrite := *r
	asWrite.Method = http.MethodPost
	if !hasOriginEvidence(r) {
		referer, err := url.Parse(r.Referer())
		if err != nil || referer.Host == "" {
			return problem.New(problem.Forbidden, "over plain HTTP a cookie needs an Origin, Sec-Fetch-Site, Referer or X-Requested-With header: add one, or send the token as \"Authorization: Bearer TOKEN\"")
		}
		asWrite.Header = http.Header{"Origin": {referer.Scheme + "://" + referer.Host}}
	}
	if g.protection.Check(&asWrite) != nil {
		return problem.New(problem.Forbidden, "a cookie is not accepted from another origin: add that origin to --cors-origin, or send the token in a header")
	}
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	if (r.Method == http.MethodPost || r.Method == http.MethodPatch) && !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return problem.New(problem.UnsupportedMediaType, "a cookie-authenticated write requires \"Content-Type: application/json\"")
	}
	return nil
}

// hasOriginEvidence reports whether http.CrossOriginProtection alone can determine if r is cross-origin. Over plain HTTP it
// cannot for a GET: browsers send neither Sec-Fetch-Site nor Origin for an <img>, or for a same-origin fetch or EventSource.
// Another origin can set X-Requested-With only in a CORS request, which has Origin.
func hasOriginEvidence(r *http.Request) bool {
	h := r.Header
	return IsHTTPS(r) || h.Get("Origin") != "" || h.Get("Sec-Fetch-Site") != "" || h.Get("X-Requested-With") != ""
}

// IsHTTPS reports whether the client sent r over TLS, to this node or to a proxy in front of it.
func IsHTTPS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}
