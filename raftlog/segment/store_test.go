package segment

import (
	"io"
	"testing"

	"github.com/plaitlog/plait/raftlog/record"
)

// A segment that is being created must not appear corrupt to a scrub or a backup.
func TestListedSegmentsAreAlwaysValid(t *testing.T) {
	s, err := Open(t.TempDir(), func(error) {})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	done := make(chan error, 1)
	go func() {
		draft := record.AppendDraft(nil, &record.Fields{Agent: []byte("a"), Payload: []byte("1")})
		for n := uint64(1); n <= 500; n++ {
			s.Append(record.Append(nil, draft, n, n, 0))
			s.Roll()
		}
		done <- s.Sync()
	}()
	for len(done) == 0 {
		if manifest := s.List(); len(manifest) > 0 {
			if err := s.Export(io.Discard, manifest[len(manifest)-1]); err != nil {
				t.Error(err)
				break
			}
		}
	}
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
