package rows

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// fileListing is a snapshot of a data directory's files, keyed by path.
type fileListing map[string]fs.FileInfo

// listFiles skips files that the running node removes during the walk.
func listFiles(dir string) fileListing {
	listing := fileListing{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			listing[path] = info
		}
		return nil
	})
	return listing
}

// isMissingAnyOf reports whether a file in previous was removed or replaced.
func (f fileListing) isMissingAnyOf(previous fileListing) bool {
	for path, info := range previous {
		if current, ok := f[path]; !ok || !os.SameFile(current, info) {
			return true
		}
	}
	return false
}

// restartWithColdCache restarts the cluster with none of its files in the page cache.
func restartWithColdCache(ctx context.Context, t *load.Trial) error {
	return asPlait(t).Restart(ctx, func(n *localcluster.Node) error {
		for path := range listFiles(n.Dir) {
			if err := evictFromPageCache(path); err != nil {
				return err
			}
		}
		return nil
	})
}
