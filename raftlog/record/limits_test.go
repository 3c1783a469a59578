package record

import (
	"strings"
	"testing"

	"github.com/plaitlog/plait/raftlog/problem"
)

func TestAgentNameValidation(t *testing.T) {
	for _, name := range []string{"a", "Z", "7", "a.b_c:d-e", strings.Repeat("a", maxAgentBytes)} {
		if err := CheckAgent(name); err != nil {
			t.Errorf("CheckAgent(%q) returned %v", name, err)
		}
	}
	for _, name := range []string{"", ".a", "-a", "a b", "a/b", "a*", "a@", "a[", "é", strings.Repeat("a", maxAgentBytes+1)} {
		if err := CheckAgent(name); !problem.Is(err, problem.InvalidValue) {
			t.Errorf("CheckAgent(%q) returned %v, expected invalid_value", name, err)
		}
	}
}

func TestLabelLengthValidation(t *testing.T) {
	checkLength := func(length int) error { return CheckLabel("key", make([]byte, length)) }
	if empty, longest, tooLong := checkLength(0), checkLength(MaxLabelBytes), checkLength(MaxLabelBytes+1); longest != nil ||
		!problem.Is(empty, problem.InvalidValue) || !problem.Is(tooLong, problem.LimitExceeded) {
		t.Errorf("CheckLabel returned %v, %v and %v, expected invalid_value, nil and limit_exceeded", empty, longest, tooLong)
	}
}
