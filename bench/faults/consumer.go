//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

const (
	// streamIdleTimeout is three heartbeats. After it, a consumer connects to another node.
	streamIdleTimeout = 900 * time.Millisecond
	// partialPublicationPath is the publication that covers the first two agents.
	partialPublicationPath = publicationsPath + "/some"
)

type consumerConfig struct {
	name, party, publication string
	// agents is nil if the publication covers every agent.
	agents []string
	// ackMode is empty for a consumer without a slot.
	ackMode string
	// sendsPosition makes it send its position when it connects, and seeksBackward makes it seek occasionally.
	sendsPosition, seeksBackward bool
	// isBatched selects format=batch.
	isBatched bool
}

var consumerConfigs = []consumerConfig{
	{name: "explicit", party: "alice", publication: "everything", ackMode: "explicit"},
	{name: "auto", party: "bob", publication: "everything", ackMode: "auto", seeksBackward: true},
	{name: "browser", party: "alice", publication: "some", agents: agents[:2], ackMode: "auto", sendsPosition: true},
	{name: "batched", party: "bob", publication: "everything", ackMode: "explicit", isBatched: true},
	{name: "slotless", publication: "some", agents: agents[:2], sendsPosition: true},
}

func (c consumerConfig) isVisible(rec record) bool {
	return (rec.party == "" || rec.party == c.party) && (c.agents == nil || slices.Contains(c.agents, rec.agent))
}

func (c consumerConfig) hasSlot() bool { return c.ackMode != "" }

// canResume reports whether the consumer loses nothing when it closes a stream with unread events.
func (c consumerConfig) canResume() bool { return c.ackMode == "explicit" || c.sendsPosition }

func (c consumerConfig) getPublicationPath() string { return publicationsPath + "/" + c.publication }

func (c consumerConfig) getSlotPath() string { return c.getPublicationPath() + "/slots/" + c.name }

// consumer streams a publication from one node after another. With a slot, it keeps reading
// a superseded stream until the server ends it, because the server counts those events as delivered.
type consumer struct {
	consumerConfig
	report  *reporter
	client  *client
	archive *archive
	// readers runs its goroutines.
	readers       *taskGroup
	interval      time.Duration
	authorization []string

	// position is the highest cursor received, or the end of a gap.
	position atomic.Uint64
	// A paused consumer closes its streams and opens none. isIdle is set once it has stopped advancing its slot.
	isPaused, isIdle atomic.Bool

	mu      sync.Mutex
	history deliveryHistory
	// view is the fingerprint from the first stream. It never changes.
	view string
	// lastAck is the highest successful ACK since the latest seek.
	lastAck acknowledgement
}

// acknowledgement is valid only while the slot's seek count is unchanged.
type acknowledgement struct{ seekCount, cursor uint64 }

// start creates the session and slot, and consumes in the background. It stops seeking backward when loadCtx is canceled.
func (c *consumer) start(loadCtx context.Context) {
	permissions := object{"consume": []string{c.publication}, "slots": []string{c.name}}
	if c.party != "" {
		permissions["party"] = c.party
	}
	c.authorization, c.history.seekTargets = c.client.createSession(permissions), map[uint64]uint64{}
	c.position.Store(c.archive.startCursor)
	c.archive.retainAfter(&c.position)
	if c.hasSlot() {
		c.client.createResource(c.getPublicationPath()+"/slots", object{"name": c.name, "ack": c.ackMode, "party": c.party})
	}
	c.readers.Go(func() {
		for sleep(c.readers.ctx, c.interval) {
			isPaused := c.isPaused.Load()
			if c.isIdle.Store(isPaused); !isPaused {
				c.consumeFrom(loadCtx, c.client.pickMember())
			}
		}
	})
}

// consumeFrom streams from n for up to 4 s, or until the stream fails.
func (c *consumer) consumeFrom(loadCtx context.Context, n *node) {
	ctx, disconnect := context.WithCancel(c.readers.ctx)
	if !c.hasSlot() {
		defer disconnect()
	}
	activity, expired := make(chan struct{}, 1), make(chan uint64, 1)
	c.readers.Go(func() {
		defer disconnect()
		if last := c.readStream(ctx, n, activity); last.getErrorCode() == "cursor_expired" {
			expired <- last.Get("earliest").Uint()
		}
	})
	startPosition := c.position.Load()
	for deadline := time.After(rand.N(4 * time.Second)); ; {
		select {
		case <-activity:
			if !c.isPaused.Load() {
				continue
			}
		case <-deadline:
		case <-ctx.Done():
		case <-time.After(streamIdleTimeout):
		}
		break
	}
	if len(expired) > 0 {
		c.recoverFromExpiry(<-expired)
	} else if c.seeksBackward && loadCtx.Err() == nil && rand.IntN(4) == 0 {
		if resp := c.seekSlot(n, startPosition); resp.isSuccess() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.history.seekTargets[resp.Get("generation").Uint()] = startPosition
		}
	}
}

// readStream reads one stream, and returns the rejection or the closed event that ended it, if any.
func (c *consumer) readStream(ctx context.Context, n *node, activity chan<- struct{}) response {
	c.mu.Lock()
	position, lastAck, view := c.position.Load(), c.lastAck, c.view
	c.mu.Unlock()
	path, headers := c.getPublicationPath()+"/stream?slot="+c.name, slices.Clone(c.authorization)
	if !c.hasSlot() {
		path = fmt.Sprint(c.getPublicationPath(), "/stream?after_hlc=", position)
	} else if c.sendsPosition {
		headers = append(headers, "Last-Event-ID", fmt.Sprint(position))
	}
	if view != "" {
		path += "&view=" + view
	}
	if c.isBatched {
		path += "&format=batch"
	}
	s, lastAckTime := &stream{nodeName: n.Name}, time.Now()
	for event, data := range c.client.streamEvents(ctx, n, path, headers...) {
		select {
		case activity <- struct{}{}:
		default:
		}
		if c.isPaused.Load() {
			break
		}
		cursor := data.Get("cursor").Uint()
		switch event {
		case "", "closed":
			c.checkStreamEnd(n, data)
			return data
		case "heartbeat":
			continue
		case "ready":
			s.start, s.end, s.generation, s.seekCount = cursor, cursor, data.Get("generation").Uint(), data.Get("seeks").Uint()
			// The first streams after a seek ignore Last-Event-ID.
			if s.seekCount == lastAck.seekCount && cursor < lastAck.cursor || c.sendsPosition && cursor != position && !c.isGapEnd(cursor) {
				c.report.fail(cursorMonotonicity, "%s had received %d and acknowledged %d, but %s resumed at %d", c.name, position, lastAck.cursor, n.Name, cursor)
			}
		}
		if event == "records" {
			for _, text := range probe.ExpandRecords(data.Raw) {
				c.recordEvent(s, "record.written", response{Result: gjson.Parse(text)})
			}
			cursor = s.end
		} else {
			c.recordEvent(s, event, data)
		}
		if c.ackMode == "explicit" && time.Since(lastAckTime) > 2*c.interval {
			lastAckTime = time.Now()
			c.readers.Go(func() { c.sendAck(cursor, s.generation) })
		}
	}
	return response{}
}

// checkStreamEnd checks a rejection or a closed event.
func (c *consumer) checkStreamEnd(n *node, data response) {
	switch reason := data.Get("reason").Str; {
	case reason == "view_changed" || reason == "party_required":
		c.report.fail(apiConformance, "%s closed the stream of %s for an invalid reason: %v", n.Name, c.name, data)
	case reason == "expired" || data.status == http.StatusUnauthorized:
		c.report.fail(skewTolerance, "%s expired the session of %s: %v", n.Name, c.name, data)
	}
	c.client.checkResponse("stream of "+c.name, data, "publication_disabled", "cursor_expired")
}

func (c *consumer) recordEvent(s *stream, event string, data response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cursor := data.Get("cursor").Uint()
	if cursor < s.end {
		c.report.fail(orderedDelivery, "%s sent cursor %d to %s after cursor %d", s.nodeName, cursor, c.name, s.end)
	}
	switch s.end = cursor; event {
	case "ready":
		c.history.streams, c.view = append(c.history.streams, s), data.Get("view").Str
	case "record.written":
		rec := parseRecord(data.Result)
		if s.records = append(s.records, rec); !c.isVisible(rec) {
			c.report.fail(audienceIsolation, "%s sent %+v to %s", s.nodeName, rec, c.name)
		}
	}
	storeMax(&c.position, cursor)
}

func (c *consumer) sendAck(cursor, generation uint64) {
	body := object{"cursor": cursor, "generation": generation}
	resp := c.client.send(anyMember, http.MethodPost, c.getSlotPath()+"/ack", body, c.authorization...)
	c.client.checkResponse("ACK of "+c.name, resp, "superseded")
	c.mu.Lock()
	defer c.mu.Unlock()
	if seekCount := resp.Get("seeks").Uint(); resp.isSuccess() && cmp.Or(cmp.Compare(seekCount, c.lastAck.seekCount), cmp.Compare(cursor, c.lastAck.cursor)) > 0 {
		c.lastAck = acknowledgement{seekCount, cursor}
	}
}

func (c *consumer) seekSlot(n *node, cursor uint64) response {
	resp := c.client.send(n, http.MethodPost, c.getSlotPath()+"/seek", object{"cursor_hlc": cursor})
	c.client.checkResponse("seek of "+c.name, resp, "cursor_expired")
	return resp
}

// recoverFromExpiry accepts the gap that a cursor_expired error reports, and continues from earliest.
func (c *consumer) recoverFromExpiry(earliest uint64) {
	position := c.position.Load()
	// Retention by age keeps the records that a slot needs, and the archive's slot stays behind every consumer's position.
	// A request that a fault has delayed can still ask for a position that the consumer has since passed.
	if earliest > c.archive.forcedTrimCursor.Load() && (c.ackMode == "explicit" || earliest > position) {
		c.report.fail(retentionSafety, "%s at %d received cursor_expired with earliest=%d, but no trim was forced that far", c.name, position, earliest)
	}
	if c.sendsPosition && earliest <= position {
		return
	}
	c.mu.Lock()
	c.history.gaps = append(c.history.gaps, gap{position, earliest})
	c.mu.Unlock()
	// A seek to a cursor, unlike one to "earliest", skips no further records if it is applied late.
	if c.hasSlot() && !c.seekSlot(anyMember, earliest).isSuccess() {
		return
	}
	storeMax(&c.position, earliest)
	c.report.log.Printf("%s accepted the gap after %d through %d", c.name, position, earliest)
	c.report.updateResult(func(total *result) { total.Expirations++ })
}

func (c *consumer) isGapEnd(cursor uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.history.gaps, func(g gap) bool { return g.through == cursor })
}

// checkDelivery waits for the consumer to reach the end of log, and compares what it received with it.
func (c *consumer) checkDelivery(log []record) {
	visible := filterRecords(log, c.isVisible)
	c.report.waitUntil(orderedDelivery, c.name+" to catch up", func() bool {
		return len(visible) == 0 || c.position.Load() >= visible[len(visible)-1].cursor
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.checkStreams(c.report, c.consumerConfig, visible)
}
