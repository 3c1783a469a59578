package plait

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"
)

// request is one call of the HTTP API.
type request struct {
	method string
	// path holds unescaped segments.
	path           []string
	query          url.Values
	body           []byte
	idempotencyKey string
	// wait is how long the server may hold a long poll.
	wait time.Duration
	// nonIdempotent marks a request that would take effect twice if sent twice.
	nonIdempotent bool
	// mayHaveExecuted is set once an attempt has failed that the server may have acted on.
	mayHaveExecuted bool
	// replayed is set once net/http has sent the request on a second connection
	// within one attempt. The server may have received it on the first.
	replayed bool
}

// newRequest builds a request for a path under /v1.
func newRequest(method string, path ...string) *request {
	return &request{method: method, path: append([]string{"v1"}, path...)}
}

func (r *request) buildTarget() (string, *Error) {
	var b strings.Builder
	for _, segment := range r.path {
		// A proxy resolves these, and "delete slot .." would delete the publication.
		if segment == "" || segment == "." || segment == ".." {
			return "", newInvalidValueError("%q is not a name or an id", segment)
		}
		b.WriteString("/" + url.PathEscape(segment))
	}
	if len(r.query) > 0 {
		b.WriteString("?" + r.query.Encode())
	}
	return b.String(), nil
}

// buildFinalError returns the error of a request whose last attempt failed with e.
func (r *request) buildFinalError(ctx context.Context, e *Error) error {
	var cause error = e
	if e.isTransient() && ctx.Err() != nil {
		cause = ctx.Err()
	}
	if !r.mayHaveExecuted || isConclusive(e.Code) {
		return cause
	}
	unknown := &Error{
		Code: ErrOutcomeUnknown, Detail: "the request may have taken effect", Status: e.Status,
		Retryable: true, Cause: cause,
	}
	// The error must not match ErrUnavailable, which guarantees that nothing was written.
	if cause == error(e) { //nolint:errorlint // Identity is meant.
		unknown.Detail, unknown.Cause = unknown.Detail+": "+e.Detail, e.Cause
	}
	// The error of a RefreshToken hook can itself be ErrUnavailable.
	if errors.Is(unknown.Cause, ErrUnavailable) {
		unknown.Detail, unknown.Cause = unknown.Detail+": "+unknown.Cause.Error(), nil
	}
	return unknown
}

// isConclusive reports whether a rejection with this code also determines the
// outcome of the earlier attempts at the same request.
func isConclusive(code Code) bool {
	switch code {
	case ErrBadJSON, ErrUnknownField, ErrInvalidValue, ErrLimitExceeded, ErrTooLarge,
		ErrIdempotencyConflict, ErrSeqMismatch, ErrCursorAhead, ErrSlotIDRequired, ErrUpgradeRequired,
		ErrMembershipConflict, ErrNameTaken, ErrNotFound, ErrSuperseded:
		return true
	}
	return false
}
