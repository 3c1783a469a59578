package plait

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Rights is what a key or a session may do.
type Rights struct {
	Admin bool `json:"admin,omitzero"`
	// Write and Read are agent names, in which * matches anything.
	Write []string `json:"write,omitzero"`
	Read  []string `json:"read,omitzero"`
	// Erase lists the agents, as globs, whose records the key may erase.
	Erase []string `json:"erase,omitzero"`
	// Watch lists the publications that the key may read without a slot, and
	// Consume those on which it may use slots too. The server returns their ids.
	Watch   []string `json:"watch,omitzero"`
	Consume []string `json:"consume,omitzero"`
	// Slots limits Consume to slot names that match these globs. Nil means no
	// limit, and an empty slice allows no slot.
	Slots []string `json:"slots,omitzero"`
	// Monitor allows metrics, the cluster status, and the descriptions of
	// publications and slots.
	Monitor    bool   `json:"monitor,omitzero"`
	Party      string `json:"party,omitzero"`
	AllParties bool   `json:"all_parties,omitzero"`
	// AnyAudience lets a key with a Party write records for other parties, or
	// without an audience.
	AnyAudience bool `json:"any_audience,omitzero"`
}

// Key is a key or a session.
type Key struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Rights
	Session  bool   `json:"session"`
	ParentID string `json:"parent_id,omitzero"`
	// MadeBy is the id of the key that created this one, through any sessions.
	// It is empty if that was the root key, or is unknown.
	MadeBy      string `json:"made_by,omitzero"`
	CreatedAtMs int64  `json:"created_at_ms"`
	// ExpiresAtMs is 0 for a key that never expires.
	ExpiresAtMs int64 `json:"expires_at_ms,omitzero"`
	// Token is returned only on creation.
	Token string `json:"token,omitzero"`
}

// CreateKey needs an admin key. With a ttl of 0 the new key never expires.
func (c *Client) CreateKey(ctx context.Context, name string, rights Rights, ttl time.Duration) (Key, error) {
	return createCredential(ctx, &c.requester, "keys", name, rights, ttl)
}

// CreateSession creates a short-lived key with at most the caller's rights,
// suitable for a browser. With a ttl of 0 it expires after an hour.
func (c *Client) CreateSession(ctx context.Context, rights Rights, ttl time.Duration) (Key, error) {
	return createCredential(ctx, &c.requester, "sessions", "", rights, ttl)
}

func createCredential(ctx context.Context, q *requester, collection, name string, rights Rights, ttl time.Duration) (Key, error) {
	if ttl < 0 {
		return Key{}, newInvalidValueError("ttl must not be negative")
	}
	r := newRequest(http.MethodPost, collection)
	// A duplicate session expires, whereas a duplicate key may be permanent.
	r.nonIdempotent = collection == "keys"
	return q.fetchJSON[Key](ctx, r, struct {
		Rights
		Name string `json:"name,omitzero"`
		// Rounding down could yield 0, which means no expiry.
		Seconds int64 `json:"ttl_s,omitzero"`
	}{rights, name, int64((ttl + time.Second - 1) / time.Second)})
}

// Key describes one key.
func (c *Client) Key(ctx context.Context, id string) (Key, error) {
	return c.requester.fetchJSON[Key](ctx, newRequest(http.MethodGet, "keys", id), nil)
}

// Me describes the client's own key.
func (c *Client) Me(ctx context.Context) (Key, error) {
	return c.requester.fetchJSON[Key](ctx, newRequest(http.MethodGet, "me"), nil)
}

// Keys lists the keys, without their tokens.
func (c *Client) Keys(ctx context.Context) iter.Seq2[Key, error] {
	return c.requester.listResources[Key](ctx, "keys")
}

// RevokeKey revokes a key and its sessions, and closes their streams.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	return c.requester.deleteResource(ctx, nil, "keys", id)
}

// RevokeKeyCascade is RevokeKey for a key and all its descendants by MadeBy.
func (c *Client) RevokeKeyCascade(ctx context.Context, id string) error {
	return c.requester.deleteResource(ctx, url.Values{"cascade": {"true"}}, "keys", id)
}

// EndSession ends a session and its streams.
func (c *Client) EndSession(ctx context.Context, id string) error {
	return c.requester.deleteResource(ctx, nil, "sessions", id)
}
