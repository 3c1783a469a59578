//go:build !linux

package client

// waitUntilDrained returns at once: only Linux reports the unread bytes of a
// pipe to its writer.
func waitUntilDrained(<-chan struct{}) error { return nil }
