package load

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func makePayload(writer, group, serial int) []byte {
	return Record{Stamp: newStamp(writer, group, serial), body: []byte(`{"@":"`)}.AppendPayload(nil)
}

func TestCheckerRequiresExactlyOnceInOrderDelivery(t *testing.T) {
	// Two writers sent three records each: 0, 1, 2 and 10, 11, 12.
	for name, c := range map[string]struct {
		received []int
		expected error
	}{
		"writers interleaved":  {[]int{0, 10, 11, 1, 2, 12}, nil},
		"first lost":           {[]int{1, 2, 10, 11, 12}, ErrLost},
		"middle lost":          {[]int{0, 2, 10, 11, 12}, ErrLost},
		"last lost":            {[]int{0, 1, 2, 10, 11}, ErrLost},
		"all lost":             {nil, ErrLost},
		"swapped":              {[]int{0, 2, 1, 10, 11, 12}, ErrLost},
		"duplicate":            {[]int{0, 1, 1, 2, 10, 11, 12}, ErrDuplicate},
		"last duplicate":       {[]int{0, 1, 2, 10, 11, 12, 12}, ErrDuplicate},
		"duplicate masks loss": {[]int{0, 1, 1, 10, 11, 12}, ErrDuplicate},
		"never acknowledged":   {[]int{0, 1, 2, 3, 10, 11, 12}, ErrDuplicate},
		"unknown writer":       {[]int{20}, ErrMisrouted},
	} {
		checker := newChecker(0, []int{0, 0})
		var err error
		for i := 0; i < len(c.received) && err == nil; i++ {
			err = checker.CheckRecord(makePayload(c.received[i]/10, 0, c.received[i]%10))
		}
		if err == nil {
			err = checker.checkComplete([]int{3, 3})
		}
		if !errors.Is(err, c.expected) {
			t.Errorf("%s: got %v, expected %v", name, err, c.expected)
		}
	}
}

func TestCheckerRejectsMisroutedRecords(t *testing.T) {
	for _, text := range [][]byte{makePayload(0, 1, 0), []byte(`{"total":4999,"status":"paid"}`), nil} {
		if err := newChecker(0, []int{0}).CheckRecord(text); !errors.Is(err, ErrMisrouted) {
			t.Errorf("%q: got %v, expected %v", text, err, ErrMisrouted)
		}
	}
}

func TestPayloadIsJSONOfRequestedSizeWithParsableStamp(t *testing.T) {
	stamp := newStamp(maxWriters-1, 1<<groupBits-2, 1<<serialBits-3)
	for _, size := range []int{20, 200, 64_000, 1 << 20} {
		text := Record{Stamp: stamp, body: makeBody(rand.New(rand.NewPCG(1, 2)), size, 0)}.AppendPayload(nil)
		if len(text) != size || !json.Valid(text) || strings.Count(string(text), string(StampDelimiter)) != 1 {
			t.Errorf("expected %d bytes, got %d: %.300s", size, len(text), text)
		}
		if actual := parseStamp(text[len(text)-StampTailBytes:]); actual != stamp {
			t.Errorf("stamp %x was parsed as %x", stamp, actual)
		}
	}
}

// relayServer passes each batch through mutate to its only reader.
type relayServer struct {
	Processes
	batches chan []Record
	mutate  func([]Record) []Record
}

func (*relayServer) Start(context.Context, ServerConfig) error { return nil }
func (*relayServer) Version() string                           { return "relay" }

func (r *relayServer) NewWriter(context.Context, int) (Writer, error) {
	return func(batch []Record) error {
		r.batches <- r.mutate(slices.Clone(batch))
		return nil
	}, nil
}

func (r *relayServer) Subscribe(context.Context, Subscription) (StreamOpener, error) {
	return func(ctx context.Context) (Stream, error) {
		return func(c *Checker) error {
			for {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case batch := <-r.batches:
					for _, record := range batch {
						if err := c.CheckRecord(record.AppendPayload(nil)); err != nil {
							return err
						}
					}
					c.Flush()
				}
			}
		}, nil
	}, nil
}

func TestTrialFailsOnLostDuplicateOrReorderedRecords(t *testing.T) {
	for name, c := range map[string]struct {
		tamper   func([]Record) []Record
		expected error
	}{
		"unmodified": {func(b []Record) []Record { return b }, nil},
		"lost":       {func(b []Record) []Record { return slices.Delete(b, 4, 5) }, ErrLost},
		"duplicate":  {func(b []Record) []Record { return append(b, b[9]) }, ErrDuplicate},
		"reordered":  {func(b []Record) []Record { b[4], b[5] = b[5], b[4]; return b }, ErrLost},
	} {
		newServer := func() Server { return &relayServer{batches: make(chan []Record, 10), mutate: c.tamper} }
		_, err := RunTrial(t.Context(), newServer, TrialConfig{WriterCount: 2, Scale: 1}, func(ctx context.Context, trial *Trial) error {
			if err := trial.StartReaders(ctx, 1); err != nil {
				return err
			}
			_, err := trial.Write(ctx, WriteOptions{BatchSize: 10, RecordCount: 100})
			return err
		})
		if !errors.Is(err, c.expected) {
			t.Errorf("%s: got %v, expected %v", name, err, c.expected)
		}
	}
}
