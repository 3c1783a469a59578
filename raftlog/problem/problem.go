// Package problem is the catalog of errors that are returned to clients.
//
// A Problem keeps its code when it is sent between nodes, so match it with Is and never by its text.
package problem

import (
	"errors"
	"fmt"
)

// Problem is an error response, with the fields that a client needs to handle it.
type Problem struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// ID identifies the resource that already has the requested name.
	ID string `json:"id,omitempty"`
	// Index is the index of the rejected record in its batch.
	Index *int `json:"index,omitempty"`
	// Seq is the strand's last seq.
	Seq *uint64 `json:"seq,omitempty"`
	// Earliest is the oldest position that retention has left valid.
	Earliest *uint64 `json:"earliest,omitempty"`
}

// New returns a problem. Its detail should state the cause and the remedy.
func New(code Code, format string, args ...any) *Problem {
	return &Problem{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Detail }

// WithIndex sets Index, and returns p.
func (p *Problem) WithIndex(index int) *Problem {
	p.Index = &index
	return p
}

// CatalogEntry returns the entry for the problem's code. An unknown code has status 500.
func (p *Problem) CatalogEntry() Entry {
	for _, e := range Catalog {
		if e.Code == p.Code {
			return e
		}
	}
	return Entry{Code: p.Code, Status: 500}
}

// From returns the problem in err's chain, or else a problem with the code Internal.
func From(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return New(Internal, "%v", err)
}

// Is reports whether err is a problem with this code.
func Is(err error, code Code) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}
