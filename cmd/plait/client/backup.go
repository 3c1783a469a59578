package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/plaitlog/plait/sdk/plait"
)

type backupCommand struct {
	Options

	File string `arg:"" help:"The output file, or - for standard output."`
}

func (*backupCommand) Help() string {
	return `The file appears, or is replaced, only once the whole backup is on disk. This needs an admin key.

    plait backup monday.plait
    plait restore monday.plait --data ./restored`
}

func (c *backupCommand) Run(ctx context.Context, client *plait.Client) error {
	if c.File == "-" {
		if isTerminal(os.Stdout) {
			return errors.New("a backup is binary: specify a file, or redirect standard output")
		}
		_, err := downloadBackup(ctx, client, os.Stdout)
		return err
	}
	// Renaming over a device or a pipe would replace it, not write to it.
	if info, err := os.Stat(c.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; specify a file name, or - for standard output", c.File)
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	size, err := saveBackup(ctx, client, resolveSymlinks(c.File))
	if err != nil {
		return fmt.Errorf("%w; %s is unchanged", err, c.File)
	}
	if c.JSON {
		return printJSON(map[string]any{"file": c.File, "bytes": size})
	}
	_, err = fmt.Printf("saved %s to %s\n", formatBytes(size), escapeControls(c.File))
	return err
}

// resolveSymlinks returns the file that a write to path would create or replace.
// Unlike filepath.EvalSymlinks, it accepts a target that does not exist yet.
// path must not be a symlink loop.
func resolveSymlinks(path string) string {
	for {
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		// filepath.Join would resolve ".." lexically, which is wrong after a symlink.
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
}

func saveBackup(ctx context.Context, client *plait.Client, path string) (int64, error) {
	dir, name := filepath.Split(path)
	dir = cmp.Or(dir, ".")
	partial, err := os.CreateTemp(dir, name+".partial-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(partial.Name())
	size, err := downloadBackup(ctx, client, partial)
	if err == nil {
		err = partial.Sync()
	}
	if err = errors.Join(err, partial.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return 0, err
	}
	// This makes the new name durable, on the systems that can sync a directory.
	if directory, err := os.Open(dir); err == nil {
		_ = directory.Sync()
		_ = directory.Close()
	}
	return size, nil
}

func downloadBackup(ctx context.Context, client *plait.Client, destination io.Writer) (int64, error) {
	stream, size, err := client.Backup(ctx)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	progress := NewProgress("saving", size, true)
	defer func() { _ = progress.Clear() }()
	n, err := io.CopyBuffer(io.MultiWriter(destination, progress), stream, make([]byte, 1<<20))
	if err != nil {
		return n, fmt.Errorf("backup download truncated after %s: %w", formatBytes(n), err)
	}
	return n, nil
}
