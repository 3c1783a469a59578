package client

import (
	"context"
	"errors"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/plaitlog/plait/sdk/plait"
)

// The exit codes. Scripts branch on them, so none ever changes.
const (
	exitFailure        = 1
	exitUsage          = 2
	exitInvalidInput   = 3
	exitDenied         = 4
	exitNotFound       = 5
	exitConflict       = 6
	exitUnavailable    = 7
	exitOutcomeUnknown = 8
	exitInterrupted    = 130
)

var exitCodes = map[plait.Code]int{
	plait.ErrBadJSON:             exitInvalidInput,
	plait.ErrUnknownField:        exitInvalidInput,
	plait.ErrInvalidValue:        exitInvalidInput,
	plait.ErrLimitExceeded:       exitInvalidInput,
	plait.ErrTooLarge:            exitInvalidInput,
	plait.ErrUnauthorized:        exitDenied,
	plait.ErrForbidden:           exitDenied,
	plait.ErrNotFound:            exitNotFound,
	plait.ErrNameTaken:           exitConflict,
	plait.ErrCursorAhead:         exitConflict,
	plait.ErrCursorExpired:       exitConflict,
	plait.ErrSuperseded:          exitConflict,
	plait.ErrPublicationDisabled: exitConflict,
	plait.ErrViewChanged:         exitConflict,
	plait.ErrPartyRequired:       exitConflict,
	plait.ErrSlotIDRequired:      exitConflict,
	plait.ErrUpgradeRequired:     exitConflict,
	plait.ErrMembershipConflict:  exitConflict,
	plait.ErrIdempotencyConflict: exitConflict,
	plait.ErrUnavailable:         exitUnavailable,
	plait.ErrOverloaded:          exitUnavailable,
	plait.ErrDiskFull:            exitUnavailable,
	plait.ErrOutcomeUnknown:      exitOutcomeUnknown,
}

// errInterrupted is context.Canceled with a message for users.
var errInterrupted = interruptedError{}

type interruptedError struct{}

func (interruptedError) Error() string { return "interrupted" }
func (interruptedError) Unwrap() error { return context.Canceled }

// ExitCode returns the exit code for err's category.
func ExitCode(err error) int {
	if _, ok := errors.AsType[*kong.ParseError](err); ok {
		return exitUsage
	}
	if _, ok := errors.AsType[*inputError](err); ok {
		return exitInvalidInput
	}
	if e, ok := errors.AsType[*plait.Error](err); ok && exitCodes[e.Code] != 0 {
		return exitCodes[e.Code]
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return exitFailure
}

// FormatError returns err's message as one line that is safe for a terminal or a log.
func FormatError(err error) string {
	return escapeControls(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
}
