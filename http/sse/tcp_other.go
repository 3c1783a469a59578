//go:build !linux

package sse

// getUnconfirmedBytes is not available here, so written bytes count as delivered.
func getUnconfirmedBytes(uintptr) uint64 { return 0 }

func limitUnsentBytes(uintptr) {}

func unlimitUnsentBytes(uintptr) {}

func writeNonblocking(uintptr, []byte) (int, error) { return 0, nil }

// isReset is false because other systems report a reset in the same way with or without a FIN before it.
func isReset(error) bool { return false }

func isConnected(uintptr) bool { return true }

func takeError(uintptr) error { return nil }
