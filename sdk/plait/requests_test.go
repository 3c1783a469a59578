package plait

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSDKImportsOnlyTheStandardLibrary(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}").Output()
	expected := []string{"github.com/plaitlog/plait/sdk/eventstream", "github.com/plaitlog/plait/sdk/jsonscan", "github.com/plaitlog/plait/sdk/plait"}
	if packages := slices.Sorted(strings.FieldsSeq(string(out))); err != nil || !slices.Equal(packages, expected) {
		t.Fatal(packages, err)
	}
}

func TestFailedWriteReportsItsOutcome(t *testing.T) {
	const unavailable = `{"code":"unavailable","retryable":true}`
	type mockResponse struct {
		status int
		body   string
	}
	for name, test := range map[string]struct {
		// The last response repeats.
		responses []mockResponse
		expected  Code
		retried   bool
	}{
		"connection refused":      {[]mockResponse{{}}, ErrUnavailable, true},
		"no quorum":               {[]mockResponse{{503, unavailable}}, ErrUnavailable, true},
		"one 502 from a proxy":    {[]mockResponse{{502, "<html>"}, {503, unavailable}}, ErrOutcomeUnknown, true},
		"revoked after a 502":     {[]mockResponse{{502, ""}, {401, `{"code":"unauthorized"}`}}, ErrOutcomeUnknown, false},
		"a gateway's JSON error":  {[]mockResponse{{503, `{"code":"unavailable"}`}}, ErrOutcomeUnknown, true},
		"a proxy's 507":           {[]mockResponse{{507, "<html>"}}, ErrOutcomeUnknown, false},
		"an untraced transport":   {[]mockResponse{{connectionReset, ""}, {}}, ErrOutcomeUnknown, true},
		"trimmed after a timeout": {[]mockResponse{{504, ""}, {410, `{"code":"cursor_expired"}`}}, ErrOutcomeUnknown, false},
		"the disk is full":        {[]mockResponse{{507, `{"code":"disk_full","retryable":true}`}}, ErrDiskFull, false},
		"a redirect":              {[]mockResponse{{301, ""}}, ErrBadResponse, false},
		"another server's 200":    {[]mockResponse{{200, "<html>"}}, ErrBadResponse, false},
		"another service's JSON":  {[]mockResponse{{200, "{}"}}, ErrBadResponse, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var bodies []string
			client := mockServer(func(r *http.Request) (int, io.Reader) {
				a := test.responses[min(len(bodies), len(test.responses)-1)]
				body, _ := io.ReadAll(r.Body)
				bodies = append(bodies, string(body))
				return a.status, strings.NewReader(a.body)
			}).newClient(t)
			start := time.Now()
			_, err := client.Append(t.Context(), Entry{Agent: "a", Payload: 1})
			elapsed := time.Since(start)
			if !errors.Is(err, test.expected) || test.expected == ErrOutcomeUnknown && errors.Is(err, ErrUnavailable) {
				t.Errorf("%s: got %v, expected %s", name, err, test.expected)
			}
			maybeWritten := test.expected == ErrOutcomeUnknown || test.responses[0].status == http.StatusOK
			if key := asError(err).IdempotencyKey; maybeWritten != (key != "") || !strings.Contains(bodies[0], key) {
				t.Errorf("%s: the error has idempotency key %q", name, key)
			}
			if elapsed > 30*time.Second || test.retried != (elapsed > 27*time.Second) {
				t.Errorf("%s: retries ended after %s", name, elapsed)
			}
			if len(slices.Compact(bodies)) != 1 || !strings.Contains(bodies[0], `"idempotency_key":"auto:`) {
				t.Errorf("%s: the attempts differ, or have no key: %q", name, bodies)
			}
		})
	}
}

func TestBatchReplayedByTheTransportHasUnknownOutcome(t *testing.T) {
	var postCount atomic.Int64
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			return
		}
		if _, _ = io.Copy(io.Discard, r.Body); postCount.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, `{"code":"unavailable","retryable":true}`, http.StatusServiceUnavailable)
	}))
	defer node.Close()
	client, err := New(Config{URLs: []string{node.URL}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	// net/http replays a request only after a reused connection fails.
	if err := client.Health(t.Context()); err != nil {
		t.Fatal(err)
	}
	_, err = client.WithRetryFor(0).AppendBatch(t.Context(), []Entry{{Agent: "a", Payload: 1}})
	if !errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrUnavailable) || !strings.HasPrefix(asError(err).IdempotencyKey, "auto:") {
		t.Fatalf("after %d requests: %v", postCount.Load(), err)
	}
}

func TestLaterFailureDoesNotHideAnAppliedWrite(t *testing.T) {
	for name, statuses := range map[string][]int{
		"the lookup after name_taken fails": {502, 409, 503},
		"the token refresh fails":           {502, 401},
	} {
		synctest.Test(t, func(t *testing.T) {
			bodies := map[int]string{401: `{"code":"unauthorized"}`, 409: `{"code":"name_taken","id":"pub_1"}`, 503: `{"code":"unavailable","retryable":true}`}
			requestCount := 0
			client, _ := New(Config{
				Token:        "expired",
				RefreshToken: func(context.Context) (string, error) { return "", &Error{Code: ErrUnavailable} },
				Transport: mockServer(func(*http.Request) (int, io.Reader) {
					status := statuses[min(requestCount, len(statuses)-1)]
					requestCount++
					return status, strings.NewReader(bodies[status])
				}),
			})
			_, err := client.CreatePublication(t.Context(), PublicationSpec{Name: "feed"})
			if !errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrUnavailable) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestProducerWritesNothingAfterAFailedBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written []int
		client := mockServer(func(r *http.Request) (int, io.Reader) {
			var batch struct{ Records []struct{ Payload int } }
			_ = json.NewDecoder(r.Body).Decode(&batch)
			time.Sleep(time.Millisecond)
			if len(batch.Records) > 10 || len(written) >= 25 {
				return http.StatusForbidden, strings.NewReader(`{"code":"forbidden"}`)
			}
			for _, record := range batch.Records {
				written = append(written, record.Payload)
			}
			return http.StatusCreated, strings.NewReader(`{"records":[{"cursor":1}]}`)
		}).newClient(t)
		producer := client.NewProducer(t.Context(), ProducerOptions{MaxBatchRecords: 10})
		sent := 0
		for sent < 1000 && producer.Send(t.Context(), Entry{Agent: "a", Payload: sent}) == nil {
			sent++
		}
		failed, _ := errors.AsType[*ProducerError](producer.Flush(t.Context()))
		if n := len(written); failed == nil || !errors.Is(failed, ErrForbidden) || failed.Written != int64(n) || n < 25 || written[n-1] != n-1 || sent > n+20 {
			t.Fatalf("sent %d, wrote %v, and failed with %v", sent, written, failed)
		}
	})
}

func TestInvalidArgumentsSendNothing(t *testing.T) {
	ctx := t.Context()
	client := mockServer(func(r *http.Request) (int, io.Reader) {
		t.Errorf("unexpected request %s", r.URL)
		return http.StatusNotFound, strings.NewReader(notFoundBody)
	}).newClient(t)
	getError := func(_ any, err error) error { return err }
	ignoreRecord := func(context.Context, Record) error { return nil }
	for name, err := range map[string]error{
		"a URL without a scheme": getError(New(Config{URLs: []string{"localhost:7475"}})),
		"a slot named ..":        client.DeleteSlot(ctx, "feed", ".."),
		"no agent":               getError(client.Append(ctx, Entry{Payload: 1})),
		"a payload with no JSON": getError(client.Append(ctx, Entry{Agent: "a", Payload: ignoreRecord})),
		"two sources":            client.Subscribe(ctx, Source{Agent: "a", Publication: "feed"}, ignoreRecord, nil).Wait(),
		"PublicOnly, no slot":    client.Subscribe(ctx, Source{Publication: "feed", PublicOnly: true}, ignoreRecord, nil).Wait(),
		"a negative queue":       client.Subscribe(ctx, strandSource, ignoreRecord, &SubscribeOptions{QueueSize: -1}).Wait(),
		"too large a batch":      client.NewProducer(ctx, ProducerOptions{MaxBatchRecords: 10_001}).Send(ctx, Entry{Agent: "a"}),
	} {
		if !errors.Is(err, ErrInvalidValue) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestListsFollowNext(t *testing.T) {
	pages := map[string]string{"": `{"agents":[{"agent_id":"a"}],"next":"a"}`, "a": `{"agents":[{"agent_id":"b"}]}`}
	client := mockServer(func(r *http.Request) (int, io.Reader) {
		return http.StatusOK, strings.NewReader(pages[r.URL.Query().Get("after")])
	}).newClient(t)
	var names []string
	for agent, err := range client.Agents(t.Context()) {
		if names = append(names, agent.AgentID); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(names, []string{"a", "b"}) {
		t.Fatal(names)
	}
}
