// Command projection keeps account balances in SQLite, exact at every moment.
//
//	echo '{"account":"ann","cents":500}' | plait write payments
//	plait pub create ledger --agents payments
//	PLAIT_KEY=... go run . -pub ledger -db ledger.db
//
// The model, its cursor and its view change in one transaction, so a crash
// neither loses a record nor counts one twice. That is why it uses no slot: the
// server's cursor could not be part of that transaction. The cursor is updated
// by compare-and-swap, so replicas that overlap apply each record once.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/plaitlog/plait/sdk/plait"
)

func main() {
	publication := flag.String("pub", "ledger", "the publication")
	path := flag.String("db", "ledger.db", "the SQLite file")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := runProjection(ctx, *publication, *path); ctx.Err() == nil {
		log.Fatal(err)
	}
}

func runProjection(ctx context.Context, publication, path string) error {
	urls := strings.Split(cmp.Or(os.Getenv("PLAIT_URL"), plait.DefaultURL), ",")
	client, err := plait.New(plait.Config{URLs: urls, Token: os.Getenv("PLAIT_KEY")})
	if err != nil {
		return err
	}
	store, err := openLedger(path)
	if err != nil {
		return err
	}
	defer store.Close()

	for {
		if err := followFeed(ctx, client, publication, store); err != nil && !errors.Is(err, errConflict) {
			return err
		}
	}
}

// followFeed applies the records after the saved position. It returns nil
// after it has reset the model for a changed view.
func followFeed(ctx context.Context, client *plait.Client, publication string, store ledger) error {
	saved, err := store.loadPosition()
	if err != nil {
		return err
	}
	source := plait.Source{Publication: publication, From: plait.After(saved.cursor), View: saved.view}
	err = client.SubscribeBatches(ctx, source, func(ctx context.Context, batch plait.Batch) error {
		next := position{batch.Cursor, batch.View}
		err := store.commit(ctx, saved, next, func(tx *sql.Tx) error { return applyRecords(tx, batch.Records) })
		if err == nil {
			saved = next
		}
		return err
	}, &plait.SubscribeOptions{OnTruncated: func(context.Context) error {
		return errors.New("retention has removed payments, so the balances cannot be rebuilt")
	}}).Wait()
	if !errors.Is(err, plait.ErrViewChanged) {
		return err
	}
	// The new view may show older records, or hide some that were counted.
	log.Print("the view has changed: rebuilding")
	return store.commit(ctx, saved, position{}, deleteModel)
}
