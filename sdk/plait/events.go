package plait

import (
	"encoding/json"
	"time"
)

// readyEvent is the first event of every stream.
type readyEvent struct {
	Cursor, Generation, Seeks uint64
	View                      string
	Truncated                 bool
	HeartbeatMs               int64  `json:"heartbeat_ms"`
	PublicationID             string `json:"publication_id"`
	SlotID                    string `json:"slot_id"`
}

// formatIDMembers returns the stream's ids as JSON members, each followed by a comma.
func (e readyEvent) formatIDMembers() (members string) {
	if e.PublicationID != "" {
		members = `"publication_id":"` + e.PublicationID + `",`
	}
	if e.SlotID != "" {
		members += `"slot_id":"` + e.SlotID + `",`
	}
	return members
}

// idleTimeout is the time without data after which the connection counts as lost.
func (e readyEvent) idleTimeout() time.Duration {
	return 2*time.Duration(e.HeartbeatMs)*time.Millisecond + time.Second
}

// parseClosedEvent returns the error that a closed event represents.
func parseClosedEvent(data []byte, canRefreshToken bool) *Error {
	var event struct {
		Reason string
		Retry  bool
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return newBadResponseError(err)
	}
	e := &Error{Code: Code(event.Reason), Detail: "the server closed the stream: " + event.Reason, Retryable: event.Retry}
	switch event.Reason {
	case "seeked":
		e.Retryable = true
	case "shutdown":
		e.Code = ErrUnavailable
	case "superseded":
		e.Detail = supersededDetail
	case "party_required":
		e.Detail = "the slot has no party and its next record has an audience: set its party, all_parties or public_only"
	case "disabled":
		e.Code, e.Retryable = ErrPublicationDisabled, false
	case "deleted":
		e.Code = ErrNotFound
	case "revoked", "expired":
		// The next request gets a 401, which triggers the refresh.
		e.Code, e.Retryable = ErrUnauthorized, canRefreshToken
	}
	return e
}
