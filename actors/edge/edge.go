// Package edge has the actor of one stream, which drives backfill and then live delivery, and reports progress to its slot's actor.
package edge

import (
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// closeTimeout is how long a client may take to accept the closed event. A stream that has lost
	// its slot gets takeoverCloseTimeout, so that a suspended consumer learns not to reconnect.
	closeTimeout         = 500 * time.Millisecond
	takeoverCloseTimeout = time.Minute
	// recallPause is how long a recalled stream stays paused, in case the takeover never commits.
	recallPause = time.Second
	// maxExpiryDelay makes the timer of a key's expiry follow changes in the cluster's clock.
	maxExpiryDelay = time.Minute
)

// phase is the state of an edge. Apart from paused to streaming, every transition is to a later phase.
type phase uint8

const (
	// streaming writes records and heartbeats.
	streaming phase = iota
	// paused writes nothing, because another stream is attaching to the slot.
	paused
	// closing writes the closed event.
	closing
	// draining writes nothing more, and waits for the client to confirm the last write.
	draining
	// closed has no connection. It responds to recalls until its Detach is applied.
	closed
)

// edge is the actor of one stream. It decides what to write next, and runs its writer, outside its mailbox, for that one write.
type edge struct {
	env     *environment
	mailbox mailbox
	reservation
	feed   *state.Feed
	conn   Connection
	watch  *reader.Watch
	writer writer
	// holder is nil if the stream has no slot.
	holder *slotHolder
	stall  stallDetector

	phase phase
	// reason is set from the phase closing on.
	reason state.CloseReason
	// While isWriting is set, only the writer may use its fields.
	isWriting, isTickScheduled     bool
	mayHaveRecords, isHeartbeatDue bool
	// holdsQuota is set while a write that counts against the key's buffers is blocked. awaitsQuota is set while those are full.
	holdsQuota, awaitsQuota     bool
	heartbeatTimer, expiryTimer *time.Timer
	pausedUntil                 time.Time
}

func (e *edge) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case recordsAvailable:
		e.mayHaveRecords = true
	case writeDone:
		e.handleWriteDone()
	case largeWriteBlocked:
		e.holdsQuota = true
		e.scheduleTick()
	case quotaAvailable:
		e.awaitsQuota, e.mayHaveRecords = false, true
	case tick:
		e.handleTick()
	case start:
		e.handleStart()
	case feedChanged:
		e.checkFeed()
	case heartbeatDue:
		e.handleHeartbeatDue()
	case holdDue:
		if e.holder != nil && e.phase < closing {
			e.holder.sendHold()
		}
	case *actors.Recall:
		e.handleRecall(m)
	case pauseExpired:
		if e.phase == paused && !time.Now().Before(e.pausedUntil) {
			e.phase = streaming
		}
	case pollConfirmation:
		e.holder.isPollScheduled = false
	case state.CloseReason:
		e.beginClosing(m)
	case disconnected:
		e.beginDraining()
		e.setFlushTimeout(0)
	default:
		return
	}
	e.advance()
}

// advance does whatever the last message has made possible.
func (e *edge) advance() {
	if e.holder != nil && len(e.holder.recalls) > 0 && e.holder.awaitConfirmation(e.isWriting) {
		e.holder.respondToRecalls()
	}
	switch {
	case e.isWriting:
	case e.phase == streaming && (e.mayHaveRecords && !e.awaitsQuota || e.isHeartbeatDue), e.phase == closing:
		e.startWrite()
	case e.phase == draining && (e.holder == nil || hasLostSlot(e.reason) || e.holder.awaitConfirmation(false)):
		e.closeConnection()
	}
}

func (e *edge) handleStart() {
	e.writer.encoder.AppendReady(e.env.getHeartbeatInterval(e.feed))
	e.watch = e.env.Hub.Watch(e.writer.reader, &e.mailbox)
	e.heartbeatTimer = e.mailbox.sendAfter(e.env.getHeartbeatInterval(e.feed), heartbeatDue{})
	isShuttingDown := e.env.registry.activate(e.number, &e.mailbox)
	if e.checkFeed(); isShuttingDown {
		e.beginClosing(state.ReasonShutdown)
	}
}

func (e *edge) startWrite() {
	request := writeRequest{closeReason: e.reason, hasHeartbeat: e.isHeartbeatDue}
	request.skipsBacklog = e.feed.IsLive && (e.stall.reset() || e.writer.result.isExpired)
	e.isWriting, e.mayHaveRecords, e.isHeartbeatDue = true, false, false
	e.writer.start(e.env.writerPool, request)
	if e.feed.IsLive {
		e.scheduleTick()
	}
}

func (e *edge) handleWriteDone() {
	w := &e.writer
	e.isWriting, e.mayHaveRecords = false, e.mayHaveRecords || !w.result.isCaughtUp
	if e.holdsQuota && !e.feed.IsLive {
		e.stall.reset()
	}
	if e.holdsQuota = false; w.result.isDeferred && !e.awaitsQuota {
		e.awaitsQuota = e.env.Quotas.DeferIfFull(e.feed.Key, func() { e.mailbox.send(quotaAvailable{}) })
	}
	switch {
	case w.result.err != nil || w.request.closeReason != "" || e.phase == draining:
		e.beginDraining()
	case w.result.endReason != "":
		e.beginClosing(w.result.endReason)
	}
	if w.result.size > 0 && w.result.err == nil {
		if e.holder != nil {
			e.holder.progress.addWrite(w.lastEventID)
		}
		if e.feed.IsLive && e.phase < closing {
			e.heartbeatTimer.Reset(e.env.getHeartbeatInterval(e.feed))
		}
	}
	if w.isCheckpointDue || w.result.size > 0 && e.holder != nil && e.holder.isAuto {
		e.scheduleTick()
	}
}

// handleHeartbeatDue closes the stream of a node without a quorum, which must not appear alive.
func (e *edge) handleHeartbeatDue() {
	if e.isHeartbeatDue = true; e.env.HasLostQuorum() {
		e.beginClosing(state.ReasonUnavailable)
	} else if e.phase < closing {
		e.heartbeatTimer.Reset(e.env.getHeartbeatInterval(e.feed))
	}
}

func (e *edge) scheduleTick() {
	if !e.isTickScheduled {
		e.isTickScheduled = true
		e.env.ticker.schedule(e.number, &e.mailbox)
	}
}

func (e *edge) handleTick() {
	if e.isTickScheduled = false; e.phase >= draining {
		return
	}
	if !e.isWriting && e.writer.isCheckpointDue {
		e.mayHaveRecords = true
	}
	needsSample := (e.feed.IsLive || e.holdsQuota) && e.stall.sample(e.isWriting, e.conn)
	// Stalled clients may keep half of their key's buffers. Beyond that they would stop its other streams.
	if e.holdsQuota && e.stall.isStalled && e.env.Quotas.AddBytes(e.feed.Key, 0) > quota.MaxBufferBytes/2 {
		_ = quota.CountRejection("buffers", nil)
		e.beginDraining()
		e.setFlushTimeout(0)
		return
	}
	if hasProgress := e.holder != nil && e.holder.reportProgress(); needsSample || e.holdsQuota || hasProgress {
		e.scheduleTick()
	}
}

func (e *edge) handleRecall(m *actors.Recall) {
	if e.holder == nil {
		e.env.respondWithoutProgress(m)
		return
	}
	if e.holder.addRecall(m, e.phase < draining); e.phase < closing {
		e.phase, e.pausedUntil = paused, time.Now().Add(recallPause)
		e.mailbox.sendAfter(recallPause, pauseExpired{})
	}
}

// checkFeed closes a feed that has ended, without waiting for a write that a stalled client blocks.
func (e *edge) checkFeed() {
	if e.phase >= closing {
		return
	}
	err := e.env.Replica.Feeds.Check(e.feed)
	isAuto := e.holder != nil && e.holder.refreshMode()
	if reason, ok := errors.AsType[state.CloseReason](err); ok {
		e.beginClosing(reason)
		return
	}
	if e.env.HasLostQuorum() {
		e.beginClosing(state.ReasonUnavailable)
		return
	}
	if e.mayHaveRecords = true; isAuto {
		e.scheduleTick()
	}
	if expiresMs := e.feed.Key.ExpiresMs; expiresMs != 0 {
		delay := time.Duration(min(expiresMs-int64(e.env.Replica.Now()/1000), maxExpiryDelay.Milliseconds())) * time.Millisecond
		if e.expiryTimer == nil {
			e.expiryTimer = e.mailbox.sendAfter(delay, feedChanged{})
		} else {
			e.expiryTimer.Reset(delay)
		}
	}
}

// beginClosing keeps the first reason. A later shutdown only shortens the timeout.
func (e *edge) beginClosing(reason state.CloseReason) {
	if e.phase < closing {
		e.phase, e.reason = closing, reason
		e.watch.Close()
		if e.heartbeatTimer.Stop(); e.expiryTimer != nil {
			e.expiryTimer.Stop()
		}
	} else if reason != state.ReasonShutdown {
		return
	}
	if reason == state.ReasonSuperseded || reason == state.ReasonSeeked {
		e.setFlushTimeout(takeoverCloseTimeout)
	} else {
		e.setFlushTimeout(closeTimeout)
	}
}

// beginDraining starts the wait for confirmation, and restarts it when a write that was in progress ends.
func (e *edge) beginDraining() {
	if e.phase == closed || e.phase == draining && e.isWriting {
		return
	}
	e.beginClosing(state.ReasonUnavailable)
	if e.phase = draining; e.holder != nil {
		e.holder.restartConfirmTimeout()
	}
}

func (e *edge) setFlushTimeout(timeout time.Duration) {
	if e.phase != closed {
		e.conn.SetFlushDeadline(time.Now().Add(timeout))
	}
}

// closeConnection also releases the slot. The actor stops when both have finished, outside its mailbox.
func (e *edge) closeConnection() {
	e.phase = closed
	var detach *state.Detach
	if e.holder != nil {
		if detach = e.holder.finish(); hasLostSlot(e.reason) {
			detach = nil
		}
	}
	go func() {
		e.env.releaseStream(e.reservation, detach, e.conn.Close)
		e.env.System.Stop(e.mailbox.pid)
	}()
}

func hasLostSlot(reason state.CloseReason) bool {
	return reason == state.ReasonSuperseded || reason == state.ReasonSeeked || reason == state.ReasonDeleted
}
