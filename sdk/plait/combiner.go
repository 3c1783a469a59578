package plait

import (
	"context"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// An append that finds another in flight waits for it, or for maxCombineDelay.
	maxCombineDelay = 15 * time.Millisecond
	// A combined request stays below what the server treats as large.
	maxCombinedBytes       = 128 << 10
	maxCombinedRecordBytes = maxCombinedBytes / 2
)

// combiner sends concurrent appends as one batch that is not atomic. A lone append is sent at once, by its caller.
type combiner struct {
	requester requester

	mu            sync.Mutex
	inFlightCount int
	// next is nil unless appends are waiting.
	next *appendGroup
}

// appendGroup is the appends of one request. The combiner's mutex guards it until it is sent.
type appendGroup struct {
	calls     []*appendCall
	sizeBytes int
	timer     *time.Timer
	// The request ends when every caller has.
	ctx            context.Context
	cancel         context.CancelFunc
	cancelledCount int
	done           chan struct{}
	// callers counts those that still wait for done.
	callers sync.WaitGroup
}

type appendCall struct {
	agent string
	// body is the record as an object, without its agent.
	body []byte
	// These are set before the group is done. With mustResend the caller sends the record alone.
	receipt                     Receipt
	err                         error
	mustResend, mayHaveExecuted bool
}

func (c *combiner) appendRecord(ctx context.Context, agent string, body []byte) (Receipt, error) {
	call := &appendCall{agent: agent, body: body}
	if len(body) > maxCombinedRecordBytes || ctx.Err() != nil {
		return c.sendAlone(ctx, call)
	}
	group := c.joinGroup(ctx, call)
	if group == nil {
		defer c.finishRequest()
		return c.sendAlone(ctx, call)
	}
	select {
	case <-group.done:
		group.callers.Done()
	case <-ctx.Done():
		group.callers.Done()
		return Receipt{}, c.leaveGroup(group, call, ctx.Err())
	}
	if call.mustResend {
		return c.sendAlone(ctx, call)
	}
	return call.receipt, call.err
}

func (c *combiner) sendAlone(ctx context.Context, call *appendCall) (Receipt, error) {
	r := newRequest(http.MethodPost, "agents", call.agent, "records")
	r.body, r.mayHaveExecuted = call.body, call.mayHaveExecuted
	return fetchReceipt(ctx, &c.requester, r)
}

// joinGroup returns nil, and counts a request in flight, if there is none.
func (c *combiner) joinGroup(ctx context.Context, call *appendCall) *appendGroup {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlightCount == 0 {
		c.inFlightCount++
		return nil
	}
	group := c.next
	if group == nil {
		group = &appendGroup{done: make(chan struct{})}
		group.ctx, group.cancel = context.WithCancel(context.WithoutCancel(ctx))
		group.timer = time.AfterFunc(maxCombineDelay, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.next == group {
				c.startNext()
			}
		})
		c.next = group
	}
	group.callers.Add(1)
	if group.calls, group.sizeBytes = append(group.calls, call), group.sizeBytes+len(call.agent)+len(call.body); group.sizeBytes >= maxCombinedBytes {
		c.startNext()
	}
	return group
}

// leaveGroup returns the error of a caller whose context has ended.
func (c *combiner) leaveGroup(group *appendGroup, call *appendCall, cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == group {
		group.calls = slices.DeleteFunc(group.calls, func(other *appendCall) bool { return other == call })
		return cause
	}
	if group.cancelledCount++; group.cancelledCount == len(group.calls) {
		group.cancel()
	}
	return &Error{Code: ErrOutcomeUnknown, Detail: "the request may have taken effect", Retryable: true, Cause: cause}
}

// startNext requires mu.
func (c *combiner) startNext() {
	group := c.next
	c.next, c.inFlightCount = nil, c.inFlightCount+1
	group.timer.Stop()
	go func() {
		if len(group.calls) > 0 {
			c.sendCalls(group.ctx, group.calls, group.sizeBytes)
		}
		group.cancel()
		close(group.done)
		// The callers that append again at once then join the next request.
		group.callers.Wait()
		runtime.Gosched()
		c.finishRequest()
	}()
}

func (c *combiner) finishRequest() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlightCount--; c.next != nil {
		c.startNext()
	}
}

// sendCalls sets the outcome of each call.
func (c *combiner) sendCalls(ctx context.Context, calls []*appendCall, sizeBytes int) {
	r := newRequest(http.MethodPost, "records")
	r.query, r.body = url.Values{"atomic": {"false"}}, append(make([]byte, 0, sizeBytes+20*len(calls)+20), batchOpen...)
	for _, call := range calls {
		r.body = append(append(append(appendString(append(r.body, `{"agent_id":`...), call.agent), ','), call.body[1:]...), ',')
	}
	r.body = append(r.body[:len(r.body)-1], batchClose...)
	var results []recordResult
	response, err := c.requester.fetchBody(ctx, r)
	if err == nil {
		results, err = decodeResults(response, len(calls))
	}
	for i, call := range calls {
		call.mayHaveExecuted = r.mayHaveExecuted
		if err != nil {
			// Invalid JSON in one record fails the whole request, and so can a proxy's limit on size.
			e := explainOldServer(asError(err))
			call.mustResend = e.Code != ErrUpgradeRequired && (e.Status == http.StatusBadRequest || e.Status == http.StatusRequestEntityTooLarge)
			call.err = new(*e)
		} else if e := results[i].Error; e != nil {
			call.mustResend, call.err = e.isTransient(), r.buildFinalError(ctx, e)
		} else {
			call.receipt = results[i].Receipt
		}
	}
}
