// Package console serves the web console: one page and its files, embedded so
// that building the server needs only Go.
//
// The files contain no secret and require no key. The page accesses the cluster through
// the public API alone. static/console.js is built from src by `npm run bundle`.
package console

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"time"
)

// contentSecurityPolicy allows the console's own files and API and nothing else. With Trusted
// Types required and no policy allowed, the browser rejects every conversion of a string
// to markup, so user data cannot inject HTML even if the console has a bug.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed static/index.html
	page []byte
	//go:embed static/console.js
	script []byte
	//go:embed static/console.css
	style []byte
	//go:embed static/icon.svg
	icon []byte
)

// Handler serves the page at / and its files under /console/.
func Handler() http.Handler {
	mux := http.NewServeMux()
	// Content types are explicit because the host's MIME table may map .js to text/plain.
	mux.Handle("GET /{$}", newFileHandler("text/html; charset=utf-8", page))
	mux.Handle("GET /console/console.js", newFileHandler("text/javascript; charset=utf-8", script))
	mux.Handle("GET /console/console.css", newFileHandler("text/css; charset=utf-8", style))
	mux.Handle("GET /console/icon.svg", newFileHandler("image/svg+xml", icon))
	mux.Handle("GET /console/{$}", http.RedirectHandler("/", http.StatusFound))
	return mux
}

// newFileHandler serves content that browsers revalidate on every load, so they never run a stale script after an upgrade.
func newFileHandler(contentType string, content []byte) http.HandlerFunc {
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Type", contentType)
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-cache")
		h.Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}
