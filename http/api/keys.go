package api

import (
	"cmp"
	"net/http"

	"github.com/plaitlog/plait/http/auth"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	defaultSessionMs = 3600 * 1000
	maxTTLSeconds    = 100 * 365 * 24 * 3600
)

// keyHandler serves API keys and sessions.
type keyHandler struct {
	backend
	rootHash state.Hash
}

type keyBody struct {
	ID          string    `json:"id"`
	Token       string    `json:"token,omitzero"`
	Name        string    `json:"name"`
	Admin       bool      `json:"admin"`
	Write       []string  `json:"write"`
	Read        []string  `json:"read"`
	Consume     []string  `json:"consume"`
	Watch       []string  `json:"watch"`
	Slots       *[]string `json:"slots"`
	Erase       []string  `json:"erase"`
	Monitor     bool      `json:"monitor"`
	Party       *string   `json:"party"`
	AllParties  bool      `json:"all_parties"`
	AnyAudience bool      `json:"any_audience"`
	Session     bool      `json:"session"`
	ParentID    *string   `json:"parent_id"`
	MadeBy      *string   `json:"made_by"`
	CreatedAtMs int64     `json:"created_at_ms"`
	ExpiresAtMs *int64    `json:"expires_at_ms"`
}

// formatGrants omits the publications that have been deleted since the key was created.
func (h *keyHandler) formatGrants(publications []state.ID) []string {
	return formatAll(h.replica.Publications.FilterExisting(publications), state.PublicationPrefix.Format)
}

func formatKeyID(id state.ID) *string {
	if id == 0 {
		return nil
	}
	return new(state.KeyPrefix.Format(id))
}

func (h *keyHandler) formatKey(k *state.Key) keyBody {
	body := keyBody{
		ID: state.KeyPrefix.Format(k.ID), Name: k.Name, Admin: k.Admin, Write: k.Write, Read: k.Read, Erase: k.Erase, Monitor: k.Monitor,
		Consume: h.formatGrants(k.Consume), Watch: h.formatGrants(k.Watch),
		Party: nilIfZero(k.Party.Name), AllParties: k.Party.All, AnyAudience: k.AnyAudience || k.Party.All,
		Session: k.IsSession(), ParentID: formatKeyID(k.Parent), MadeBy: formatKeyID(cmp.Or(k.Owner, k.MadeBy)),
		CreatedAtMs: k.CreatedMs, ExpiresAtMs: nilIfZero(k.ExpiresMs),
	}
	if k.Slots != nil {
		body.Slots = &k.Slots
	}
	return body
}

func (h *keyHandler) createKey(c *request) error {
	return h.issueToken(c, &state.CreateKey{}, auth.KeyPrefix)
}

func (h *keyHandler) createSession(c *request) error {
	return h.issueToken(c, &state.CreateKey{Session: true, TTLMs: defaultSessionMs, RootHash: h.rootHash}, auth.SessionPrefix)
}

func (h *keyHandler) issueToken(c *request, op *state.CreateKey, prefix string) error {
	var grant struct {
		Name        *string  `json:"name"`
		Admin       bool     `json:"admin"`
		Write       []string `json:"write"`
		Read        []string `json:"read"`
		Consume     []string `json:"consume"`
		Watch       []string `json:"watch"`
		Slots       []string `json:"slots"`
		Erase       []string `json:"erase"`
		Monitor     bool     `json:"monitor"`
		AnyAudience bool     `json:"any_audience"`
		Party       *string  `json:"party"`
		AllParties  bool     `json:"all_parties"`
		Seconds     *int64   `json:"ttl_s"`
	}
	if err := h.bodies.decode(c, &grant); err != nil {
		return err
	}
	if s := grant.Seconds; s != nil && (*s < 1 || *s > maxTTLSeconds) {
		return problem.New(problem.InvalidValue, "ttl_s must be from 1 to %d", int64(maxTTLSeconds))
	} else if s != nil {
		op.TTLMs = *s * 1000
	}
	token := auth.NewToken(prefix)
	op.Hash, op.Name, op.Admin, op.Party, op.AllParties = state.HashToken(token), grant.Name, grant.Admin, grant.Party, grant.AllParties
	op.Write, op.Read, op.Erase, op.Consume, op.Watch, op.Slots = grant.Write, grant.Read, grant.Erase, grant.Consume, grant.Watch, grant.Slots
	op.Monitor, op.AnyAudience = grant.Monitor, grant.AnyAudience
	if err := op.Check(); err != nil {
		return err
	}
	result, err := h.execute(c, op)
	if err != nil {
		return err
	}
	key := result.(*state.Key)
	if op.Session {
		c.setCookie(token, int(max(1, (key.ExpiresMs-key.CreatedMs)/1000)))
	}
	body := h.formatKey(key)
	body.Token = token
	c.w.Header()["Cache-Control"] = noStore
	return c.respond(http.StatusCreated, body)
}

func (c *request) setCookie(token string, maxAgeSeconds int) {
	http.SetCookie(c.w, &http.Cookie{
		Name: auth.CookieName, Value: token, Path: "/", MaxAge: maxAgeSeconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: auth.IsHTTPS(c.r),
	})
}

// getPathKeyID returns the id in the path, or 0, which no key has.
func (c *request) getPathKeyID() state.ID {
	id, _ := state.KeyPrefix.Parse(c.r.PathValue("key"))
	return id
}

func (h *keyHandler) deleteKey(c *request) error {
	cascade, err := c.parseBool("cascade", false)
	if err != nil {
		return err
	}
	return h.executeDelete(c, &state.DeleteKey{ID: c.getPathKeyID(), Cascade: cascade})
}

func (h *keyHandler) deleteSession(c *request) error {
	if c.getPathKeyID() == c.key.ID {
		c.setCookie("", -1)
	}
	return h.executeDelete(c, &state.DeleteKey{ID: c.getPathKeyID(), Session: true})
}

func (h *keyHandler) getOwnKey(c *request) error {
	if err := h.sync(c); err != nil {
		return err
	}
	return c.respond(http.StatusOK, h.formatKey(c.key))
}

func (h *keyHandler) getKey(c *request) error {
	if err := h.sync(c); err != nil {
		return err
	}
	key := h.replica.Keys.Get(c.getPathKeyID())
	if key == nil {
		return problem.New(problem.NotFound, "there is no such key: GET /v1/keys lists them")
	}
	return c.respond(http.StatusOK, h.formatKey(key))
}

func (h *keyHandler) listKeys(c *request) error {
	limit, after, err := c.parseIDPage(state.KeyPrefix)
	if err == nil {
		err = h.sync(c)
	}
	if err != nil {
		return err
	}
	page := h.replica.Keys.List(after, limit)
	return respondWithPage(c, "keys", formatAll(page.Items, h.formatKey), page.HasMore, func(k keyBody) string { return k.ID })
}
