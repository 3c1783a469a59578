package client

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/plaitlog/plait/sdk/plait"
)

var publicationTable = table[plait.Publication]{"NAME ID ENABLED RECORDS LAST_RECORD AGENTS", func(p plait.Publication) []any {
	return []any{p.Name, p.ID, p.Enabled, p.EventCount, formatTime(p.LastEventMs), cmp.Or(strings.Join(p.Agents, ","), "(all)")}
}}

// newPublicationNameResolver returns a function that maps an id to a name, or
// to the id itself if the lookup fails. It fetches the first maxSingleLookups
// individually, so that a short table does not wait for the complete list.
func newPublicationNameResolver(ctx context.Context, client *plait.Client) func(id string) string {
	const maxSingleLookups = 5
	names := map[string]string{}
	listAll := sync.OnceFunc(func() {
		for p, err := range client.Publications(ctx) {
			if err == nil {
				names[p.ID] = p.Name
			}
		}
	})
	return func(id string) string {
		if _, known := names[id]; !known && len(names) < maxSingleLookups {
			p, _ := client.Publication(ctx, id)
			names[id] = p.Name
		} else if !known {
			listAll()
		}
		return cmp.Or(names[id], id)
	}
}

type pubCommand struct {
	Options

	List    pubList    `cmd:"" default:"1" aliases:"ls" help:"List the publications."`
	Create  pubCreate  `cmd:"" help:"Create a publication."`
	Show    pubShow    `cmd:"" aliases:"get" help:"Describe a publication."`
	Update  pubUpdate  `cmd:"" help:"Rename a publication, or change its agents."`
	Enable  pubEnable  `cmd:"" help:"Resume delivery, with what was written meanwhile."`
	Disable pubDisable `cmd:"" help:"Stop delivery. Slots keep their positions."`
	Delete  pubDelete  `cmd:"" aliases:"rm" help:"Delete a publication and its slots. The records stay."`
}

func (*pubCommand) Help() string {
	return `A publication is a named feed over some or all agents.

    plait pub create order-events --agents orders,payments
    plait pub update order-events --agents orders,payments,refunds
    plait pub list --json`
}

// PubArg is the publication that a command acts on.
type PubArg struct {
	Pub string `arg:"" help:"A publication's name or id."`
}

type pubList struct{}

func (*pubList) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return publicationTable.printList(o, client.Publications(ctx))
}

type pubCreate struct {
	Name   string   `arg:"" help:"Its name."`
	Agents []string `placeholder:"AGENT" help:"The agents that it covers, as names or globs. Default: all."`
}

func (c *pubCreate) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return publicationTable.newResultPrinter(o)(client.CreatePublication(ctx, plait.PublicationSpec{Name: c.Name, Agents: c.Agents}))
}

type pubShow struct{ PubArg }

func (c *pubShow) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return publicationTable.newResultPrinter(o)(client.Publication(ctx, c.Pub))
}

type pubUpdate struct {
	PubArg
	Name      string   `help:"A new name."`
	Agents    []string `xor:"agents" placeholder:"AGENT" help:"The agents that it covers from now on."`
	AllAgents bool     `xor:"agents" help:"Cover all agents."`
}

func (c *pubUpdate) Validate() error {
	if c.Name == "" && c.Agents == nil && !c.AllAgents {
		return errors.New("specify --name, --agents or --all-agents")
	}
	return nil
}

func (c *pubUpdate) Run(ctx context.Context, o *Options, client *plait.Client) error {
	change := plait.PublicationChange{Name: c.Name}
	if c.Agents != nil || c.AllAgents {
		change.Agents = &c.Agents
	}
	return publicationTable.newResultPrinter(o)(client.UpdatePublication(ctx, c.Pub, change))
}

type pubEnable struct{ PubArg }

func (c *pubEnable) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return publicationTable.newResultPrinter(o)(client.UpdatePublication(ctx, c.Pub, plait.PublicationChange{Enabled: new(true)}))
}

type pubDisable struct{ PubArg }

func (c *pubDisable) Run(ctx context.Context, o *Options, client *plait.Client) error {
	return publicationTable.newResultPrinter(o)(client.UpdatePublication(ctx, c.Pub, plait.PublicationChange{Enabled: new(false)}))
}

type pubDelete struct{ PubArg }

func (c *pubDelete) Run(ctx context.Context, client *plait.Client) error {
	return client.DeletePublication(ctx, c.Pub)
}
