package plait

import (
	"context"
	"sync"
)

// tokenSource holds the bearer token. It is safe for concurrent use.
type tokenSource struct {
	refresh func(context.Context) (string, error)
	mu      sync.Mutex
	token   string
}

func (t *tokenSource) canRefresh() bool { return t.refresh != nil }

// getToken returns the current token, after refreshing it if it equals
// rejectedToken. Requests that are rejected together thus share one refresh.
func (t *tokenSource) getToken(ctx context.Context, rejectedToken string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.canRefresh() && t.token == rejectedToken {
		token, err := t.refresh(ctx)
		if err != nil {
			return "", &Error{Code: ErrUnauthorized, Detail: "refreshing the token failed", Cause: err}
		}
		t.token = token
	}
	return t.token, nil
}
