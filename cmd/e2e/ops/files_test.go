package ops

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return data
}

func writeFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	requireNoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func flipBit(data []byte, offset int) []byte {
	data = bytes.Clone(data)
	data[offset] ^= 0x10
	return data
}

// findFiles returns the files in dir that match pattern, and fails if there is none.
func findFiles(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) == 0 {
		t.Fatalf("%s has no %s", dir, pattern)
	}
	return paths
}

// getSegmentBytes returns the size of a node's segments directory. Files may be deleted concurrently.
func getSegmentBytes(n *localcluster.Node) (total int64) {
	_ = filepath.WalkDir(filepath.Join(n.Dir, "segments"), func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
