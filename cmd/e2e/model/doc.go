// Package model tests a real server against a model of the log, with a seeded sequence of writes, trims, reconnects,
// ACKs, seeks, recreated slots and view changes.
//
// The property: a reader gets every record of its view, in order, or an error; and each error has the cause that it names.
//
//	go test ./cmd/e2e/model -seed 7 -steps 20000
//
// A seed fixes the random choices, but not the moments at which retention trims the log.
package model
