package api

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// slotHandler serves slots, their ACKs and their seeks.
type slotHandler struct {
	backend
	isConnected func(*state.Slot) bool
}

type slotBody struct {
	ID            string     `json:"id"`
	PublicationID string     `json:"publication_id"`
	Name          string     `json:"name"`
	Cursor        uint64     `json:"cursor_hlc"`
	Acked         uint64     `json:"acked_hlc"`
	Ack           string     `json:"ack"`
	Select        *view.Spec `json:"select"`
	Party         *string    `json:"party"`
	AllParties    bool       `json:"all_parties"`
	PublicOnly    bool       `json:"public_only"`
	Session       bool       `json:"session"`
	CreatedAtMs   int64      `json:"created_at_ms"`
	LastAckMs     *int64     `json:"last_ack_ms"`
	Connected     bool       `json:"connected"`
	Node          *string    `json:"node"`
	Generation    uint64     `json:"generation"`
	Seeks         uint64     `json:"seeks"`
	LagRecords    uint64     `json:"lag_records"`
	LagMs         uint64     `json:"lag_ms"`
	View          string     `json:"view"`
	ViewChanged   bool       `json:"view_changed"`
	Expired       bool       `json:"expired"`
	LostRecords   uint64     `json:"lost_records"`
}

func (h *slotHandler) formatSlots(slots []*state.Slot) ([]slotBody, error) {
	bodies, meter := make([]slotBody, len(slots)), h.records.NewLagMeter()
	for i, status := range h.replica.Slots.GetStatuses(slots) {
		lag, err := meter.Measure(slots[i])
		if err != nil {
			return nil, err
		}
		bodies[i] = h.formatSlot(slots[i], status, lag)
	}
	return bodies, nil
}

func (h *slotHandler) formatSlot(s *state.Slot, status replica.SlotStatus, lag reader.Lag) slotBody {
	body := slotBody{
		ID: state.SlotPrefix.Format(s.ID), PublicationID: state.PublicationPrefix.Format(s.Publication), Name: s.Name,
		Cursor: state.NormalizeCursor(s.Cursor), Acked: state.NormalizeCursor(s.Acked), Ack: "auto", Select: s.Select, Party: nilIfZero(s.Party.Name), AllParties: s.Party.All,
		CreatedAtMs: s.CreatedMs, LastAckMs: nilIfZero(s.LastAckMs), Connected: h.isConnected(s), Generation: s.Generation, Seeks: s.Seeks,
		LagRecords: lag.Records, LagMs: getLagMs(lag, h.replica.Now()), PublicOnly: s.PublicOnly, Session: s.Session, ViewChanged: s.ViewChanged,
	}
	body.View, body.LostRecords, body.Expired = status.Fingerprint, status.LostRecords, status.LostRecords > 0
	if s.Explicit {
		body.Ack = "explicit"
	}
	if body.Connected {
		body.Node = &s.Holder.Node
	}
	return body
}

// getLagMs returns the age of the oldest unread record.
func getLagMs(lag reader.Lag, now uint64) uint64 {
	if lag.OldestCursor == 0 {
		return 0
	}
	return (max(now, lag.OldestCursor) - lag.OldestCursor) / 1000
}

func (h *slotHandler) respondWithSlot(c *request, status int, slot *state.Slot) error {
	bodies, err := h.formatSlots([]*state.Slot{slot})
	if err != nil {
		return err
	}
	return c.respond(status, bodies[0])
}

func (h *slotHandler) executeAndRespond(c *request, status int, op state.Op) error {
	slot, err := h.execute(c, op)
	if err != nil {
		return err
	}
	return h.respondWithSlot(c, status, slot.(*state.Slot))
}

func (c *request) getSlotRef() state.SlotRef {
	return state.SlotRef{Publication: c.r.PathValue("pub"), Slot: c.r.PathValue("slot")}
}

// parseAckMode returns nil if mode is.
func parseAckMode(mode *string) (isExplicit *bool, _ error) {
	if mode == nil {
		return nil, nil
	}
	if *mode != "auto" && *mode != "explicit" {
		return nil, problem.New(problem.InvalidValue, "ack is %.40q: it must be \"auto\" or \"explicit\"", *mode)
	}
	return new(*mode == "explicit"), nil
}

type slotRequest struct {
	Name       string         `json:"name"`
	Start      jsontext.Value `json:"cursor_hlc"`
	Ack        *string        `json:"ack"`
	Select     *view.Spec     `json:"select"`
	Party      *string        `json:"party"`
	PublicOnly bool           `json:"public_only"`
}

func (h *slotHandler) createSlot(c *request) (err error) {
	var body slotRequest
	if err := h.bodies.decode(c, &body); err != nil {
		return err
	}
	op := &state.CreateSlot{Publication: c.r.PathValue("pub"), Name: body.Name, Select: body.Select, Party: body.Party, PublicOnly: body.PublicOnly}
	if !isAbsent(body.Start) {
		if op.Start, err = parsePosition("cursor_hlc", body.Start); err != nil {
			return err
		}
	}
	op.Explicit, err = parseAckMode(body.Ack)
	if err = cmp.Or(err, op.Check()); err != nil {
		return err
	}
	return h.executeAndRespond(c, http.StatusCreated, op)
}

func (h *slotHandler) updateSlot(c *request) error {
	var body struct {
		Ack        *string        `json:"ack"`
		PublicOnly *bool          `json:"public_only"`
		Party      jsontext.Value `json:"party"`
		AllParties *bool          `json:"all_parties"`
	}
	if err := h.bodies.decode(c, &body); err != nil {
		return err
	}
	mode, err := parseAckMode(body.Ack)
	if err != nil {
		return err
	}
	op := state.UpdateSlot{Explicit: mode != nil && *mode, KeepMode: mode == nil, PublicOnly: body.PublicOnly, AllParties: body.AllParties}
	if len(body.Party) > 0 {
		op.Party = new("")
		if json.Unmarshal(body.Party, op.Party) != nil || *op.Party == "" && !isAbsent(body.Party) {
			return problem.New(problem.InvalidValue, "party must be a name that is not empty, or null for none")
		}
	}
	if op == (state.UpdateSlot{KeepMode: true}) {
		return h.getSlot(c)
	}
	op.Ref = c.getSlotRef()
	return h.executeAndRespond(c, http.StatusOK, &op)
}

func (h *slotHandler) ackSlot(c *request) error {
	var body struct {
		Cursor     *uint64 `json:"cursor"`
		Generation *uint64 `json:"generation"`
	}
	if err := h.bodies.decode(c, &body); err != nil {
		return err
	} else if body.Cursor == nil {
		return newMissingFieldError("cursor")
	}
	through, err := state.ParseNumberPosition("cursor", *body.Cursor)
	if err = cmp.Or(err, through.CheckNotFuture("cursor", h.replica.Now())); err != nil {
		return err
	}
	return h.executeAndRespond(c, http.StatusOK, &state.Ack{Ref: c.getSlotRef(), Through: through, Generation: body.Generation})
}

func (h *slotHandler) seekSlot(c *request) error {
	var body struct {
		To jsontext.Value `json:"cursor_hlc"`
	}
	if err := h.bodies.decode(c, &body); err != nil {
		return err
	} else if isAbsent(body.To) {
		return newMissingFieldError("cursor_hlc")
	} else if string(body.To) == `"current"` {
		return h.executeAndRespond(c, http.StatusOK, &state.Seek{Ref: c.getSlotRef(), ToCurrent: true})
	}
	to, err := parsePosition("cursor_hlc", body.To)
	if err = cmp.Or(err, to.CheckNotFuture("cursor_hlc", h.replica.Now())); err != nil {
		return err
	}
	return h.executeAndRespond(c, http.StatusOK, &state.Seek{Ref: c.getSlotRef(), To: to})
}

func (h *slotHandler) deleteSlot(c *request) error {
	return h.executeDelete(c, &state.DeleteSlot{Ref: c.getSlotRef()})
}

func (h *slotHandler) getSlot(c *request) error {
	if err := h.sync(c); err != nil {
		return err
	}
	_, slot, err := h.replica.Slots.FindToDescribe(c.key, c.getSlotRef())
	if err != nil {
		return err
	}
	return h.respondWithSlot(c, http.StatusOK, slot)
}

func (h *slotHandler) listSlots(c *request) error {
	limit, after, err := c.parseIDPage(state.SlotPrefix)
	if err == nil {
		err = h.sync(c)
	}
	if err != nil {
		return err
	}
	page, err := h.replica.Slots.List(c.key, c.r.PathValue("pub"), after, limit)
	if err != nil {
		return err
	}
	bodies, err := h.formatSlots(page.Items)
	if err != nil {
		return err
	}
	return respondWithPage(c, "slots", bodies, page.HasMore, func(s slotBody) string { return s.ID })
}
