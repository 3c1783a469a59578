// Package auth resolves a request's credentials to a key.
//
// It reads this node's replica, which may not have applied a revocation yet.
// That is safe because every read and every command validates the key again.
package auth

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// The prefixes of generated tokens.
const (
	RootPrefix    = "spx_root_"
	KeyPrefix     = "spx_key_"
	SessionPrefix = "spx_session_"
)

// CookieName is the name of the cookie that contains a session token.
const CookieName = "plait_session"

// NewToken generates a random token that begins with prefix.
func NewToken(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// Authenticator extracts a request's token and validates it.
type Authenticator struct {
	tokens  tokenResolver
	cookies cookieGuard
}

// New returns an authenticator. now returns the cluster time in microseconds, and rootKey may be empty.
// Pages from trustedOrigins may authenticate with cookies.
func New(keys KeyFinder, now func() uint64, barrier Barrier, rootKey string, trustedOrigins []string) (*Authenticator, error) {
	cookies, err := newCookieGuard(trustedOrigins)
	if err != nil {
		return nil, err
	}
	a := &Authenticator{tokens: tokenResolver{keys: keys, now: now, barrier: barrier}, cookies: cookies}
	if rootKey != "" {
		a.tokens.configuredRoot = state.HashToken(rootKey)
	}
	return a, nil
}

// RootHash returns the hash of PLAIT_ROOT_KEY, or zero if it is not set.
func (a *Authenticator) RootHash() state.Hash { return a.tokens.configuredRoot }

// IsReady reports whether a root key is configured or has been replicated.
func (a *Authenticator) IsReady() bool {
	_, hasRoot := a.tokens.findLocalKey(state.Hash{})
	return hasRoot
}

// Authenticate returns the key of r. queryToken is the access_token query parameter, or empty.
func (a *Authenticator) Authenticate(r *http.Request, queryToken string) (*state.Key, error) {
	if queryToken != "" && r.Method != http.MethodGet {
		return nil, problem.New(problem.Unauthorized, "access_token works only on GET: send the token as \"Authorization: Bearer TOKEN\"")
	}
	if header := r.Header["Authorization"]; len(header) > 0 {
		scheme, token, _ := strings.Cut(header[0], " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return nil, problem.New(problem.Unauthorized, "the Authorization header must be \"Bearer TOKEN\"")
		}
		return a.tokens.resolveKey(r.Context(), strings.TrimSpace(token))
	}
	if queryToken != "" {
		return a.tokens.resolveSession(r.Context(), queryToken)
	}
	cookie, err := r.Cookie(CookieName)
	if err != nil {
		return nil, problem.New(problem.Unauthorized, "the request has no token: send one as \"Authorization: Bearer TOKEN\"")
	}
	key, err := a.tokens.resolveSession(r.Context(), cookie.Value)
	if err != nil {
		return nil, err
	}
	return key, a.cookies.checkRequest(r)
}

// KeyFinder looks up a token hash in the local replica. It also returns the hash of the replicated root key, or zero.
type KeyFinder interface {
	FindByToken(token state.Hash) (key *state.Key, rootHash state.Hash)
}

// Barrier waits until the local replica has applied every committed entry.
type Barrier interface {
	ReadBarrier(ctx context.Context) error
}
