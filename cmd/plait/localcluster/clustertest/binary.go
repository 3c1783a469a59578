package clustertest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/plaitlog/plait"

// GetBinary returns the path of the plait executable: PLAIT_TEST_BINARY if that is set,
// or else a build of this tree in bin/, with the race detector if the test has it.
func GetBinary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PLAIT_TEST_BINARY"); path != "" {
		return path
	}
	return requireBuild(t, buildDefaultOnce)
}

// GetFailpointBinary is GetBinary for a build with the tag "failpoints". It ignores PLAIT_TEST_BINARY.
func GetFailpointBinary(t testing.TB) string {
	t.Helper()
	return requireBuild(t, buildFailpointsOnce)
}

var (
	buildDefaultOnce    = sync.OnceValues(func() (string, error) { return buildServer("plait-test", "") })
	buildFailpointsOnce = sync.OnceValues(func() (string, error) { return buildServer("plait-test-failpoints", "failpoints") })
)

func requireBuild(t testing.TB, build func() (string, error)) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// buildServer builds the server as bin/name, and returns its path.
func buildServer(name, tags string) (string, error) {
	root, err := runGo("list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return "", err
	}
	registerSourceDependencies(root)
	race := IsRaceEnabled()
	if race {
		name += "-race"
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	// Test processes share the result, so each builds to a temporary path and
	// renames it. Starting from a hard link to the previous build lets go skip
	// linking when nothing has changed.
	path := filepath.Join(root, "bin", name)
	temporaryPath := fmt.Sprintf("%s.%d", path, os.Getpid())
	_ = os.Link(path, temporaryPath)
	defer func() { _ = os.Remove(temporaryPath) }()
	if _, err := runGo("build", "-C", root, "-buildvcs=false", fmt.Sprint("-race=", race), "-tags="+tags, "-o", temporaryPath, "./cmd/plait"); err != nil {
		return "", err
	}
	return path, os.Rename(temporaryPath, path)
}

// registerSourceDependencies reads the server's source directories. "go test" records the reads, and so does
// not reuse a cached result once the server has changed.
func registerSourceDependencies(root string) {
	for _, dir := range []string{"cmd", "http", "actors", "cluster", "raftlog"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "node_modules" {
				return fs.SkipDir
			}
			return err
		})
	}
}

// IsRaceEnabled reports whether the test, and so its server, has the race detector.
func IsRaceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func runGo(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(context.Background(), "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}
