package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"

	_ "modernc.org/sqlite"

	"github.com/plaitlog/plait/sdk/plait"
)

// A tombstone has no payload, so entries stores what each record added.
const schema = `
PRAGMA busy_timeout = 10000;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS balances (account TEXT PRIMARY KEY, cents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS entries (record_id TEXT PRIMARY KEY, account TEXT NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, cursor INTEGER NOT NULL, view TEXT NOT NULL);
INSERT OR IGNORE INTO progress VALUES (1, 0, '');`

type payment struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

type ledger struct{ *sql.DB }

// position is the progress row. Its cursor is 0 until the first batch is saved.
type position struct {
	cursor uint64
	view   string
}

// errConflict means that another replica has changed the progress row.
var errConflict = errors.New("the saved position differs from the expected one")

func openLedger(path string) (ledger, error) {
	db, err := sql.Open("sqlite", path)
	if err == nil {
		db.SetMaxOpenConns(1) // The pragmas hold for one connection.
		_, err = db.Exec(schema)
	}
	return ledger{db}, err
}

func (l ledger) loadPosition() (saved position, err error) {
	err = l.QueryRow(`SELECT cursor, view FROM progress`).Scan(&saved.cursor, &saved.view)
	return saved, err
}

// commit runs update and saves next in one transaction, if the saved position
// is still expected. Otherwise it changes nothing and returns errConflict.
func (l ledger) commit(ctx context.Context, expected, next position, update func(*sql.Tx) error) error {
	tx, err := l.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	err = tx.QueryRow(`UPDATE progress SET cursor = ?, view = ? WHERE cursor = ? AND view = ? RETURNING id`,
		next.cursor, next.view, expected.cursor, expected.view).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return errConflict
	} else if err != nil {
		return err
	}
	if err := update(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func deleteModel(tx *sql.Tx) error {
	_, err := tx.Exec(`DELETE FROM balances; DELETE FROM entries`)
	return err
}

func applyRecords(tx *sql.Tx, records []plait.Record) error {
	for _, record := range records {
		if err := applyRecord(tx, record); err != nil {
			return err
		}
	}
	return nil
}

func applyRecord(tx *sql.Tx, record plait.Record) (err error) {
	var p payment
	switch {
	case record.IsTombstone():
		err = tx.QueryRow(`DELETE FROM entries WHERE record_id = ? RETURNING account, -cents`, record.Deletes).Scan(&p.Account, &p.Cents)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
	case json.Unmarshal(record.Payload, &p) != nil || p.Account == "":
		// Failing would stop the projection at this record permanently.
		log.Printf("record %s is not a payment", record.RecordID)
		return nil
	default:
		_, err = tx.Exec(`INSERT INTO entries VALUES (?, ?, ?)`, record.RecordID, p.Account, p.Cents)
	}
	if err == nil {
		_, err = tx.Exec(`INSERT INTO balances VALUES (?, ?) ON CONFLICT DO UPDATE SET cents = cents + excluded.cents`, p.Account, p.Cents)
	}
	return err
}
