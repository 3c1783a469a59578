package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"reflect"
	"strings"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/state"
)

// unmarshalStrictly rejects unknown fields. subject names text in an error.
func unmarshalStrictly(subject string, text []byte, target any) error {
	err := json.Unmarshal(text, target, json.RejectUnknownMembers(true))
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return newSyntaxError(subject, err)
	}
	field := strings.ReplaceAll(strings.TrimPrefix(string(semanticErr.JSONPointer), "/"), "/", ".")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return problem.New(problem.UnknownField, "unknown field %.80q in %s: check its name against /openapi.json", field, subject)
	case field == "":
		return problem.New(problem.InvalidValue, "%s must be a JSON object", subject)
	}
	return problem.New(problem.InvalidValue, "%.80s in %s must be %s", field, subject, describeType(semanticErr.GoType))
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a whole number, 0 or more"
}

func newSyntaxError(subject string, err error) error {
	switch syntax, ok := errors.AsType[*jsontext.SyntacticError](err); {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return problem.New(problem.BadJSON, "%s is not valid JSON: unexpected end of input", subject)
	case ok && strings.Contains(syntax.Err.Error(), "max depth"):
		return newDepthError()
	case ok:
		return problem.New(problem.BadJSON, "%s is not valid JSON at byte %d: %.200v", subject, syntax.ByteOffset, syntax.Err)
	}
	return problem.New(problem.BadJSON, "%s is not valid JSON: %.200v", subject, err)
}

// parsePosition parses a position that is a number or a string.
func parsePosition(field string, value jsontext.Value) (state.Position, error) {
	text := string(value)
	if value.Kind() == '"' {
		_ = json.Unmarshal(value, &text) // it was checked with the body
	}
	return state.ParsePosition(field, text)
}

func isAbsent(value jsontext.Value) bool { return len(value) == 0 || value.Kind() == 'n' }

func newMissingFieldError(field string) error {
	return problem.New(problem.InvalidValue, "%s is required", field)
}
