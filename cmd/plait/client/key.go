package client

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

type keyCommand struct {
	Options

	List   keyList   `cmd:"" default:"1" aliases:"ls" help:"List the keys, without their tokens."`
	Create keyCreate `cmd:"" help:"Create a key and print its token, which is shown only once."`
	Show   keyShow   `cmd:"" aliases:"get" help:"Describe a key."`
	Revoke keyRevoke `cmd:"" aliases:"delete,rm" help:"Revoke a key and its sessions, and close their streams."`
}

func (*keyCommand) Help() string {
	return `A key has only the rights that it is granted.

    plait key create shop --write 'orders,cart-*' > shop.key
    plait key create acme --consume order-events --party acme --ttl 720h
    plait key revoke key_0123456789abcdef`
}

func newKeyTable(ctx context.Context, client *plait.Client) table[plait.Key] {
	resolveName := newPublicationNameResolver(ctx, client)
	joinNames := func(ids []string) string {
		var names []string
		for _, id := range ids {
			names = append(names, resolveName(id))
		}
		return strings.Join(names, ",")
	}
	return table[plait.Key]{"NAME ID ADMIN WRITE READ CONSUME PARTY EXPIRES WATCH SLOTS ERASE RIGHTS MADE_BY", func(k plait.Key) []any {
		slotGlobs := strings.Join(k.Slots, ",")
		if k.Slots != nil && len(k.Slots) == 0 {
			slotGlobs = "(none)"
		}
		return []any{
			k.Name, k.ID, k.Admin, strings.Join(k.Write, ","), strings.Join(k.Read, ","), joinNames(k.Consume),
			formatParty(k.Party, k.AllParties), formatTime(k.ExpiresAtMs), joinNames(k.Watch), slotGlobs, strings.Join(k.Erase, ","),
			formatFlags(map[string]bool{"monitor": k.Monitor, "any_audience": k.AnyAudience}), k.MadeBy,
		}
	}}
}

type keyList struct{}

func (*keyList) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return newKeyTable(ctx, client).printList(o, client.Keys(ctx))
}

type keyCreate struct {
	Name        string        `arg:"" help:"A name that describes the key's purpose."`
	Write       []string      `placeholder:"GLOB" help:"Agents that it may write to. * matches anything."`
	Read        []string      `placeholder:"GLOB" help:"Agents that it may read."`
	Erase       []string      `placeholder:"GLOB" help:"Agents whose records it may erase."`
	Watch       []string      `placeholder:"PUB" help:"Publications that it may read without a slot."`
	Consume     []string      `placeholder:"PUB" help:"Publications that it may read and use slots on."`
	Slots       []string      `xor:"slots" placeholder:"GLOB" help:"Slot names that it may use. Default: all of its party's."`
	NoSlots     bool          `xor:"slots" help:"Let it use no slot."`
	Party       string        `help:"The party that it acts for."`
	AllParties  bool          `help:"Let it read records for any audience."`
	AnyAudience bool          `help:"With --party, let it write records for other parties or without an audience."`
	Monitor     bool          `help:"Let it read metrics, the cluster status, and the lists of publications and slots."`
	Admin       bool          `help:"Let it do everything."`
	TTL         time.Duration `help:"Its time to live, such as 720h. Default: no expiry."`
}

func (c *keyCreate) Run(ctx context.Context, o *Options, client *plait.Client) error {
	rights := plait.Rights{
		Admin: c.Admin, Monitor: c.Monitor, Write: c.Write, Read: c.Read, Erase: c.Erase,
		Watch: c.Watch, Consume: c.Consume, Slots: c.Slots,
		Party: c.Party, AllParties: c.AllParties, AnyAudience: c.AnyAudience,
	}
	if c.NoSlots {
		rights.Slots = []string{}
	}
	key, err := client.CreateKey(ctx, c.Name, rights, c.TTL)
	if err != nil {
		return err
	}
	if o.JSON {
		return printJSON(key)
	}
	// The token is alone on standard output, for $(plait key create ...).
	printNotice("created %s; its token is not shown again", key.ID)
	_, err = fmt.Println(key.Token)
	return err
}

type keyShow struct {
	ID string `arg:"" optional:"" help:"A key's id. Default: the key in use."`
}

func (c *keyShow) Run(ctx context.Context, o *Options, client *plait.Client) error {
	show := newKeyTable(ctx, client).newResultPrinter(o)
	if c.ID == "" {
		return show(client.Me(ctx))
	}
	return show(client.Key(ctx, c.ID))
}

type keyRevoke struct {
	ID      string `arg:"" help:"A key's id."`
	Cascade bool   `help:"Also revoke the keys that it created, and their descendants."`
}

func (c *keyRevoke) Run(ctx context.Context, client *plait.Client) error {
	if c.Cascade {
		return client.RevokeKeyCascade(ctx, c.ID)
	}
	return client.RevokeKey(ctx, c.ID)
}
