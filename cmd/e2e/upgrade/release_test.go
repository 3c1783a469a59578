package upgrade

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

const (
	firstReleaseCommit = "858bf42"
	repositoryRoot     = "../../.."
)

// release is the directory that caches a built release. It holds sources only in an archive and under node_modules,
// where the linters do not look.
type release string

func (r release) getBinaryPath() string  { return filepath.Join(string(r), "plait") }
func (r release) getArchivePath() string { return filepath.Join(string(r), "source.tar") }
func (r release) getModulesPath() string { return filepath.Join(string(r), "node_modules") }

// buildFirstRelease returns the cached build of the first release, which it creates if absent.
func buildFirstRelease(t *testing.T) release {
	t.Helper()
	cacheDirectory, err := filepath.Abs(filepath.Join(repositoryRoot, "bin", "release-"+firstReleaseCommit))
	probe.RequireNoError(t, err)
	if _, err := os.Stat(cacheDirectory); err == nil {
		return release(cacheDirectory)
	}
	if output, err := exec.CommandContext(t.Context(), "git", "cat-file", "-e", firstReleaseCommit+"^{commit}").CombinedOutput(); err != nil {
		t.Fatalf("commit %s, the first release, is not in the git history: run the test in a full clone, or run \"git fetch --unshallow\": %v: %s",
			firstReleaseCommit, err, output)
	}

	// The rename at the end keeps an interrupted build from being reused.
	probe.RequireNoError(t, os.MkdirAll(filepath.Dir(cacheDirectory), 0o755))
	stagingDirectory, err := os.MkdirTemp(filepath.Dir(cacheDirectory), "staging-")
	probe.RequireNoError(t, err)
	defer func() { _ = os.RemoveAll(stagingDirectory) }()
	staged := release(stagingDirectory)
	runCommand(t, command{directory: repositoryRoot}, "git", "archive", "--output", staged.getArchivePath(), firstReleaseCommit)
	sourceDirectory := staged.extractSource(t)
	buildGoProgram(t, sourceDirectory, "./cmd/plait", staged.getBinaryPath())

	runCommand(t, command{directory: sourceDirectory}, "npm", "ci", "--workspace", "sdk/ts", "--ignore-scripts", "--no-audit", "--no-fund")
	runCommand(t, command{directory: sourceDirectory}, "npm", "run", "build", "--workspace", "sdk/ts")
	for name, path := range map[string]string{"@plaitlog/plait": "sdk/ts", "eventsource-parser": "node_modules/eventsource-parser"} {
		probe.RequireNoError(t, os.CopyFS(filepath.Join(staged.getModulesPath(), name), os.DirFS(filepath.Join(sourceDirectory, path))))
	}

	// A concurrent run may have filled the cache first.
	if err := os.Rename(stagingDirectory, cacheDirectory); !os.IsExist(err) {
		probe.RequireNoError(t, err)
	}
	return release(cacheDirectory)
}

// extractSource returns a temporary directory with the release's source tree.
func (r release) extractSource(t *testing.T) string {
	t.Helper()
	directory := t.TempDir()
	runCommand(t, command{directory: directory}, "tar", "-xf", r.getArchivePath())
	return directory
}

// buildGoProgram uses the flags of "make build", so that both share the Go build cache.
func buildGoProgram(t *testing.T, moduleDirectory, packagePath, outputPath string) {
	t.Helper()
	runCommand(t, command{directory: moduleDirectory, environment: []string{"CGO_ENABLED=0"}},
		"go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-X main.version="+firstReleaseCommit, "-o", outputPath, packagePath)
}

// command has the optional settings of runCommand.
type command struct {
	directory   string
	environment []string
	stdin       string
}

// runCommand returns the standard output of a program, and ends the test if it fails.
func runCommand(t *testing.T, settings command, arguments ...string) string {
	t.Helper()
	var stderr strings.Builder
	process := exec.CommandContext(t.Context(), arguments[0], arguments[1:]...)
	process.Dir, process.Env = settings.directory, append(os.Environ(), settings.environment...)
	process.Stdin, process.Stderr = strings.NewReader(settings.stdin), &stderr
	stdout, err := process.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(arguments, " "), err, cmp.Or(stderr.String(), string(stdout)))
	}
	return string(stdout)
}
