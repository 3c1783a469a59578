// Package failpoint lets the fault harness crash a node at a named point, skew its clock, stall its
// writes and disable a safeguard. Without the build tag "failpoints" every function is an empty one.
package failpoint

import "time"

// SettingsVariable is the environment variable that names the file with a node's Settings, as JSON.
const SettingsVariable = "PLAIT_FAILPOINTS"

// CrashExitCode is that of a node that has reached its crash point.
const CrashExitCode = 86

// Safeguard names a mechanism that the harness disables to show that it detects the result.
type Safeguard string

// The safeguards.
const (
	LogSync        Safeguard = "sync"
	LeaderSyncWait Safeguard = "overlap"
	Deduplication  Safeguard = "deduplication"
	Fencing        Safeguard = "fencing"
	ExpiryCheck    Safeguard = "expiry"
)

// Settings say which failpoints are active. They can change while the node runs.
type Settings struct {
	// ClockSkewNs is added to the time of day.
	ClockSkewNs int64
	// CrashPoint names the point at which the process exits.
	CrashPoint string
	// IsLogStalled blocks writes to the raft log, and to no other file.
	IsLogStalled bool
	// AreSegmentsStalled blocks writes to the segments, and to no other file.
	AreSegmentsStalled bool
	// SyncDelayNs is added to every sync, and ImportDelayNs to that of a segment from the leader.
	SyncDelayNs, ImportDelayNs int64
	// ForcedTrimCursor makes a leader trim through that cursor, as it does when the log exceeds its size limit.
	ForcedTrimCursor uint64
	Disabled         Safeguard
}

// GetClockSkew returns what to add to the time of day.
func GetClockSkew() time.Duration {
	if !Enabled {
		return 0
	}
	return time.Duration(getSettings().ClockSkewNs)
}

// GetForcedTrimCursor returns Settings.ForcedTrimCursor.
func GetForcedTrimCursor() uint64 {
	if !Enabled {
		return 0
	}
	return getSettings().ForcedTrimCursor
}

// WaitWhileLogStalled blocks a write to the raft log.
func WaitWhileLogStalled() {
	for Enabled && getSettings().IsLogStalled {
		time.Sleep(time.Millisecond)
	}
}

// WaitWhileSegmentsStalled blocks a write to a segment.
func WaitWhileSegmentsStalled() {
	for Enabled && getSettings().AreSegmentsStalled {
		time.Sleep(time.Millisecond)
	}
}

// DelaySync simulates a slow disk.
func DelaySync() {
	if Enabled {
		time.Sleep(time.Duration(getSettings().SyncDelayNs))
	}
}

// DelayImport simulates the sync of a large file on a slow disk.
func DelayImport() {
	if Enabled {
		time.Sleep(time.Duration(getSettings().ImportDelayNs))
	}
}

// IsDisabled reports whether to skip a safeguard.
func IsDisabled(s Safeguard) bool { return Enabled && getSettings().Disabled == s }

// Crash ends the process, with no cleanup, if point is the configured crash point.
func Crash(point string) {
	if Enabled && getSettings().CrashPoint == point {
		exitProcess()
	}
}
