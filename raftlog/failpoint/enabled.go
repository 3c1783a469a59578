//go:build failpoints

package failpoint

import (
	"encoding/json/v2"
	"os"
	"sync/atomic"
	"time"
)

// Enabled reports whether this build has failpoints.
const Enabled = true

// SizeShift scales down the segment size and the cache of raft entries, so that a short run has sealed segments, trims and installs.
const SizeShift = 10

const reloadInterval = 50 * time.Millisecond

var settings atomic.Pointer[Settings]

func init() {
	settings.Store(&Settings{})
	if path := os.Getenv(SettingsVariable); path != "" {
		loadSettings(path)
		go func() {
			for range time.Tick(reloadInterval) {
				loadSettings(path)
			}
		}()
	}
}

func loadSettings(path string) {
	var loaded Settings
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &loaded) == nil {
		settings.Store(&loaded)
	}
}

func getSettings() *Settings { return settings.Load() }

func exitProcess() { os.Exit(CrashExitCode) }
