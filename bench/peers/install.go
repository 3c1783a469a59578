package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// release is a server that "go install" can build.
type release struct{ program, module, version string }

func (r release) String() string { return r.program + " " + r.version }

// install builds the server once, into the user's cache directory.
func (r release) install(ctx context.Context, progress io.Writer) (string, error) {
	dir, err := getCacheDir(r.program + "-" + r.version)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, r.program)
	if found, err := exec.LookPath(binary); err == nil {
		return found, nil
	}
	return binary, runInstaller(ctx, progress, []string{"GOBIN=" + dir}, "go", "install", r.module+"@"+r.version)
}

// findRedis returns the redis-server on PATH, or else installs the conda-forge package.
func findRedis(ctx context.Context, progress io.Writer) (string, error) {
	const version = "8.8.0"
	dir, err := getCacheDir("redis-" + version)
	if err != nil {
		return "", err
	}
	installed := filepath.Join(dir, "bin", "redis-server")
	for _, name := range []string{"redis-server", installed} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("install redis-server (apt install redis-server, brew install redis) or micromamba, or exclude it with -systems")
	}
	return installed, runInstaller(ctx, progress, nil, "micromamba", "create", "-q", "-y", "-p", dir, "-c", "conda-forge", "redis-server="+version)
}

func getCacheDir(name string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "plait-bench", name), err
}

func runInstaller(ctx context.Context, progress io.Writer, env []string, args ...string) error {
	_, _ = fmt.Fprintln(progress, strings.Join(args, " "))
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), progress, progress
	return cmd.Run()
}
