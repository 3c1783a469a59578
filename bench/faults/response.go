//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// response is an HTTP response or the data of a stream event. Its status is 0 after a transport error.
type response struct {
	gjson.Result
	status int
	err    error
}

func readResponse(resp *http.Response, err error) response {
	if err != nil {
		return response{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return response{err: err}
	}
	return response{Result: gjson.ParseBytes(body), status: resp.StatusCode}
}

func (r response) isSuccess() bool { return r.status/100 == 2 }

func (r response) getErrorCode() string { return r.Get("code").Str }

// isRejected reports whether the request is guaranteed to have had no effect.
func (r response) isRejected() bool {
	if opErr, ok := errors.AsType[*net.OpError](r.err); ok {
		return opErr.Op == "dial"
	}
	return r.status >= 400 && r.status != http.StatusGatewayTimeout && r.status != http.StatusInternalServerError
}

// isTransient reports whether an injected fault can explain the failure.
func (r response) isTransient() bool {
	return slices.Contains([]int{0, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusInsufficientStorage}, r.status)
}

func (r response) String() string {
	if r.err != nil {
		return r.err.Error()
	}
	return fmt.Sprintf("%d %.300s", r.status, strings.TrimSpace(r.Raw))
}
