package plait

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

var errClosed = errors.New("the subscription was closed")

// progress is the position through which the callbacks have succeeded.
type progress struct {
	cursor uint64
	view   string
	// seekCount is the slot's seek count at the start of the stream that delivered cursor.
	seekCount uint64
}

// Subscription is a running consumer. Its methods are safe for concurrent use.
//
// It has up to three goroutines: one reads the stream into the queue, one runs
// the callbacks, and on a slot a third sends ACKs.
type Subscription struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	options SubscribeOptions
	reader  *reader
	// acknowledger is nil unless the source is a slot.
	acknowledger *acknowledger

	mu       sync.Mutex
	progress progress

	caughtUp chan struct{}
	done     chan struct{}
	// err is set before done is closed.
	err error
}

func newSubscription(ctx context.Context, c *Client, source Source, options *SubscribeOptions) *Subscription {
	s := &Subscription{caughtUp: make(chan struct{}), done: make(chan struct{})}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	if options != nil {
		s.options = *options
	}
	if s.options.QueueSize < 0 || s.options.QueueSize > 1<<20 || s.options.AckInterval < 0 {
		s.stop(newInvalidValueError("QueueSize must be 1 to 1,048,576, and AckInterval must not be negative"))
		s.options.QueueSize = 1
	}
	if _, err := source.buildRequest("stream"); err != nil {
		s.stop(err)
	}
	s.progress.view = source.View
	if source.Slot == "" {
		s.progress.cursor = source.From.parseCursor()
	}
	s.reader = &reader{
		transport: c.requester.transport, retries: c.requester.retries, fetchPage: c.Page, source: source,
		queue: newQueue(cmp.Or(s.options.QueueSize, 4096), s.options.FailOnOverflow), stopAtHead: s.options.StopAtHead,
	}
	if source.Slot != "" {
		s.acknowledger = &acknowledger{
			ack: c.Ack, getProgress: s.getProgress, pending: make(chan struct{}, 1),
			interval: cmp.Or(s.options.AckInterval, 100*time.Millisecond), flushTimeout: c.requester.retries.duration,
		}
		s.reader.ownership, s.reader.acknowledger = &slotOwnership{client: c}, s.acknowledger
	}
	return s
}

// run blocks until the subscription has ended. The callbacks run on the calling goroutine.
func (s *Subscription) run(handle func(context.Context, *batch) error) {
	var workers sync.WaitGroup
	var readErr error
	workers.Go(func() {
		defer close(s.reader.queue.batches)
		// The new consumer also receives the queued records, so handling them would duplicate them.
		if readErr = s.reader.run(s.ctx); errors.Is(readErr, ErrSuperseded) {
			s.stop(readErr)
		}
	})
	if s.acknowledger != nil {
		workers.Go(func() { s.acknowledger.run(s.ctx) })
	}
	// Deferred, because the body of a Follow loop may panic or exit its goroutine.
	defer func() {
		s.stop(errClosed)
		workers.Wait()
		if s.err = context.Cause(s.ctx); errors.Is(s.err, errClosed) {
			s.err = nil
		}
		if s.acknowledger != nil {
			s.err = errors.Join(s.err, s.acknowledger.flush(s.ctx, s.reader.ownership.fetchOwnGeneration))
		}
		close(s.done)
	}()

	for b := s.reader.queue.pop(s.ctx); b != nil; b = s.reader.queue.pop(s.ctx) {
		if err := s.dispatchBatch(b, handle); err != nil {
			s.stop(&Error{Code: ErrHandlerFailed, Detail: "a callback failed", Cause: err})
			break
		}
		b.recycle()
	}
	if s.ctx.Err() == nil {
		s.stop(readErr)
	}
}

func (s *Subscription) dispatchBatch(b *batch, handle func(context.Context, *batch) error) error {
	if b.start != nil {
		if b.truncated && s.options.OnTruncated != nil {
			if err := s.options.OnTruncated(s.ctx); err != nil {
				return err
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.progress = *b.start
		return nil
	}
	if err := handle(s.ctx, b); err != nil || b.checkpoint == nil {
		return err
	}
	if s.options.OnCheckpoint != nil {
		if err := s.options.OnCheckpoint(s.ctx, *b.checkpoint); err != nil {
			return err
		}
	}
	s.advanceCursor(b.checkpoint.Cursor)
	if b.checkpoint.CaughtUp && !isClosed(s.caughtUp) {
		close(s.caughtUp)
	}
	return nil
}

func (s *Subscription) advanceCursor(cursor uint64) {
	s.mu.Lock()
	s.progress.cursor = cursor
	s.mu.Unlock()
	if s.acknowledger != nil {
		s.acknowledger.scheduleAck()
	}
}

func (s *Subscription) getProgress() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

// Cursor is the position through which every callback has succeeded. To resume,
// pass After(Cursor()) and View() as the Source's From and View. It is 0
// until the server has resolved a start that was not a cursor.
func (s *Subscription) Cursor() uint64 { return s.getProgress().cursor }

// View is the view that Cursor is valid for.
func (s *Subscription) View() string { return s.getProgress().view }

// CaughtUp waits until the handler has processed all that was in the log when the
// subscription began. It fails if the subscription ends first.
func (s *Subscription) CaughtUp(ctx context.Context) error {
	select {
	case <-s.caughtUp:
	case <-s.done:
	case <-ctx.Done():
	}
	switch {
	case isClosed(s.caughtUp):
		return nil
	case isClosed(s.done):
		return cmp.Or(s.err, errClosed)
	}
	return ctx.Err()
}

// Done is closed when the subscription has ended and its last ACK is done.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Wait waits for Done and returns why the subscription ended: an [*Error], the
// context's cause, or nil after Close or with StopAtHead. If the last ACK
// failed, that error is joined to it.
func (s *Subscription) Wait() error {
	<-s.done
	return s.err
}

// Close ends the subscription after the callback in progress, and then calls
// Wait. To stop from inside a callback, cancel the context.
func (s *Subscription) Close() error {
	s.stop(errClosed)
	return s.Wait()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
