// Package ops tests the runbook, docs/operations.md, on real processes: membership,
// retention, full disks, backups, TLS, metrics, and the data directories of earlier releases.
package ops
