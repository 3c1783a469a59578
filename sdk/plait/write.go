package plait

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
)

// Append writes one record. Concurrent calls share requests, and each still has its own receipt, error and idempotency key.
func (c *Client) Append(ctx context.Context, entry Entry) (Receipt, error) {
	payload, err := encodePayload(entry.Payload)
	if err != nil {
		return Receipt{}, err
	}
	if entry.IdempotencyKey == "" {
		entry.IdempotencyKey = newAutoKey()
	}
	// The body, unlike a header, can carry any key.
	receipt, err := c.combiner.appendRecord(ctx, entry.Agent, appendFields(append(make([]byte, 0, len(payload)+128), '{'), &entry, payload))
	return receipt, attachIdempotencyKey(err, entry.IdempotencyKey)
}

// newAutoKey generates an idempotency key. The server evicts keys with this
// prefix before any that a caller chose.
func newAutoKey() string { return "auto:" + rand.Text() }

// attachIdempotencyKey sets IdempotencyKey on err if the write may have been applied.
func attachIdempotencyKey(err error, idempotencyKey string) error {
	e, ok := errors.AsType[*Error](err)
	// ErrBadResponse has no Status if it is about the body of a 2xx response.
	if ok && (e.Code == ErrOutcomeUnknown || e.Code == ErrBadResponse && e.Status == 0) {
		e.IdempotencyKey = idempotencyKey
	}
	return err
}

// AppendBatch writes up to 10,000 records, to any agents: all of them,
// contiguous in the log, or none.
func (c *Client) AppendBatch(ctx context.Context, entries []Entry) ([]Receipt, error) {
	return c.AppendBatchOnce(ctx, "", entries)
}

// AppendBatchOnce is AppendBatch under the caller's idempotency key: a repeat
// writes nothing and returns the original receipts. ErrCursorExpired means that the
// batch was written before, and that retention has removed its receipts.
func (c *Client) AppendBatchOnce(ctx context.Context, idempotencyKey string, entries []Entry) ([]Receipt, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var body []byte
	for i := range entries {
		payload, err := encodePayload(entries[i].Payload)
		if err != nil {
			asError(err).Index = new(i)
			return nil, err
		}
		if i == 0 {
			body = make([]byte, 0, min(len(entries)*(len(payload)+64), 1<<20))
		}
		body = appendBatchEntry(body, &entries[i], payload)
	}
	if idempotencyKey == "" {
		idempotencyKey = newAutoKey()
	}
	return sendBatch(ctx, &c.requester, idempotencyKey, body, len(entries))
}

// sendBatch posts the encoded entries, and decodes the first receiptCount receipts.
func sendBatch(ctx context.Context, q *requester, idempotencyKey string, entries []byte, receiptCount int) (receipts []Receipt, err error) {
	r := newRequest(http.MethodPost, "records")
	r.body, r.idempotencyKey = append(entries, batchClose...), idempotencyKey
	body, err := q.fetchBody(ctx, r)
	if err == nil {
		receipts, err = decodeReceipts(body, receiptCount)
	}
	return receipts, attachIdempotencyKey(err, idempotencyKey)
}

// Delete appends a tombstone for a record, which itself stays in the log.
func (c *Client) Delete(ctx context.Context, agent, recordID string) (Receipt, error) {
	return fetchReceipt(ctx, &c.requester, newRequest(http.MethodDelete, "agents", agent, "records", recordID))
}

// fetchReceipt rejects a 2xx response without a cursor, which is from another service.
func fetchReceipt(ctx context.Context, q *requester, r *request) (Receipt, error) {
	receipt, err := q.fetchJSON[Receipt](ctx, r, nil)
	if err == nil && receipt.Cursor == 0 {
		err = newBadResponseError(nil)
	}
	return receipt, err
}
