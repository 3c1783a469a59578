package problem

// Code is the stable name of one kind of error.
type Code string

// The error codes. Clients branch on these names, so none is ever renamed.
const (
	BadJSON              Code = "bad_json"
	UnknownField         Code = "unknown_field"
	InvalidValue         Code = "invalid_value"
	LimitExceeded        Code = "limit_exceeded"
	Unauthorized         Code = "unauthorized"
	Forbidden            Code = "forbidden"
	NotFound             Code = "not_found"
	MethodNotAllowed     Code = "method_not_allowed"
	RequestTimeout       Code = "request_timeout"
	NameTaken            Code = "name_taken"
	SeqMismatch          Code = "seq_mismatch"
	CursorAhead          Code = "cursor_ahead"
	Superseded           Code = "superseded"
	PublicationDisabled  Code = "publication_disabled"
	ViewChanged          Code = "view_changed"
	MembershipConflict   Code = "membership_conflict"
	PartyRequired        Code = "party_required"
	SlotIDRequired       Code = "slot_id_required"
	UpgradeRequired      Code = "upgrade_required"
	CursorExpired        Code = "cursor_expired"
	TooLarge             Code = "too_large"
	UnsupportedMediaType Code = "unsupported_media_type"
	IdempotencyConflict  Code = "idempotency_conflict"
	Overloaded           Code = "overloaded"
	Internal             Code = "internal"
	Unavailable          Code = "unavailable"
	OutcomeUnknown       Code = "outcome_unknown"
	DiskFull             Code = "disk_full"
)

// Entry has a code's HTTP status, retry policy and documentation.
type Entry struct {
	Code      Code
	Status    int
	Retryable bool
	Meaning   string
}

// Catalog lists every code, in order of status.
var Catalog = []Entry{
	{BadJSON, 400, false, "The body is not valid JSON in UTF-8."},
	{UnknownField, 400, false, "The request has a field or query parameter that the route does not accept."},
	{InvalidValue, 400, false, "A value is missing, of the wrong type or out of range."},
	{LimitExceeded, 400, false, "A count, length or depth exceeds its stated limit."},
	{Unauthorized, 401, false, "The token is missing, wrong, expired, revoked or sent in the wrong place."},
	{Forbidden, 403, false, "The key lacks a right that the request needs."},
	{NotFound, 404, false, "It does not exist, or the caller may not know that it does."},
	{MethodNotAllowed, 405, false, "The path exists, but not with this method."},
	{RequestTimeout, 408, true, "The request body arrived too slowly. Nothing was written."},
	{NameTaken, 409, false, "The name is in use; `id` identifies the resource that has it."},
	{SeqMismatch, 409, false, "`expect_seq` is not the strand's last seq, which is in `seq`."},
	{CursorAhead, 409, false, "The cursor or seq is past the end of the log."},
	{Superseded, 409, false, "Another stream or a seek has raised the slot's generation."},
	{PublicationDisabled, 409, false, "The publication is disabled."},
	{ViewChanged, 409, false, "The position was saved under another view. Rebuild from an earlier one."},
	{MembershipConflict, 409, false, "The membership change would be unsafe now."},
	{PartyRequired, 409, false, "The slot has no party, and its next record has an audience."},
	{SlotIDRequired, 409, false, "The name is that of another party's slot. Give the slot's id."},
	{UpgradeRequired, 409, false, "The feature needs every member upgraded; `detail` names those that are not."},
	{CursorExpired, 410, false, "Retention has removed records after this position; `earliest` is the first one that works."},
	{TooLarge, 413, false, "A payload or the request exceeds its size limit."},
	{UnsupportedMediaType, 415, false, "A write by cookie needs `Content-Type: application/json`."},
	{IdempotencyConflict, 422, false, "The idempotency key was used before with another body."},
	{Overloaded, 429, true, "A queue or table is full. Nothing was written."},
	{Internal, 500, true, "An internal server error. The server log has the cause."},
	{Unavailable, 503, true, "The node has no quorum or is stopping. Nothing was written."},
	{OutcomeUnknown, 504, true, "The write may or may not have happened. Send it again under the same idempotency key."},
	{DiskFull, 507, true, "The disk is nearly full, so records are rejected. Nothing was written."},
}
