package plait

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAppendsShareARequestOnlyWhileAnotherIsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const receipt = `{"agent_id":"a","seq":7,"cursor":1800000000000000}`
		start, bodies := time.Now(), make(chan string, 10)
		client := mockServer(func(r *http.Request) (int, io.Reader) {
			body, _ := io.ReadAll(r.Body)
			if bodies <- string(body); r.URL.Query().Get("atomic") == "false" {
				return http.StatusOK, strings.NewReader(`{"records":[` + receipt + `,{"error":{"code":"seq_mismatch","status":409}}]}`)
			}
			time.Sleep(time.Hour)
			return http.StatusCreated, strings.NewReader(receipt)
		}).newClient(t)
		client.requester.transport.timeout = 2 * time.Hour
		startAppend := func(ctx context.Context, payload string) chan error {
			result := make(chan error, 1)
			go func() {
				_, err := client.Append(ctx, Entry{Agent: "a", Payload: payload})
				result <- err
			}()
			synctest.Wait()
			return result
		}
		lone := startAppend(t.Context(), "lone")
		if body := <-bodies; !strings.Contains(body, "lone") || time.Since(start) != 0 {
			t.Fatalf("sent %s after %v", body, time.Since(start))
		}
		ctx, cancel := context.WithCancel(t.Context())
		first, cancelled, second := startAppend(t.Context(), "first"), startAppend(ctx, "cancelled"), startAppend(t.Context(), "second")
		cancel()
		// A slow request delays the others by no more than maxCombineDelay.
		if body := <-bodies; strings.Count(body, `"idempotency_key":"auto:`) != 2 || strings.Contains(body, "cancelled") || time.Since(start) != maxCombineDelay {
			t.Fatalf("sent %s after %v", body, time.Since(start))
		}
		if errs := []error{<-first, <-cancelled, <-second, <-lone}; errs[0] != nil || !errors.Is(errs[1], context.Canceled) || !errors.Is(errs[2], ErrSeqMismatch) || errs[3] != nil {
			t.Fatal(errs)
		}
	})
}
