package plait

import (
	"cmp"
	"context"
	"fmt"
	"sync"
)

// ProducerOptions configures a Producer. The zero value selects the defaults.
type ProducerOptions struct {
	// MaxBatchRecords is 5,000 by default, and at most 10,000.
	MaxBatchRecords int
	// MaxBatchBytes is 1 MiB by default. A larger record is sent in its own batch.
	MaxBatchBytes int
	// OnWritten gets each batch's receipts, in order. The next batch waits for
	// it, so it must not call Send or Flush.
	OnWritten func([]Receipt)
	// NewIdempotencyKey returns a unique key for each batch. The default keys
	// begin with "auto:", and a full table evicts those first. Set it if a
	// failed batch may be resent much later.
	NewIdempotencyKey func() string
}

// Producer writes records in batches, in the order in which they were sent.
// One batch is in flight while the next fills, so a single record is sent immediately.
// It is safe for concurrent use.
//
// When a batch fails, nothing later is written and every call returns the same
// [*ProducerError]: the log holds a prefix of what was sent.
type Producer struct {
	requester *requester
	ctx       context.Context
	options   ProducerOptions

	mu sync.Mutex
	// body is the pending batch, with recordCount records.
	body        []byte
	recordCount int
	// sentCount counts the records accepted, and writtenCount those that are durable.
	sentCount, writtenCount int64
	// isWriting is set while runWriteLoop runs, which is whenever writtenCount < sentCount.
	isWriting bool
	err       error
	// changed is closed and replaced when a batch is sent or completes.
	changed chan struct{}
}

// ProducerError reports which of a Producer's records were written.
type ProducerError struct {
	// Written counts the records, from the first, that are in the log.
	Written int64
	// Failed counts the records of the next batch. They are not in the log,
	// unless Err has an IdempotencyKey: then send exactly these again with
	// AppendBatchOnce, under that key.
	Failed int
	Err    error
}

func (e *ProducerError) Error() string {
	return fmt.Sprintf("after %d records were written: %v", e.Written, e.Err)
}

func (e *ProducerError) Unwrap() error { return e.Err }

// NewProducer creates a producer whose writes end when ctx does. It holds no
// resources once flushed.
func (c *Client) NewProducer(ctx context.Context, options ProducerOptions) *Producer {
	options.MaxBatchRecords = cmp.Or(options.MaxBatchRecords, 5000)
	options.MaxBatchBytes = cmp.Or(options.MaxBatchBytes, 1<<20)
	if options.NewIdempotencyKey == nil {
		options.NewIdempotencyKey = newAutoKey
	}
	p := &Producer{requester: &c.requester, ctx: ctx, options: options, changed: make(chan struct{})}
	if options.MaxBatchRecords < 0 || options.MaxBatchRecords > 10_000 || options.MaxBatchBytes < 0 || options.MaxBatchBytes > 15<<20 {
		p.err = &ProducerError{Err: newInvalidValueError("MaxBatchRecords must be 1 to 10,000, and MaxBatchBytes 1 to 15 MiB")}
	}
	return p
}

// Send copies a record into the next batch, and waits only if that is full.
// The record is durable once Flush has returned nil.
func (p *Producer) Send(ctx context.Context, entry Entry) error {
	payload, err := encodePayload(entry.Payload)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.err == nil {
		body := appendBatchEntry(p.body, &entry, payload)
		if p.recordCount == 0 || p.recordCount < p.options.MaxBatchRecords && len(body) <= p.options.MaxBatchBytes {
			p.body = body
			p.recordCount++
			p.sentCount++
			if !p.isWriting {
				p.isWriting = true
				go p.runWriteLoop()
			}
			return nil
		}
		if err := p.waitForChange(ctx); err != nil {
			return err
		}
	}
	return p.err
}

// Flush waits until every record sent before it is durable.
func (p *Producer) Flush(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for target := p.sentCount; p.err == nil && p.writtenCount < target; {
		if err := p.waitForChange(ctx); err != nil {
			return err
		}
	}
	return p.err
}

// Written counts the records, from the first, that are durable.
func (p *Producer) Written() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writtenCount
}

// waitForChange releases p.mu until broadcastChange is called or ctx ends.
func (p *Producer) waitForChange(ctx context.Context) error {
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Producer) broadcastChange() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Producer) runWriteLoop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.recordCount > 0 && p.err == nil {
		body, count := p.body, p.recordCount
		// The old buffer is not reused: an abandoned attempt may still read it.
		p.body, p.recordCount = make([]byte, 0, len(body)+len(body)/8), 0
		p.broadcastChange()

		p.mu.Unlock()
		err := p.writeBatch(body, count)
		p.mu.Lock()

		if err != nil {
			p.err = &ProducerError{Written: p.writtenCount, Failed: count, Err: err}
		} else {
			p.writtenCount += int64(count)
		}
	}
	p.isWriting, p.body = false, nil
	p.broadcastChange()
}

func (p *Producer) writeBatch(body []byte, count int) error {
	if p.options.OnWritten == nil {
		// One receipt is enough to distinguish Plait's response from another server's 200.
		count = 1
	}
	receipts, err := sendBatch(p.ctx, p.requester, p.options.NewIdempotencyKey(), body, count)
	if err == nil && p.options.OnWritten != nil {
		p.options.OnWritten(receipts)
	}
	return err
}
