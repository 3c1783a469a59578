package auth

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
)

const rootToken = RootPrefix + "test"

type fixture struct {
	*Authenticator
	replica      *replicatest.Fixture
	barrierCount int
	// onBarrier, if set, runs in each read barrier.
	onBarrier func() error
}

func newFixture(t *testing.T, rootKey string, trustedOrigins ...string) *fixture {
	t.Helper()
	f := &fixture{replica: replicatest.New(t)}
	var err error
	if f.Authenticator, err = New(f.replica.Keys, f.replica.Now, f, rootKey, trustedOrigins); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) ReadBarrier(context.Context) error {
	if f.barrierCount++; f.onBarrier != nil {
		return f.onBarrier()
	}
	return nil
}

func (f *fixture) createKey(token string, isSession bool) {
	f.replica.Run(&state.CreateKey{Hash: state.HashToken(token), Name: new("test"), Read: []string{"*"}, Session: isSession, TTLMs: 60_000})
}

func (f *fixture) authenticateBearer(token string) (*state.Key, error) {
	return f.Authenticate(newRequest(http.MethodGet, "Authorization", "Bearer "+token), "")
}

// newRequest returns a plain HTTP request. headers alternates names and values.
func newRequest(method string, headers ...string) *http.Request {
	r := httptest.NewRequestWithContext(context.Background(), method, "http://plait.test/v1/me", http.NoBody)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func getErrorCode(err error) problem.Code {
	if err == nil {
		return ""
	}
	return problem.From(err).Code
}

func TestCredentialsAreAcceptedOnlyWhereTheyAreSafe(t *testing.T) {
	const key, session, get, post = KeyPrefix + "a", SessionPrefix + "b", http.MethodGet, http.MethodPost
	const cookie, trusted, untrusted = CookieName + "=" + session, "http://app.test", "http://other.test"
	f := newFixture(t, rootToken, trusted, "*")
	f.createKey(key, false)
	f.createKey(session, true)
	for name, test := range map[string]struct {
		request    *http.Request
		queryToken string
		expected   problem.Code
	}{
		"no token":                   {newRequest(get), "", problem.Unauthorized},
		"bearer key":                 {newRequest(post, "Authorization", "bearer "+key), "", ""},
		"other scheme":               {newRequest(get, "Authorization", "Basic "+key), "", problem.Unauthorized},
		"session in query":           {newRequest(get), session, ""},
		"session in query of a POST": {newRequest(post), session, problem.Unauthorized},
		"key in query":               {newRequest(get), key, problem.Unauthorized},
		"key in cookie":              {newRequest(get, "Cookie", CookieName+"="+key, "Origin", trusted), "", problem.Unauthorized},
		"cookie without origin":      {newRequest(get, "Cookie", cookie), "", problem.Forbidden},
		"cookie behind a TLS proxy":  {newRequest(get, "Cookie", cookie, "X-Forwarded-Proto", "https"), "", ""},
		"same-origin referer":        {newRequest(get, "Cookie", cookie, "Referer", "http://plait.test/page"), "", ""},
		"untrusted referer":          {newRequest(get, "Cookie", cookie, "Referer", untrusted+"/page"), "", problem.Forbidden},
		"trusted origin":             {newRequest(get, "Cookie", cookie, "Origin", trusted), "", ""},
		"untrusted origin":           {newRequest(get, "Cookie", cookie, "Origin", untrusted), "", problem.Forbidden},
		"cookie write of text":       {newRequest(post, "Cookie", cookie, "Origin", trusted, "Content-Type", "text/plain"), "", problem.UnsupportedMediaType},
		"cookie write of JSON":       {newRequest(post, "Cookie", cookie, "Origin", trusted, "Content-Type", "application/json; charset=utf-8"), "", ""},
	} {
		if _, err := f.Authenticate(test.request, test.queryToken); getErrorCode(err) != test.expected {
			t.Errorf("%s: got %v, expected code %q", name, err, test.expected)
		}
	}
	if f.barrierCount != 0 {
		t.Errorf("known tokens caused %d read barriers", f.barrierCount)
	}
}

func TestAnUnknownTokenIsLookedUpAgainAfterABarrier(t *testing.T) {
	f := newFixture(t, rootToken)
	if _, err := f.authenticateBearer("no-prefix"); !errors.Is(err, state.ErrUnknownKey) || f.barrierCount != 0 {
		t.Fatalf("token without a prefix: got %v after %d barriers, expected ErrUnknownKey after none", err, f.barrierCount)
	}
	f.onBarrier = func() error { return consensus.ErrUnavailable }
	if _, err := f.authenticateBearer(KeyPrefix + "a"); !errors.Is(err, consensus.ErrUnavailable) {
		t.Fatalf("got %v, expected the barrier's error", err)
	}
	f.onBarrier = func() error { f.createKey(KeyPrefix+"a", false); return nil }
	if _, err := f.authenticateBearer(KeyPrefix + "a"); err != nil {
		t.Fatalf("key applied during the barrier: %v", err)
	}
}

func TestTheReplicatedRootKeyIsUsedOnlyIfNoneIsConfigured(t *testing.T) {
	const replicatedToken = RootPrefix + "replicated"
	unconfigured, configured := newFixture(t, ""), newFixture(t, rootToken)
	if _, err := unconfigured.authenticateBearer(replicatedToken); !errors.Is(err, consensus.ErrUnavailable) || unconfigured.IsReady() {
		t.Fatalf("without a root key: got %v and ready=%t, expected ErrUnavailable and false", err, unconfigured.IsReady())
	}
	unconfigured.replica.Run(&state.SetRoot{Hash: state.HashToken(replicatedToken)})
	configured.replica.Run(&state.SetRoot{Hash: state.HashToken(replicatedToken)})
	if key, err := unconfigured.authenticateBearer(replicatedToken); key != state.Root || !unconfigured.IsReady() {
		t.Errorf("replicated root key: got %v and ready=%t", err, unconfigured.IsReady())
	}
	if key, err := configured.authenticateBearer(rootToken); key != state.Root {
		t.Errorf("configured root key: %v", err)
	}
	if _, err := configured.authenticateBearer(replicatedToken); !errors.Is(err, state.ErrUnknownKey) {
		t.Errorf("overridden root key: got %v, expected ErrUnknownKey", err)
	}
}

func TestAnExpiredKeyIsRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, rootToken)
		f.createKey(KeyPrefix+"a", false)
		time.Sleep(59 * time.Second)
		if _, err := f.authenticateBearer(KeyPrefix + "a"); err != nil {
			t.Fatalf("before expiry: %v", err)
		}
		time.Sleep(2 * time.Second)
		if _, err := f.authenticateBearer(KeyPrefix + "a"); !errors.Is(err, state.ErrUnknownKey) {
			t.Fatalf("after expiry: got %v, expected ErrUnknownKey", err)
		}
	})
}

func TestTheLimiterReleasesOneBatchPerInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter barrierLimiter
		expectDelay := func(callerCount int, expected time.Duration) {
			var callers sync.WaitGroup
			start := time.Now()
			for range callerCount {
				callers.Go(func() {
					if limiter.wait(); time.Since(start) != expected {
						t.Errorf("waited %v, expected %v", time.Since(start), expected)
					}
				})
			}
			callers.Wait()
		}
		expectDelay(1, 0)
		expectDelay(10, barrierInterval)
		expectDelay(10, barrierInterval)
		time.Sleep(2 * barrierInterval)
		expectDelay(1, 0)
	})
}
