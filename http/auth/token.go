package auth

import (
	"context"
	"strings"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// tokenResolver maps tokens to keys.
type tokenResolver struct {
	keys    KeyFinder
	now     func() uint64
	barrier Barrier
	limiter barrierLimiter
	// configuredRoot is the hash of PLAIT_ROOT_KEY. If it is set, no other root key is accepted.
	configuredRoot state.Hash
}

func (t *tokenResolver) resolveSession(ctx context.Context, token string) (*state.Key, error) {
	if strings.HasPrefix(token, SessionPrefix) {
		if key, err := t.resolveKey(ctx, token); err != nil || key.IsSession() {
			return key, err
		}
	}
	return nil, problem.New(problem.Unauthorized, "only a session token is accepted in a cookie or a URL: create one with POST /v1/sessions")
}

func (t *tokenResolver) resolveKey(ctx context.Context, token string) (*state.Key, error) {
	hash := state.HashToken(token)
	if hash == t.configuredRoot {
		return state.Root, nil
	}
	key, hasRoot := t.findLocalKey(hash)
	// The key may have been created through another node, and not yet be applied here.
	if key == nil && (!hasRoot || strings.HasPrefix(token, KeyPrefix) || strings.HasPrefix(token, SessionPrefix)) {
		t.limiter.wait()
		if err := t.barrier.ReadBarrier(ctx); err != nil {
			return nil, err
		}
		key, hasRoot = t.findLocalKey(hash)
	}
	switch {
	case key != nil:
		return key, nil
	case !hasRoot:
		return nil, consensus.ErrUnavailable
	}
	return nil, state.ErrUnknownKey
}

// findLocalKey returns the unexpired key with this hash or nil, and whether any root key is known.
func (t *tokenResolver) findLocalKey(hash state.Hash) (key *state.Key, hasRoot bool) {
	key, replicatedRoot := t.keys.FindByToken(hash)
	isConfigured := t.configuredRoot != state.Hash{}
	hasRoot = isConfigured || replicatedRoot != state.Hash{}
	if !isConfigured && hash == replicatedRoot {
		key = state.Root
	}
	if key != nil && key.ExpiresMs != 0 && key.IsExpired(t.now()) {
		return nil, hasRoot
	}
	return key, hasRoot
}
