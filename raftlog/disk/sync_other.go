//go:build !linux

package disk

import "os"

// SyncData makes a file's contents and length durable.
func SyncData(f *os.File) error { return f.Sync() }
