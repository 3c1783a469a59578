package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/sdk/plait"
)

// importer is one run of the command.
type importer struct {
	*writeCommand
	input *payloadReader
	// lineNumbers[n%len] is the line of the nth record read. It covers the two
	// batches that a producer holds.
	lineNumbers [4 * maxBatchRecords]int64
	readCount   int64
	result      writeResult
}

func (im *importer) run(ctx context.Context, client *plait.Client) error {
	for n := range im.Skip {
		if err := im.input.skipNext(); errors.Is(err, io.EOF) {
			return im.input.newInputError(fmt.Sprintf("the input ends after %s, fewer than --skip", formatCount(int64(n), "payload")))
		} else if err != nil {
			return err
		}
	}
	if err := im.resendBatch(ctx, client); err != nil {
		return err
	}
	// A key may be passed to --resend hours later, so it must not have the
	// "auto:" prefix, which the server evicts first.
	producer := client.NewProducer(ctx, plait.ProducerOptions{MaxBatchRecords: maxBatchRecords, OnWritten: im.recordReceipts, NewIdempotencyKey: rand.Text})
	for {
		entry, err := im.readEntry()
		if tombstone, ok := errors.AsType[*tombstoneInput](err); ok {
			// Its target may be among the records in flight.
			if err = producer.Flush(ctx); err == nil {
				err = im.copyTombstone(ctx, client, tombstone)
			}
		} else if err == nil {
			err = producer.Send(ctx, entry)
		}
		if err == nil {
			continue
		}
		// A failed batch precedes, in the input, the error that stopped the reading.
		if failed := producer.Flush(ctx); failed != nil || errors.Is(err, io.EOF) {
			return failed
		}
		return err
	}
}

// resendBatch sends the unconfirmed batch again, exactly as it was.
func (im *importer) resendBatch(ctx context.Context, client *plait.Client) error {
	entries := make([]plait.Entry, im.Resend.recordCount)
	for i := range entries {
		entry, err := im.readEntry()
		if errors.Is(err, io.EOF) {
			return im.input.newInputError("the input ends within the batch of --resend")
		} else if err != nil {
			return err
		}
		entry.Payload = slices.Clone(entry.Payload.(json.RawMessage))
		entries[i] = entry
	}
	receipts, err := client.AppendBatchOnce(ctx, im.Resend.idempotencyKey, entries)
	switch {
	case errors.Is(err, plait.ErrCursorExpired):
		// The batch was written, and retention has removed its receipts.
		im.result.Written += int64(len(entries))
	case err != nil:
		return err
	case len(receipts) > 0:
		im.recordReceipts(receipts)
	}
	im.Resend = unconfirmedBatch{}
	return nil
}

func (im *importer) readEntry() (plait.Entry, error) {
	text, line, err := im.input.readNext()
	entry := plait.Entry{Agent: im.Agent, Payload: json.RawMessage(text), Type: im.Type, Audience: im.Audience}
	if err == nil && im.Records {
		entry, err = parseRecord(text, line)
	} else if err == nil && im.KeyFrom != "" {
		switch key := gjson.GetBytes(text, im.KeyFrom); {
		case key.Type == gjson.Number:
			entry.Key = key.Raw
		case key.Str != "":
			entry.Key = key.Str
		default:
			err = &inputError{line, fmt.Errorf("the payload has no string or number at %q for its key", im.KeyFrom)}
		}
	}
	im.lineNumbers[im.readCount%int64(len(im.lineNumbers))] = line
	im.readCount++
	return entry, err
}

func (im *importer) recordReceipts(receipts []plait.Receipt) {
	r, last := &im.result, receipts[len(receipts)-1]
	if im.Records {
		r.Written, r.Cursor = r.Written+int64(len(receipts)), last.Cursor
		return
	}
	if r.FirstSeq == 0 {
		r.FirstSeq = receipts[0].Seq
	}
	r.Written, r.LastSeq, r.Cursor = r.Written+int64(len(receipts)), last.Seq, last.Cursor
}

func (im *importer) getLineNumber(recordIndex int64) int64 {
	return im.lineNumbers[recordIndex%int64(len(im.lineNumbers))]
}

// explainError adds which records were written, and the flags to resume with.
func (im *importer) explainError(err error) error {
	written, unconfirmed := im.result.Written, im.Resend
	if failed, ok := errors.AsType[*plait.ProducerError](err); ok {
		err = failed.Err
		if e, ok := errors.AsType[*plait.Error](err); ok && e.IdempotencyKey != "" {
			unconfirmed = unconfirmedBatch{failed.Failed, e.IdempotencyKey}
		} else if ok && e.Index != nil {
			err = fmt.Errorf("line %d: %w", im.getLineNumber(written+int64(*e.Index)), err)
		}
	}
	var state string
	switch unconfirmedText := formatCount(int64(unconfirmed.recordCount), "record"); {
	case written > 0:
		state = fmt.Sprintf("Wrote %s, through line %d, and nothing after", formatCount(written, "record"), im.getLineNumber(written-1))
		if unconfirmed.recordCount > 0 {
			state += ", except perhaps the next " + unconfirmedText
		}
	case unconfirmed.recordCount > 0:
		state = fmt.Sprintf("The first batch, of %s, may have been written", unconfirmedText)
	case im.Skip > 0:
		state = "This run wrote no records"
	default:
		state = "Nothing was written"
	}
	var flags []string
	if skip := im.Skip + uint64(written); skip > 0 {
		flags = append(flags, fmt.Sprint("--skip ", skip))
	}
	if unconfirmed.recordCount > 0 {
		flags = append(flags, fmt.Sprintf("--resend %d:%s", unconfirmed.recordCount, unconfirmed.idempotencyKey))
	}
	if im.result.Resume = strings.Join(flags, " "); im.result.Resume != "" {
		state += ". To resume without duplicates, run it again with " + im.result.Resume
	}
	return fmt.Errorf("%w. %s", err, state)
}
