package plait

import (
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Code is the stable name of one kind of failure. It is a target for errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// The server's codes.
const (
	ErrBadJSON              Code = "bad_json"
	ErrUnknownField         Code = "unknown_field"
	ErrInvalidValue         Code = "invalid_value"
	ErrLimitExceeded        Code = "limit_exceeded"
	ErrUnauthorized         Code = "unauthorized"
	ErrForbidden            Code = "forbidden"
	ErrNotFound             Code = "not_found"
	ErrMethodNotAllowed     Code = "method_not_allowed"
	ErrRequestTimeout       Code = "request_timeout"
	ErrNameTaken            Code = "name_taken"
	ErrSeqMismatch          Code = "seq_mismatch"
	ErrCursorAhead          Code = "cursor_ahead"
	ErrSuperseded           Code = "superseded"
	ErrPublicationDisabled  Code = "publication_disabled"
	ErrViewChanged          Code = "view_changed"
	ErrMembershipConflict   Code = "membership_conflict"
	ErrPartyRequired        Code = "party_required"
	ErrSlotIDRequired       Code = "slot_id_required"
	ErrUpgradeRequired      Code = "upgrade_required"
	ErrCursorExpired        Code = "cursor_expired"
	ErrTooLarge             Code = "too_large"
	ErrUnsupportedMediaType Code = "unsupported_media_type"
	ErrIdempotencyConflict  Code = "idempotency_conflict"
	ErrOverloaded           Code = "overloaded"
	ErrInternal             Code = "internal"
	ErrUnavailable          Code = "unavailable"
	ErrOutcomeUnknown       Code = "outcome_unknown"
	ErrDiskFull             Code = "disk_full"
)

// The client's own codes.
const (
	// ErrHandlerFailed ends a subscription whose callback returned an error.
	ErrHandlerFailed Code = "handler_failed"
	// ErrOverflow ends a subscription with FailOnOverflow whose queue was full.
	ErrOverflow Code = "overflow"
	// ErrBadResponse is a response that did not come from Plait.
	ErrBadResponse Code = "bad_response"
)

// Error is a rejection by the server, or a failure that the client no longer retries.
type Error struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Status is the HTTP status, or 0 if there was no response.
	Status    int  `json:"status"`
	Retryable bool `json:"retryable"`
	// ID identifies the resource that has the name, with ErrNameTaken.
	ID string `json:"id"`
	// Index is the index in its batch of the record that was rejected.
	Index *int `json:"index"`
	// Seq is the strand's last seq, with ErrSeqMismatch.
	Seq uint64 `json:"seq"`
	// Earliest is the oldest valid position, with ErrCursorExpired.
	Earliest uint64 `json:"earliest"`
	// IdempotencyKey is set if an append or a batch may have been written: with
	// ErrOutcomeUnknown, and with ErrBadResponse for an unparsable 2xx response.
	// Resend the write under this key.
	IdempotencyKey string `json:"-"`
	// Cause is the network's, the context's or the callback's error.
	Cause error `json:"-"`

	// mayHaveExecuted is set when the server may have acted on the request.
	mayHaveExecuted bool
	retryAfter      time.Duration
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("%s: %s: %v", e.Code, e.Detail, e.Cause)
	}
	return fmt.Sprintf("%s: %s", e.Code, e.Detail)
}

// Is matches the error's Code.
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.Cause }

func newInvalidValueError(format string, args ...any) *Error {
	return &Error{Code: ErrInvalidValue, Detail: fmt.Sprintf(format, args...)}
}

func newBadResponseError(cause error) *Error {
	return &Error{Code: ErrBadResponse, Detail: "the response is not a valid Plait response", Cause: cause}
}

// explainOldServer converts the rejection of a query parameter, which only release 0.1.0 does not know.
func explainOldServer(e *Error) *Error {
	if e.Code != ErrUnknownField {
		return e
	}
	return &Error{Code: ErrUpgradeRequired, Status: e.Status, Detail: "this client needs a newer server: upgrade every node first (" + e.Detail + ")"}
}

// parseErrorResponse decodes a non-2xx response, which may be from a proxy.
func parseErrorResponse(resp *http.Response) *Error {
	status := resp.StatusCode
	transient := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusInsufficientStorage
	e := new(Error)
	err := json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), e)
	// Every 5xx of Plait has "retryable": true. A gateway's JSON may have a "code" too.
	if err != nil || e.Code == "" || status >= 500 && !e.Retryable {
		e = &Error{Code: ErrBadResponse, Detail: resp.Request.URL.Host + " responded with " + resp.Status, mayHaveExecuted: status >= 500}
		if transient {
			e.Code, e.Retryable, e.mayHaveExecuted = ErrUnavailable, true, true
		}
	}
	e.Status = status
	e.mayHaveExecuted = e.mayHaveExecuted || e.Code == ErrOutcomeUnknown || e.Code == ErrInternal
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	}
	return e
}

// isTransient reports whether a prompt retry can succeed. A full disk needs
// an operator, so that error is returned immediately.
func (e *Error) isTransient() bool { return e.Retryable && e.Code != ErrDiskFull }

func newUnreachableError(host string, err error, maybeSent bool) *Error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	misconfigured := untrusted || errors.Is(err, http.ErrSchemeMismatch)
	return &Error{
		Code: ErrUnavailable, Detail: "cannot reach " + host, Cause: err,
		Retryable: !misconfigured, mayHaveExecuted: maybeSent,
	}
}

// asError treats any failure that has no code as a lost connection.
func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: ErrUnavailable, Detail: "the connection was lost", Cause: err, Retryable: true, mayHaveExecuted: true}
}
