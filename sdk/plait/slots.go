package plait

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
)

// AckMode determines what advances a slot's position.
type AckMode string

// An explicit slot moves on ACK alone; an auto slot also on delivery.
const (
	AckExplicit AckMode = "explicit"
	AckAuto     AckMode = "auto"
)

// Slot is one consumer's position on a publication. A slot parameter accepts
// its name or its id.
type Slot struct {
	ID            string     `json:"id"`
	PublicationID string     `json:"publication_id"`
	Name          string     `json:"name"`
	CursorHLC     uint64     `json:"cursor_hlc"`
	AckedHLC      uint64     `json:"acked_hlc"`
	Ack           AckMode    `json:"ack"`
	Select        *Selection `json:"select,omitzero"`
	Party         string     `json:"party,omitzero"`
	AllParties    bool       `json:"all_parties"`
	CreatedAtMs   int64      `json:"created_at_ms"`
	LastAckMs     int64      `json:"last_ack_ms,omitzero"`
	Connected     bool       `json:"connected"`
	Node          string     `json:"node,omitzero"`
	// Generation increments with each new stream and each seek.
	Generation uint64 `json:"generation"`
	Seeks      uint64 `json:"seeks"`
	LagRecords uint64 `json:"lag_records"`
	LagMs      int64  `json:"lag_ms"`
	// PublicOnly lets the slot pass records that have an audience. A slot
	// without Party, AllParties or PublicOnly stops there with ErrPartyRequired.
	PublicOnly bool `json:"public_only"`
	// Session is true for a slot in the sessions' namespace.
	Session bool `json:"session"`
	// View is the fingerprint of what the slot delivers.
	View string `json:"view"`
	// ViewChanged is true if the slot has passed records that its current view
	// includes. Subscriptions fail with ErrViewChanged until Seek or AcceptView.
	ViewChanged bool `json:"view_changed"`
	// Expired is true if retention has removed LostRecords unread records.
	Expired     bool   `json:"expired"`
	LostRecords uint64 `json:"lost_records"`
}

// SlotSpec is a slot to create.
type SlotSpec struct {
	Name string   `json:"name"`
	From Position `json:"cursor_hlc,omitzero"`
	// Ack is AckExplicit by default.
	Ack    AckMode    `json:"ack"`
	Select *Selection `json:"select,omitzero"`
	// Party may be named by an admin. It is the key's own otherwise.
	Party string `json:"party,omitzero"`
	// PublicOnly creates a slot without a party that passes records with an audience.
	PublicOnly bool `json:"public_only,omitzero"`
}

// SlotChange is a partial update: fields with their zero value are unchanged.
type SlotChange struct {
	Ack        AckMode `json:"ack,omitzero"`
	PublicOnly *bool   `json:"public_only,omitzero"`
	// Party and AllParties need an admin key. A pointer to "" removes the party.
	Party      *string `json:"-"`
	AllParties *bool   `json:"all_parties,omitzero"`
}

func newSlotRequest(method, publication, slot string, action ...string) *request {
	return newRequest(method, append([]string{"publications", publication, "slots", slot}, action...)...)
}

// CreateSlot creates a slot before its consumer starts. Subscribe creates a missing slot automatically.
func (c *Client) CreateSlot(ctx context.Context, publication string, spec SlotSpec) (Slot, error) {
	spec.Ack = cmp.Or(spec.Ack, AckExplicit)
	return c.requester.createResource[Slot](ctx, spec, "publications", publication, "slots")
}

// Slot describes one slot.
func (c *Client) Slot(ctx context.Context, publication, slot string) (Slot, error) {
	return c.requester.fetchJSON[Slot](ctx, newSlotRequest(http.MethodGet, publication, slot), nil)
}

// Slots lists a publication's slots, or with "" those of every publication.
func (c *Client) Slots(ctx context.Context, publication string) iter.Seq2[Slot, error] {
	if publication == "" {
		return c.requester.listResources[Slot](ctx, "slots")
	}
	return c.requester.listResources[Slot](ctx, "publications", publication, "slots")
}

// UpdateSlot changes a slot. A change of party ends its stream with ErrViewChanged.
func (c *Client) UpdateSlot(ctx context.Context, publication, slot string, change SlotChange) (Slot, error) {
	body := struct {
		SlotChange
		Party any `json:"party,omitzero"`
	}{SlotChange: change}
	if change.Party != nil && *change.Party == "" {
		body.Party = json.RawMessage("null")
	} else if change.Party != nil {
		body.Party = *change.Party
	}
	return c.requester.fetchJSON[Slot](ctx, newSlotRequest(http.MethodPatch, publication, slot), body)
}

// SetAckMode neither skips nor replays anything.
func (c *Client) SetAckMode(ctx context.Context, publication, slot string, mode AckMode) (Slot, error) {
	return c.UpdateSlot(ctx, publication, slot, SlotChange{Ack: mode})
}

// Ack records that everything through cursor has been processed. With a
// generation other than 0, it fails with ErrSuperseded if the slot's
// generation differs. Subscriptions acknowledge automatically.
func (c *Client) Ack(ctx context.Context, publication, slot string, cursor, generation uint64) (Slot, error) {
	return c.requester.fetchJSON[Slot](ctx, newSlotRequest(http.MethodPost, publication, slot, "ack"), struct {
		Cursor     uint64 `json:"cursor"`
		Generation uint64 `json:"generation,omitzero"`
	}{cursor, generation})
}

// Seek moves a slot forward or backward, and its subscription follows. It needs an
// admin key.
func (c *Client) Seek(ctx context.Context, publication, slot string, to Position) (Slot, error) {
	r := newSlotRequest(http.MethodPost, publication, slot, "seek")
	r.nonIdempotent = true
	return c.requester.fetchJSON[Slot](ctx, r, map[string]Position{"cursor_hlc": to})
}

// AcceptView clears ViewChanged by seeking to the slot's resume position, so
// the earlier records of the new view are never delivered. It needs Consume.
func (c *Client) AcceptView(ctx context.Context, publication, slot string) (Slot, error) {
	return c.Seek(ctx, publication, slot, "current")
}

// DeleteSlot ends the slot's stream, if it has one.
func (c *Client) DeleteSlot(ctx context.Context, publication, slot string) error {
	return c.requester.deleteResource(ctx, nil, "publications", publication, "slots", slot)
}
