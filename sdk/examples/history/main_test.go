package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	m.Run()
}

func TestEachRunResumesFromThePositionScanned(t *testing.T) {
	cluster := clustertest.Start(t, 1)
	client, err := plait.New(plait.Config{URLs: cluster.URLs(), Token: cluster.RootKey})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.CreatePublication(t.Context(), plait.PublicationSpec{Name: "feed"}); err != nil {
		t.Fatal(err)
	}
	var next string
	for round := range 3 {
		// Each round has more than a page of matches, and ends in a hidden record.
		var entries []plait.Entry
		var expected strings.Builder
		for n := range 1200 {
			entries = append(entries, plait.Entry{Agent: "orders", Type: "paid", Payload: n}, plait.Entry{Agent: "carts", Payload: n})
			fmt.Fprintf(&expected, "orders %d %d\n", round*1201+n+1, n)
		}
		receipts, err := client.AppendBatch(t.Context(), entries)
		if err != nil {
			t.Fatal(err)
		}
		tombstone, err := client.Delete(t.Context(), "orders", receipts[0].RecordID)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&expected, "orders %d deletes %s\n", tombstone.Seq, receipts[0].RecordID)
		hidden, err := client.Append(t.Context(), plait.Entry{Agent: "carts", Payload: 0})
		if err != nil {
			t.Fatal(err)
		}

		run := exec.Command(os.Args[0], strings.Fields("-pub feed -type paid "+next)...)
		run.Env = append(os.Environ(), "RUN_EXAMPLE=1", "PLAIT_URL="+cluster.URLs()[0], "PLAIT_KEY="+cluster.RootKey)
		out, err := run.CombinedOutput()
		var records string
		if records, next, _ = strings.Cut(string(out), "next: "); err != nil || records != expected.String() {
			t.Fatalf("round %d: %v:\n%.500s", round, err, out)
		}
		var after uint64
		if _, err := fmt.Sscanf(next, "-after %d", &after); err != nil || after < hidden.Cursor {
			t.Fatalf("round %d: %q is before the hidden record", round, next)
		}
	}
}
