package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/plaitlog/plait/http/console"
)

func sendGet(t *testing.T, path, etag string) *httptest.ResponseRecorder {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody)
	r.Header.Set("If-None-Match", etag)
	w := httptest.NewRecorder()
	console.Handler().ServeHTTP(w, r)
	return w
}

func TestFilesAreServedUnderAStrictPolicyAndRevalidated(t *testing.T) {
	for path, contentType := range map[string]string{
		"/":                    "text/html",
		"/console/console.js":  "text/javascript",
		"/console/console.css": "text/css",
		"/console/icon.svg":    "image/svg+xml",
	} {
		w := sendGet(t, path, "")
		if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || !strings.HasPrefix(got, contentType) {
			t.Errorf("%s: %d %s, expected 200 %s", path, w.Code, got, contentType)
		}
		policy := w.Header().Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: policy %q is not strict", path, policy)
		}
		if revalidated := sendGet(t, path, w.Header().Get("ETag")); revalidated.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d, expected 304", path, revalidated.Code)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/index.html", "/console/src/main.tsx", "/v1/nothing"} {
		if w := sendGet(t, path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d, expected 404", path, w.Code)
		}
	}
}
