package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func formatPayloads(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
	}
	return lines.String()
}

// parseResumeFlags returns the flags that a failed write's message ends with.
func (s shell) parseResumeFlags(message string) string {
	s.Helper()
	s.requireContains(message, "run it again with ")
	_, flags, _ := strings.Cut(message, "run it again with ")
	return flags
}

func TestWriteAcceptsCommonEncodingsAndLayouts(t *testing.T) {
	s := newClusterShell(t, 1)
	const first, second = `{"id":9007199254740993,"price":19.990}`, `{"note":"<café> 🧵 \u00e9"}`
	const lines = first + "\n" + second + "\n"
	utf16 := func(order unicode.Endianness, text string) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		s.requireNoError(err)
		return text
	}
	for name, text := range map[string]string{
		"clean":      lines,
		"windows":    "\ufeff" + first + "\r\n\r\n" + second,
		"utf16le":    utf16(unicode.LittleEndian, lines),
		"utf16be":    utf16(unicode.BigEndian, lines),
		"cat-bom":    "\ufeff" + first + "\r\n\ufeff" + second,
		"cat-utf16":  utf16(unicode.LittleEndian, first) + utf16(unicode.LittleEndian, second),
		"cat-arrays": "[\n" + first + "\n]\n[\n" + second + "\n]\n",
		"array":      "\ufeff[\r\n  " + first + ",\r\n  " + second + "\r\n]\r\n",
		"indented":   "{\n  \"id\": 9007199254740993,\n  \"price\": 19.990\n}\n" + second,
	} {
		s.requireNoError(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
		s.requireEqual(s.run("write", name, name), "wrote 2 records to "+name+", through seq 2\n")
		s.requireEqual(s.readPayloads(name), lines)
	}
	s.requireContains(s.run("tail --agent clean --no-follow"), `"payload":`+first+"}\n")

	const loneSurrogate = `"\ud83d"` + "\n"
	s.runWithInput(loneSurrogate, 0, "write original")
	s.runWithInput(s.readPayloads("original"), 0, "write copy")
	s.requireEqual(s.readPayloads("copy"), loneSurrogate)

	s.runWithInput(first, 0, "write labelled --key-from id --type paid --audience ann,bob")
	s.requireContains(s.run("tail --agent labelled --no-follow"), `"key":"9007199254740993"`, `"type":"paid"`, `"audience":["ann","bob"]`)
	s.requireFailure(3, `line 2: the payload has no string or number at "id"`, "write labelled clean --key-from id")
	s.requireFailure(3, "fewer than --skip", "write clean clean --skip 3")
	s.requireFailure(1, "absent.jsonl", "write clean absent.jsonl")
}

func TestWriteReportsInvalidLineAndResumesWithoutDuplicates(t *testing.T) {
	s := newClusterShell(t, 1)
	for name, invalid := range map[string]string{
		"syntax": `{"n":}`,
		"size":   `"` + strings.Repeat("x", 1<<20) + `"`,
		"depth":  strings.Repeat("[", 200) + strings.Repeat("]", 200),
	} {
		out, message := s.runWithInput("\n"+formatPayloads(1, 22_000)+invalid+"\n"+formatPayloads(22_002, 23_000), 3, "write --json", name)
		s.requireContains(message, "line 22002: ")
		var result struct {
			Written int
			Resume  string
		}
		s.requireNoError(json.Unmarshal([]byte(out), &result))
		s.requireContains(message, fmt.Sprintf("Wrote %d records, through line %d, and nothing after", result.Written, result.Written+1), result.Resume)
		s.requireEqual(s.readPayloads(name), formatPayloads(1, result.Written))

		s.runWithInput("\n"+formatPayloads(1, 23_000), 0, "write "+s.parseResumeFlags(message), name)
		s.requireEqual(s.readPayloads(name), formatPayloads(1, 23_000))
	}
}

func TestWriteSkipsInvalidArrayElement(t *testing.T) {
	s := newClusterShell(t, 1)
	const input = `[1,{"n":oops},3]`
	_, message := s.runWithInput(input, 3, "write orders")
	s.requireEqual(s.parseResumeFlags(message), "--skip 1\n")
	s.runWithInput(input, 0, "write orders --skip 2")
	s.requireEqual(s.readPayloads("orders"), "1\n3\n")
}

func TestWriteResendsBatchWithUnknownOutcome(t *testing.T) {
	s := newClusterShell(t, 1)
	for name, test := range map[string]struct {
		// The proxy forwards batch failedBatch (from 1), and calls respond instead of relaying its response.
		failedBatch int64
		respond     func(http.ResponseWriter)
		exitCode    int
		expected    string
	}{
		"first-dropped":  {1, func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 8, "may have been written"},
		"second-dropped": {2, func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 8, "except perhaps the next"},
		"unparsable":     {1, func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") }, 1, "may have been written"},
	} {
		var batchCount atomic.Int64
		proxied := s.withProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.Method != http.MethodPost {
				forward.ServeHTTP(w, r)
				return
			}
			switch n := batchCount.Add(1); {
			case n < test.failedBatch:
				forward.ServeHTTP(w, r)
			case n == test.failedBatch:
				forward.ServeHTTP(httptest.NewRecorder(), r)
				test.respond(w)
			default:
				http.Error(w, `{"code":"unavailable","retryable":true}`, http.StatusServiceUnavailable)
			}
		})
		_, message := proxied.runWithInput(formatPayloads(1, 12_000), test.exitCode, "write --retry-for 100ms", name)
		s.requireContains(message, test.expected, "--resend")
		if strings.Contains(message, "Nothing was written") || strings.Contains(message, "auto:") {
			t.Errorf("%s: %s", name, message)
		}
		s.runWithInput(formatPayloads(1, 12_000), 0, "write "+s.parseResumeFlags(message), name)
		s.requireEqual(s.readPayloads(name), formatPayloads(1, 12_000))
	}
}

func TestResendContinuesAfterABatchWhoseReceiptsExpired(t *testing.T) {
	s := newClusterShell(t, 1)
	proxied := s.withProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Header.Get("Idempotency-Key") == "old" {
			http.Error(w, `{"code":"cursor_expired"}`, http.StatusGone)
			return
		}
		forward.ServeHTTP(w, r)
	})
	out, _ := proxied.runWithInput(formatPayloads(1, 3), 0, "write orders --resend 2:old")
	s.requireContains(out, "wrote 3 records")
	s.requireEqual(s.readPayloads("orders"), formatPayloads(3, 3))
}

func TestWriteSendsAShortLineWhileThePipeIsOpen(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	tail, write := s.start("tail feed --payload"), s.start("write orders")
	write.writeInput("7\n")
	tail.requireOutput("7\n")
	s.requireNoError(write.in.Close())
	write.requireExit(0)
}

func TestInterruptedWriteReportsExactRecordCount(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	tail, write := s.start("tail feed --payload"), s.start("write orders")
	write.writeInput("100\n200\n3")
	tail.requireOutput("100\n200\n")
	s.requireNoError(write.Process.Signal(os.Interrupt))
	s.requireEqual(write.requireExit(130), "plait: interrupted. Wrote 2 records, through line 2, and nothing after. To resume without duplicates, run it again with --skip 2\n")
	s.requireEqual(s.readPayloads("orders"), "100\n200\n")
}

func TestWriteAndTailSurviveLeaderFailure(t *testing.T) {
	s := newClusterShell(t, 3)
	leader, err := s.cluster.WaitForLeader(t.Context())
	s.requireNoError(err)
	s = s.withEnv("PLAIT_URL=" + leader.URL + "," + strings.Join(s.cluster.URLs(), ","))
	s.run("pub create feed")
	tail, write := s.start("tail feed --slot main --payload"), s.start("write orders")
	write.writeInput(formatPayloads(1, 5000))
	tail.requireOutput(formatPayloads(1, 100))
	write.writeInput(formatPayloads(5001, 10_000))
	s.requireNoError(leader.Kill())
	write.writeInput(formatPayloads(10_001, 15_000))
	s.requireNoError(write.in.Close())
	write.requireExit(0)
	tail.requireOutput(formatPayloads(101, 15_000))
	s.requireNoError(tail.Process.Signal(os.Interrupt))
	tail.requireExit(0)
	s.requireEqual(s.getField("lag_records", "slot show feed main"), "0")
	s.requireEqual(s.readPayloads("orders"), formatPayloads(1, 15_000))

	s.requireContains(s.run("cluster status"), "leader", leader.Name, "Stored: ")
	s.run("cluster remove", leader.Name)
	s.requireFailure(5, "nobody", "cluster remove nobody")
}
