package plait

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// BenchmarkSubscribe is the client's own cost for a record, without a network.
func BenchmarkSubscribe(b *testing.B) {
	const records = 20_000
	var stream strings.Builder
	stream.WriteString(formatReadyEvent(0))
	for n := 1; n <= records; n += 100 {
		stream.WriteString(formatRecordsEvent(n, n+99, fmt.Sprintf(`"%0198d"`, n)))
	}
	stream.WriteString(deletedEvent)
	client := mockServer(func(*http.Request) (int, io.Reader) { return http.StatusOK, strings.NewReader(stream.String()) }).newClient(b)
	for b.Loop() {
		s := client.Subscribe(b.Context(), strandSource, func(context.Context, Record) error { return nil }, nil)
		if err := s.Wait(); s.Cursor() != firstCursor+records {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/records, "ns/record")
}
