//go:build !failpoints

package failpoint

// Enabled reports whether this build has failpoints.
const Enabled = false

// SizeShift scales down the segment size and the cache of raft entries, so that a short run has sealed segments, trims and installs.
const SizeShift = 0

func getSettings() *Settings { return nil }

func exitProcess() {}
