package plait

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// requester runs a request to completion, with retries, and decodes the response.
type requester struct {
	transport *transport
	retries   retryPolicy
}

// sendWithRetries sends r until handleResponse returns nil, the error is
// permanent, or the retry duration has elapsed.
func (q *requester) sendWithRetries(ctx context.Context, r *request, handleResponse func(*response) error) error {
	deadline := time.Now().Add(q.retries.duration)
	isWrite := r.method != http.MethodGet
	for retryIndex := 0; ; retryIndex++ {
		resp, e := q.transport.sendAttempt(ctx, r)
		if e == nil {
			err := handleResponse(resp)
			if err == nil {
				return nil
			}
			e = asError(err)
			if ctx.Err() == nil {
				q.transport.failOver(resp.failoverCount)
			}
		}
		r.mayHaveExecuted = r.mayHaveExecuted || isWrite && (e.mayHaveExecuted || r.replayed)
		delay := q.retries.computeDelay(retryIndex, e)
		// Every node is tried once even after the deadline, unless the idempotency key may have expired.
		expired := time.Until(deadline) < delay && (r.mayHaveExecuted || retryIndex+1 >= q.retries.nodeCount)
		if !e.isTransient() || expired || r.mayHaveExecuted && r.nonIdempotent || !q.retries.backOff(ctx, delay, e) {
			return r.buildFinalError(ctx, e)
		}
	}
}

// fetchBody returns the complete response body.
func (q *requester) fetchBody(ctx context.Context, r *request) ([]byte, error) {
	return q.fetchBodyInto(ctx, r, new(bytes.Buffer))
}

func (q *requester) fetchBodyInto(ctx context.Context, r *request, body *bytes.Buffer) ([]byte, error) {
	err := q.sendWithRetries(ctx, r, func(resp *response) error {
		defer resp.Close()
		body.Reset()
		body.Grow(int(min(max(resp.contentLength, 0), 16<<20)) + bytes.MinRead)
		_, err := body.ReadFrom(resp)
		return err
	})
	return body.Bytes(), err
}

// fetchJSON sends input as r's body, unless it is nil, and decodes the response.
func (q *requester) fetchJSON[T any](ctx context.Context, r *request, input any) (output T, err error) {
	if input != nil {
		if r.body, err = marshal(input); err != nil {
			return output, err
		}
	}
	body, err := q.fetchBody(ctx, r)
	if err != nil {
		return output, err
	}
	if err := json.Unmarshal(body, &output); err != nil {
		return output, newBadResponseError(err)
	}
	return output, nil
}

// createResource posts spec to a collection. ErrNameTaken after a lost response
// means that the earlier attempt succeeded, so its resource is returned.
func (q *requester) createResource[T any](ctx context.Context, spec any, collection ...string) (T, error) {
	r := newRequest(http.MethodPost, collection...)
	created, err := q.fetchJSON[T](ctx, r, spec)
	if e, ok := errors.AsType[*Error](err); ok && e.Code == ErrNameTaken && r.mayHaveExecuted {
		lookup := newRequest(http.MethodGet, append(collection, e.ID)...)
		// If the lookup fails, the error must not imply that nothing was created.
		lookup.mayHaveExecuted = true
		return q.fetchJSON[T](ctx, lookup, nil)
	}
	return created, err
}

// deleteResource treats ErrNotFound as success if an earlier attempt may have been applied.
func (q *requester) deleteResource(ctx context.Context, query url.Values, path ...string) error {
	r := newRequest(http.MethodDelete, path...)
	r.query = query
	_, err := q.fetchBody(ctx, r)
	if r.mayHaveExecuted && errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// listPage has its items in the field named after their collection.
type listPage[T any] struct {
	Agents, Keys, Publications, Slots []T
	Next                              string
}

// listResources iterates over all pages of a collection.
func (q *requester) listResources[T any](ctx context.Context, collection ...string) iter.Seq2[T, error] {
	return q.listMatching[T](ctx, nil, collection...)
}

// listMatching is listResources with a query for every page.
func (q *requester) listMatching[T any](ctx context.Context, query url.Values, collection ...string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r := newRequest(http.MethodGet, collection...)
		r.query = url.Values{}
		for maps.Copy(r.query, query); ; {
			page, err := q.fetchJSON[listPage[T]](ctx, r, nil)
			if err == nil && page.Agents == nil && page.Keys == nil && page.Publications == nil && page.Slots == nil {
				err = newBadResponseError(errors.New("the body is not a list"))
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range slices.Concat(page.Agents, page.Keys, page.Publications, page.Slots) {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			r.query.Set("after", page.Next)
		}
	}
}
