package client

import (
	"context"
	"errors"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

type slotCommand struct {
	Options

	List   slotList   `cmd:"" aliases:"ls" help:"List slots, with their lag."`
	Create slotCreate `cmd:"" help:"Create a slot before its consumer starts."`
	Show   slotShow   `cmd:"" aliases:"get" help:"Describe a slot."`
	Update slotUpdate `cmd:"" help:"Change a slot's ACK mode or party."`
	Ack    slotAck    `cmd:"" help:"Acknowledge everything through a cursor."`
	Seek   slotSeek   `cmd:"" help:"Move a slot forward or backward. Its consumer follows."`
	Accept slotAccept `cmd:"" help:"Accept a view change, and resume from the slot's position."`
	Delete slotDelete `cmd:"" aliases:"rm" help:"Delete a slot and close its stream."`
}

func (*slotCommand) Help() string {
	return `A slot is one consumer's position on a publication, stored by the server.

    plait slot create order-events billing --from latest
    plait slot create order-events gold --select '{"where":{"customer.tier":"gold"}}'
    plait slot seek order-events billing 2h
    plait slot list`
}

func newSlotTable(ctx context.Context, client *plait.Client) table[plait.Slot] {
	resolveName := newPublicationNameResolver(ctx, client)
	return table[plait.Slot]{"NAME ID PUBLICATION ACK PARTY NODE CURSOR LAG_RECORDS LAG STATUS LOST_RECORDS", func(s plait.Slot) []any {
		lag := (time.Duration(s.LagMs) * time.Millisecond).Round(time.Second / 10)
		slotParty := formatParty(s.Party, s.AllParties)
		if slotParty == "" && s.PublicOnly {
			slotParty = "(public)"
		}
		status := formatFlags(map[string]bool{"expired": s.Expired, "view_changed": s.ViewChanged, "session": s.Session})
		return []any{s.Name, s.ID, resolveName(s.PublicationID), s.Ack, slotParty, s.Node, s.CursorHLC, s.LagRecords, lag, status, s.LostRecords}
	}}
}

// SlotArg is the slot that a command acts on.
type SlotArg struct {
	PubArg
	Slot string `arg:"" help:"A slot's name or id."`
}

type slotList struct {
	Pub string `arg:"" optional:"" help:"A publication's name or id. Default: all."`
}

func (c *slotList) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return newSlotTable(ctx, client).printList(o, client.Slots(ctx, c.Pub))
}

type slotCreate struct {
	PubArg
	Name       string        `arg:"" help:"Its name."`
	From       positionFlag  `placeholder:"POS" help:"Where it starts: earliest (the default), latest, a cursor, an RFC 3339 time, or an age such as 15m."`
	Ack        plait.AckMode `enum:"explicit,auto" default:"explicit" help:"What advances it: explicit (ACKs only) or auto (delivery too)."`
	Select     selectionFlag `placeholder:"JSON" help:"Deliver only the records that match this selection."`
	Party      string        `xor:"party" help:"The party whose view it delivers. Default: the key's own."`
	PublicOnly bool          `xor:"party" help:"Deliver only records without an audience, and skip the others."`
}

func (c *slotCreate) Run(ctx context.Context, o *Options, client *plait.Client) error {
	spec := plait.SlotSpec{Name: c.Name, From: plait.Position(c.From), Ack: c.Ack, Select: c.Select.value, Party: c.Party, PublicOnly: c.PublicOnly}
	return newSlotTable(ctx, client).newResultPrinter(o)(client.CreateSlot(ctx, c.Pub, spec))
}

type slotShow struct{ SlotArg }

func (c *slotShow) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return newSlotTable(ctx, client).newResultPrinter(o)(client.Slot(ctx, c.Pub, c.Slot))
}

type slotUpdate struct {
	SlotArg
	Ack        *plait.AckMode `enum:"explicit,auto" help:"explicit (ACKs only) or auto (delivery too)."`
	PublicOnly bool           `xor:"party" help:"Deliver only records without an audience, and skip the others."`
	Party      string         `xor:"party" help:"Deliver this party's view. Needs an admin key."`
	AllParties bool           `xor:"party" help:"Deliver records of any audience. Needs an admin key."`
	NoParty    bool           `xor:"party" help:"Stop before the first record that has an audience."`
}

func (c *slotUpdate) changesParty() bool {
	return c.PublicOnly || c.Party != "" || c.AllParties || c.NoParty
}

func (c *slotUpdate) Validate() error {
	if c.Ack == nil && !c.changesParty() {
		return errors.New("specify --ack, --public-only, --party, --all-parties or --no-party")
	}
	return nil
}

func (c *slotUpdate) Run(ctx context.Context, o *Options, client *plait.Client) error {
	slot, err := client.Slot(ctx, c.Pub, c.Slot)
	if err != nil {
		return err
	}
	var change plait.SlotChange
	if c.Ack != nil {
		change.Ack = *c.Ack
	}
	if c.changesParty() {
		change.PublicOnly = &c.PublicOnly
		// These two fields need an admin key, so they are sent only if they differ.
		if c.Party != slot.Party || c.AllParties != slot.AllParties {
			change.Party, change.AllParties = &c.Party, &c.AllParties
		}
	}
	return newSlotTable(ctx, client).newResultPrinter(o)(client.UpdateSlot(ctx, slot.PublicationID, slot.ID, change))
}

type slotAck struct {
	SlotArg
	Cursor uint64 `arg:"" help:"The cursor of the last record processed."`
}

func (c *slotAck) Validate() error { return validateCursor(c.Cursor) }

func (c *slotAck) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return newSlotTable(ctx, client).newResultPrinter(o)(client.Ack(ctx, c.Pub, c.Slot, c.Cursor, 0))
}

type slotSeek struct {
	SlotArg
	To positionFlag `arg:"" name:"pos" help:"earliest, latest, a cursor, an RFC 3339 time, or an age such as 15m."`
}

func (c *slotSeek) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return newSlotTable(ctx, client).newResultPrinter(o)(client.Seek(ctx, c.Pub, c.Slot, plait.Position(c.To)))
}

type slotAccept struct{ SlotArg }

func (*slotAccept) Help() string {
	return `A slot has view_changed if its publication gained an agent, or its party changed, after it had passed the records concerned. Accepting skips those records. To deliver them, use "plait slot seek" with an earlier position.`
}

func (c *slotAccept) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return newSlotTable(ctx, client).newResultPrinter(o)(client.AcceptView(ctx, c.Pub, c.Slot))
}

type slotDelete struct{ SlotArg }

func (c *slotDelete) Run(ctx context.Context, client *plait.Client) error {
	return client.DeleteSlot(ctx, c.Pub, c.Slot)
}
