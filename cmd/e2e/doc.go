// Package e2e tests real plait processes from outside, through HTTP, signals
// and files. Each test is named after the guarantee that it checks.
//
// Tests that inject no fault share one three-node cluster and run in parallel.
// Those that load the machine run one at a time; -short divides their sizes by
// 20, which suits the race detector.
package e2e
