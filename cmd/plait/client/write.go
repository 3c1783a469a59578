package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
)

const maxBatchRecords = 5000

type writeCommand struct {
	Options

	Agent    string           `arg:"" optional:"" help:"The agent. The first write creates it. Omit it with --records."`
	File     string           `arg:"" optional:"" default:"-" help:"One JSON payload a line, or JSON arrays of payloads. Default: standard input."`
	Records  bool             `help:"Read whole records, as tail prints them, and keep their agent, key, type, audience and headers."`
	Type     string           `help:"The type of every record."`
	KeyFrom  string           `placeholder:"PATH" help:"Take each record's key from this path in its payload, such as customer.id."`
	Audience []string         `placeholder:"PARTY" help:"The parties that may see the records. Default: every reader."`
	Format   string           `enum:"auto,lines,array" default:"auto" help:"lines or array. By default, input that is one array is a list of payloads."`
	Skip     uint64           `placeholder:"N" help:"Skip the first N payloads, which need not be valid, to resume after a failure."`
	Resend   unconfirmedBatch `placeholder:"COUNT:ID" help:"Resend a batch whose outcome was unknown. The error message has the value."`
}

func (*writeCommand) Help() string {
	return `Records are written in order, once each, also across a failover. After a failure or Ctrl-C the strand holds the start of the input, and the error message has the flags to resume with.

    echo '{"total":4999}' | plait write orders
    plait write orders orders.jsonl --type order.paid --key-from id
    plait write orders orders.jsonl --skip 120000
    plait tail order-events --no-follow | plait write --records --url http://other:7475`
}

// AfterApply makes the only argument of --records its file.
func (c *writeCommand) AfterApply() error {
	if c.Records {
		c.Agent, c.File = "", cmp.Or(c.Agent, c.File)
	}
	return nil
}

func (c *writeCommand) Validate() error {
	switch {
	case !c.Records && c.Agent == "":
		return errors.New(`expected "<agent>", or --records`)
	case c.Records && (c.File != "-" || c.Type != "" || c.KeyFrom != "" || c.Audience != nil):
		return errors.New("--records takes the agent, type, key and audience from each record: give only a file")
	}
	return nil
}

// unconfirmedBatch is a batch that may have been written: its size and its idempotency key.
type unconfirmedBatch struct {
	recordCount    int
	idempotencyKey string
}

func (d *unconfirmedBatch) UnmarshalText(text []byte) (err error) {
	var count string
	count, d.idempotencyKey, _ = strings.Cut(string(text), ":")
	if d.recordCount, err = strconv.Atoi(count); err != nil || d.recordCount < 1 || d.recordCount > maxBatchRecords || d.idempotencyKey == "" {
		return fmt.Errorf("%q is not a value that a failed write printed", text)
	}
	return nil
}

// writeResult is what one run has written to the log.
type writeResult struct {
	AgentID  string `json:"agent_id,omitzero"`
	Written  int64  `json:"written"`
	FirstSeq uint64 `json:"first_seq,omitzero"`
	LastSeq  uint64 `json:"last_seq,omitzero"`
	Cursor   uint64 `json:"cursor,omitzero"`
	// SkippedTombstones counts those whose target is not in the log. Written includes them.
	SkippedTombstones int64 `json:"skipped_tombstones,omitzero"`
	// Resume is the flags to resume with after a failure.
	Resume string `json:"resume,omitzero"`
}

func (c *writeCommand) Run(interrupt context.Context) error {
	raw, closeInput, err := openInput(interrupt, c.File)
	if err != nil {
		return err
	}
	var warned atomic.Bool
	client, err := c.connect(interrupt, func(err error) {
		if !warned.Swap(true) {
			printNotice("%v; retrying", err)
		}
	})
	if err != nil {
		closeInput()
		return err
	}
	im := &importer{writeCommand: c, input: newPayloadReader(decodeText(raw), c.Format), result: writeResult{AgentID: c.Agent}}
	// An interrupt ends the input and not the requests, so that the count is exact.
	err = im.run(context.WithoutCancel(interrupt), client)
	closeInput()
	if err != nil {
		err = im.explainError(err)
	}
	switch r := im.result; {
	case c.JSON:
		return errors.Join(err, printJSON(r))
	case err == nil && c.Records:
		if r.SkippedTombstones > 0 {
			printNotice("skipped %s whose target is not in the log", formatCount(r.SkippedTombstones, "tombstone"))
		}
		_, err = fmt.Printf("wrote %s\n", formatCount(r.Written-r.SkippedTombstones, "record"))
	case err == nil && r.LastSeq == 0:
		_, err = fmt.Printf("wrote %s to %s\n", formatCount(r.Written, "record"), escapeControls(c.Agent))
	case err == nil:
		_, err = fmt.Printf("wrote %s to %s, through seq %d\n", formatCount(r.Written, "record"), c.Agent, r.LastSeq)
	}
	return err
}
