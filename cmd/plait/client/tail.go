package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

// outputGracePeriod is how long an interrupted tail waits for a write in progress.
const outputGracePeriod = time.Second

type tailCommand struct {
	Options

	Pub        string        `arg:"" optional:"" help:"A publication's name or id."`
	Agent      string        `xor:"source" help:"Read this agent's strand instead of a publication."`
	Slot       string        `xor:"source" help:"Resume from this slot, creating it if absent, and acknowledge what has been written out."`
	From       positionFlag  `placeholder:"POS" help:"Where to start: earliest (the default), latest, a cursor, an RFC 3339 time, or an age such as 15m."`
	Last       *uint32       `short:"n" placeholder:"N" help:"Start with the last N records that are stored."`
	Compact    bool          `help:"Of the stored records, print only each key's last one or its tombstone, and those without a key."`
	Select     selectionFlag `placeholder:"JSON" help:"Print only the records that match this selection."`
	PublicOnly bool          `help:"If --slot has to be created, let it skip records that have an audience."`
	Payload    bool          `help:"Print only the payloads, and omit tombstones."`
	NoFollow   bool          `help:"Exit after the records that exist now."`
}

func (*tailCommand) Help() string {
	return `Each line is a record in JSON. It reconnects automatically, without gaps or duplicates.

    plait tail order-events --from latest
    plait tail order-events -n 10
    plait tail order-events --compact --no-follow
    plait tail order-events --slot archive --no-follow >> archive.jsonl
    plait tail --agent orders --from 15m --select '{"types":["order.paid"]}' --payload`
}

func (c *tailCommand) Validate() error {
	if (c.Pub == "") == (c.Agent == "") {
		return errors.New("specify either a publication or --agent")
	}
	if c.PublicOnly && c.Slot == "" {
		return errors.New("--public-only needs --slot")
	}
	if c.Last != nil && (c.From != "" || c.Slot != "" || c.Compact) {
		return errors.New("-n cannot be combined with --from, --slot or --compact")
	}
	return nil
}

func (c *tailCommand) Run(interrupt context.Context) error {
	// An interrupt closes the subscription and does not cancel it, so that its
	// error is about the last ACK alone.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(interrupt))
	defer cancel(nil)
	var failingSince atomic.Pointer[time.Time]
	client, err := c.connect(interrupt, func(err error) {
		if failingSince.CompareAndSwap(nil, new(time.Now())) {
			printNotice("%v; retrying", err)
		}
		if since := failingSince.Load(); c.NoFollow && since != nil && time.Since(*since) > c.RetryFor {
			cancel(err)
		}
	})
	if err != nil {
		return err
	}
	if c.Slot != "" && c.From != "" {
		if _, err := client.Slot(interrupt, c.Pub, c.Slot); err == nil {
			printNotice(`slot %q exists, so --from does not apply; "plait slot seek" moves it`, c.Slot)
		}
	}

	if c.Last != nil {
		if err := c.findStartOfLast(interrupt, client); err != nil {
			return err
		}
	}
	out, readerClosed := newJSONWriter(), watchOutput()
	writeLines := func(lines []byte) error {
		if _, err := out.Write(lines); err != nil || c.Slot == "" {
			return err
		}
		// An ACK must not cover records that the next process never reads.
		return waitUntilDrained(readerClosed)
	}
	subscription := c.subscribe(ctx, client, func(ctx context.Context, lines []byte) error {
		failingSince.Store(nil)
		return writeWithGracePeriod(ctx, writeLines, lines)
	})

	interrupted := false
	select {
	case <-interrupt.Done():
		interrupted = true
	case <-readerClosed:
	case <-subscription.Done():
	}
	if err = subscription.Close(); err == nil && interrupted && c.NoFollow {
		return errInterrupted
	}
	return c.explainError(err)
}

// explainError adds the command that resolves err, if there is one.
func (c *tailCommand) explainError(err error) error {
	e, ok := errors.AsType[*plait.Error](err)
	switch {
	case !ok:
	case e.Code == plait.ErrHandlerFailed && errors.Is(e, syscall.EPIPE):
		// The reader has exited, as "head" does.
		return nil
	case e.Code == plait.ErrHandlerFailed:
		return fmt.Errorf("write the output: %w", e.Cause)
	case e.Code == plait.ErrPartyRequired:
		return fmt.Errorf(`%w (see "plait slot update --help")`, err)
	case e.Code == plait.ErrViewChanged && c.Slot != "":
		return fmt.Errorf(`%w (see "plait slot accept --help")`, err)
	}
	return err
}

// findStartOfLast sets From to the record before the last N, if there is one.
func (c *tailCommand) findStartOfLast(ctx context.Context, client *plait.Client) error {
	remainingCount := int(*c.Last)
	for page, err := range client.Pages(ctx, c.buildSource(), plait.PageOptions{NewestFirst: true, Limit: min(remainingCount+1, 10_000)}) {
		if err != nil {
			return err
		}
		if remainingCount < len(page.Records) {
			c.From = positionFlag(plait.After(page.Records[remainingCount].Cursor))
			break
		}
		remainingCount -= len(page.Records)
	}
	return nil
}

func (c *tailCommand) buildSource() plait.Source {
	return plait.Source{
		Publication: c.Pub, Agent: c.Agent, Slot: c.Slot,
		From: plait.Position(c.From), Select: c.Select.value, PublicOnly: c.PublicOnly, Compact: c.Compact,
	}
}

func (c *tailCommand) subscribe(ctx context.Context, client *plait.Client, emit func(context.Context, []byte) error) *plait.Subscription {
	source := c.buildSource()
	options := &plait.SubscribeOptions{StopAtHead: c.NoFollow, OnTruncated: func(context.Context) error {
		printNotice("the output is truncated: retention has removed earlier records")
		return nil
	}}
	if !c.Payload {
		return client.SubscribeLines(ctx, source, emit, options)
	}
	var lines []byte
	return client.SubscribeBatches(ctx, source, func(ctx context.Context, batch plait.Batch) error {
		lines = lines[:0]
		for _, record := range batch.Records {
			if !record.IsTombstone() {
				lines = append(append(lines, record.Payload...), '\n')
			}
		}
		return emit(ctx, lines)
	}, options)
}

// writeWithGracePeriod calls write, and waits at most outputGracePeriod for it
// once ctx has ended. After an error, lines may still be in use.
func writeWithGracePeriod(ctx context.Context, write func([]byte) error, lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	written := make(chan error, 1)
	go func() { written <- write(lines) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-written:
		return err
	case <-time.After(outputGracePeriod):
		return ctx.Err()
	}
}
