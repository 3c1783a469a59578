package main

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// change is what one record does to the balances.
type change struct {
	payment
	agent  string
	cursor uint64
}

type fixture struct {
	*testing.T
	random  *rand.Rand
	client  *plait.Client
	store   ledger
	changes []change
}

// writePayments writes payments to two agents, and deletes one of them.
func (f *fixture) writePayments() {
	entries := make([]plait.Entry, 200)
	for i := range entries {
		entries[i].Agent = []string{"cards", "cash"}[i%2]
		entries[i].Payload = payment{fmt.Sprint("account", f.random.IntN(20)), 1 + f.random.Int64N(1e6)}
	}
	receipts := must(f.client.AppendBatch(f.Context(), entries))
	for i, receipt := range receipts {
		f.changes = append(f.changes, change{entries[i].Payload.(payment), receipt.AgentID, receipt.Cursor})
	}
	i := f.random.IntN(len(entries))
	undo, tombstone := entries[i].Payload.(payment), must(f.client.Delete(f.Context(), entries[i].Agent, receipts[i].RecordID))
	undo.Cents = -undo.Cents
	f.changes = append(f.changes, change{undo, tombstone.AgentID, tombstone.Cursor})
}

// requireBalances checks that the balances are exactly those at the saved cursor.
func (f *fixture) requireBalances(agentsByView map[string][]string) {
	f.Helper()
	saved := must(f.store.loadPosition())
	cursor, view := saved.cursor, saved.view
	expected, actual := map[string]int64{}, map[string]int64{}
	for _, c := range f.changes {
		if c.cursor <= cursor && slices.Contains(agentsByView[view], c.agent) {
			expected[c.Account] += c.Cents
		}
	}
	for rows := must(f.store.Query(`SELECT account, cents FROM balances`)); rows.Next(); {
		var p payment
		if err := rows.Scan(&p.Account, &p.Cents); err != nil {
			f.Fatal(err)
		}
		actual[p.Account] = p.Cents
	}
	if !maps.Equal(actual, expected) {
		f.Fatalf("at cursor %d the balances are\n%v, expected\n%v", cursor, actual, expected)
	}
}

func (f *fixture) waitForPosition(isReached func(cursor uint64, view string) bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if saved, err := f.store.loadPosition(); err == nil && isReached(saved.cursor, saved.view) {
			return
		}
	}
	f.Fatal("timed out waiting for the saved position")
}

// newFixture starts a node with the publication "ledger". start runs one replica of the example.
func newFixture(t *testing.T) (f *fixture, start func() (kill func())) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	cluster, path := clustertest.Start(t, 1), filepath.Join(t.TempDir(), "ledger.db")
	f = &fixture{
		T: t, random: rand.New(rand.NewPCG(seed, 0)), store: must(openLedger(path)),
		client: must(plait.New(plait.Config{URLs: cluster.URLs(), Token: cluster.RootKey})),
	}
	t.Cleanup(func() { _ = f.store.Close() })
	start = func() (kill func()) {
		run := exec.CommandContext(t.Context(), os.Args[0], "-db", path)
		run.Env = append(os.Environ(), "RUN_EXAMPLE=1", "PLAIT_URL="+cluster.URLs()[0], "PLAIT_KEY="+cluster.RootKey)
		run.Stderr = os.Stderr
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		return func() {
			_ = run.Process.Kill()
			if err := run.Wait(); run.ProcessState.Exited() {
				t.Fatalf("the projection exited before the kill: %v", err)
			}
		}
	}
	must(f.client.CreatePublication(t.Context(), plait.PublicationSpec{Name: "ledger"}))
	return f, start
}

func TestOverlappingReplicasApplyEachRecordOnce(t *testing.T) {
	f, start := newFixture(t)
	view := must(f.client.Page(t.Context(), plait.Source{Publication: "ledger"}, plait.PageOptions{})).View
	killFirst, killSecond := start(), start()
	for range 20 {
		f.writePayments()
		f.waitForPosition(func(cursor uint64, _ string) bool { return cursor >= f.changes[len(f.changes)-1].cursor })
	}
	killFirst()
	killSecond()
	f.requireBalances(map[string][]string{view: {"cards", "cash"}})
}

func TestStaleCommitChangesNothing(t *testing.T) {
	store := must(openLedger(filepath.Join(t.TempDir(), "ledger.db")))
	defer store.Close()
	updateCount := 0
	update := func(*sql.Tx) error { updateCount++; return nil }
	first := store.commit(t.Context(), position{}, position{20, "v"}, update)
	second := store.commit(t.Context(), position{}, position{10, "v"}, update)
	if saved := must(store.loadPosition()); first != nil || !errors.Is(second, errConflict) || updateCount != 1 || saved.cursor != 20 {
		t.Fatalf("errors %v and %v, %d updates, position %v", first, second, updateCount, saved)
	}
}

func TestExactAfterKillsAndViewChanges(t *testing.T) {
	f, start := newFixture(t)
	agentsByView := map[string][]string{}

	for _, agents := range [][]string{{"cards"}, {"cards", "cash"}, {"cash"}} {
		must(f.client.UpdatePublication(t.Context(), "ledger", plait.PublicationChange{Agents: &agents}))
		view := must(f.client.Page(t.Context(), plait.Source{Publication: "ledger"}, plait.PageOptions{Limit: 1})).View
		agentsByView[view] = agents
		for range 8 {
			f.writePayments()
			before := must(f.store.loadPosition()).cursor
			kill := start()
			// Kill it after its first commit, while more records arrive.
			f.waitForPosition(func(cursor uint64, _ string) bool { return cursor != before })
			f.writePayments()
			time.Sleep(time.Duration(f.random.Int64N(int64(5 * time.Millisecond))))
			kill()
			f.requireBalances(agentsByView)
		}
		kill := start()
		last := must(f.client.Append(t.Context(), plait.Entry{Agent: agents[0], Payload: "not a payment"}))
		f.waitForPosition(func(cursor uint64, saved string) bool { return saved == view && cursor >= last.Cursor })
		kill()
		f.requireBalances(agentsByView)
	}
}
