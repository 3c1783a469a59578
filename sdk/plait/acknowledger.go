package plait

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// acknowledger sends a slot's ACKs as the callbacks make progress.
type acknowledger struct {
	ack          func(ctx context.Context, publication, slot string, cursor, generation uint64) (Slot, error)
	getProgress  func() progress
	interval     time.Duration
	flushTimeout time.Duration
	// pending is signalled when there may be progress to acknowledge.
	pending chan struct{}

	mu         sync.Mutex
	attachment attachment
}

// attachment describes the stream of the last ready event. Its generation is 0
// before the first.
type attachment struct {
	publicationID, slotID string
	generation, seekCount uint64
	ackedCursor           uint64
	cancelStream          func()
}

func (a *acknowledger) getAttachment() attachment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.attachment
}

func (a *acknowledger) setAttachment(current attachment) {
	a.mu.Lock()
	a.attachment = current
	a.mu.Unlock()
	a.scheduleAck()
}

func (a *acknowledger) scheduleAck() { trySignal(a.pending) }

// run sends at most one ACK per interval until ctx ends.
func (a *acknowledger) run(ctx context.Context) {
	for {
		select {
		case <-a.pending:
		case <-ctx.Done():
			return
		}
		current := a.getAttachment()
		switch err := a.sendAck(ctx, current); {
		case errors.Is(err, ErrSuperseded):
			// The stream's closed event may be queued behind a backlog. Cancelling
			// the stream makes the reader fetch the slot and determine the cause.
			current.cancelStream()
		case err != nil:
			a.scheduleAck()
		}
		sleep(ctx, a.interval)
	}
}

func (a *acknowledger) sendAck(ctx context.Context, current attachment) error {
	handled := a.getProgress()
	if current.generation == 0 || handled.seekCount != current.seekCount || handled.cursor <= current.ackedCursor {
		return nil
	}
	if _, err := a.ack(ctx, current.publicationID, current.slotID, handled.cursor, current.generation); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.attachment.seekCount == current.seekCount {
		a.attachment.ackedCursor = max(a.attachment.ackedCursor, handled.cursor)
	}
	return nil
}

// flush sends the last ACK, after the reader has stopped and ctx has ended.
func (a *acknowledger) flush(ctx context.Context, fetchOwnGeneration func(context.Context) (uint64, bool)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.flushTimeout)
	defer cancel()
	current := a.getAttachment()
	err := a.sendAck(ctx, current)
	if errors.Is(err, ErrSuperseded) {
		// An interrupted reconnect may have incremented the generation.
		if generation, ok := fetchOwnGeneration(ctx); ok {
			current.generation = generation
			err = a.sendAck(ctx, current)
		}
	}
	// Progress is obsolete after a takeover, a seek or the slot's deletion.
	if err == nil || errors.Is(err, ErrSuperseded) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return fmt.Errorf("send the last ACK: %w", err)
}
