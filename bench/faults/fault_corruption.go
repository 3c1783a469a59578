//go:build linux

package main

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// fileKind is one kind of file in a data directory.
type fileKind struct{ name, pattern string }

var (
	segmentFile  = fileKind{"segment", "segments/*.seg"}
	raftFile     = fileKind{"raft-log", "raft/*.wal"}
	snapshotFile = fileKind{"snapshot", "snapshots/*[0-9]/state.bin"}
	indexFile    = fileKind{"index", "segments/*.idx"}
	fileKinds    = []fileKind{
		segmentFile, raftFile, snapshotFile, indexFile,
		{"snapshot-header", "snapshots/*[0-9]/meta.json"}, {"raft-term", "raft.db"}, {"extent", "raft.extent"}, {"identity", "node.json"},
	}
)

func (k fileKind) listPaths(n *node) []string {
	paths, _ := filepath.Glob(filepath.Join(n.Dir, k.pattern)) // the patterns are valid
	return paths
}

// corruptFunc corrupts file at offset, where it holds the byte original.
type corruptFunc func(file *os.File, offset int64, original byte, random *rand.Rand) error

func flipBit(file *os.File, offset int64, original byte, random *rand.Rand) error {
	_, err := file.WriteAt([]byte{original ^ 1<<random.IntN(8)}, offset)
	return err
}

func truncateFile(file *os.File, offset int64, _ byte, _ *rand.Rand) error {
	return file.Truncate(offset)
}

// corruptFile corrupts one of the target's files and returns its path, or "" if there is no such file.
// It selects a nonzero byte, because most of the raft log file is unused.
func corruptFile(in *injection, kind fileKind, corrupt corruptFunc) string {
	paths := kind.listPaths(in.target)
	if len(paths) == 0 {
		return ""
	}
	path := pickSeeded(in.random, paths...)
	data, _ := os.ReadFile(path) // a running node may just have removed it
	data = bytes.TrimRight(data, "\x00")
	if len(data) == 0 {
		return ""
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return ""
	}
	offset := in.random.IntN(len(data))
	for data[offset] == 0 {
		offset = in.random.IntN(len(data))
	}
	in.report.log.Printf("%s: offset=%d size=%d path=%s", in.name, offset, len(data), path)
	in.report.abortOnError(errors.Join(corrupt(file, int64(offset), data[offset], in.random), file.Sync(), file.Close()))
	return path
}

// writeUntilFileExists writes records until the target has a file of this kind.
func writeUntilFileExists(in *injection, kind fileKind) {
	in.report.waitUntil(availability, "a file of kind "+kind.name, func() bool {
		if len(kind.listPaths(in.target)) > 0 {
			return true
		}
		in.workload.writer.sendLargeBatch(in.target)
		return false
	})
}

func corruptStoppedNode(in *injection, corrupt corruptFunc) {
	kind := pickSeeded(in.random, fileKinds...)
	writeUntilFileExists(in, kind)
	in.cluster.killNodes(in.target)
	path := corruptFile(in, kind, corrupt)
	if in.name += "-" + kind.name; path == "" {
		in.name = "kill"
	}
	restartOrRebuild(in, path)
}

// corruptRunningNode flips a bit while the node serves readers, possibly as the leader.
func corruptRunningNode(in *injection) {
	n, kind := in.target, pickSeeded(in.random, segmentFile, segmentFile, raftFile, snapshotFile, indexFile)
	writeUntilFileExists(in, kind)
	if in.name += "-" + kind.name; corruptFile(in, kind, flipBit) == "" {
		in.name = "kill"
	}
	in.holdFault()
	if n.IsRunning() {
		in.report.abortOnError(n.Kill())
	} else if !n.hasPrintedRebuildCommand() {
		in.cluster.requireRunning(n)
	}
	restartOrRebuild(in, "")
}

// restartOrRebuild starts a target that may be corrupt. A change to a free page, a cache or replayed data is harmless,
// which the next audit verifies. Otherwise the node must exit, keep corruptPath, and print the rebuild command.
func restartOrRebuild(in *injection, corruptPath string) {
	n := in.target
	// Replay, retention or a snapshot install may replace the corrupt data before it is read, so a node that keeps running is verified again.
	for exitTimeout := 500 * time.Millisecond; ; exitTimeout *= 4 {
		isCorrupt := n.isCorrupt()
		if isCorrupt && exitTimeout > hangTimeout {
			in.report.abort(corruptionHandling, "%s keeps running on corrupt data", n.Name)
		}
		if in.cluster.startNodes(n); !isCorrupt {
			return
		}
		if pollUntil(exitTimeout, n.hasExited) {
			break
		}
		in.report.abortOnError(n.Kill())
	}
	if !n.hasPrintedRebuildCommand() {
		in.report.abort(corruptionHandling, "%s exited without printing the rebuild command: %s", n.Name, n.LogTail(1))
	}
	if _, err := os.Stat(corruptPath); corruptPath != "" && err != nil {
		in.report.abort(corruptionHandling, "%s removed the corrupt file: %v", n.Name, err)
	}
	rebuildNode(in, n)
}

// rebuildNode waits for the command to be accepted, which it is not while another fault keeps a peer down.
func rebuildNode(in *injection, n *node) {
	in.report.waitUntil(corruptionHandling, "plait rebuild to succeed on "+n.Name, func() bool {
		_, err := runCommand(n.Binary, "rebuild", "--data", n.Dir)
		return err == nil
	})
	quarantineDirs, _ := filepath.Glob(filepath.Join(n.Dir, "damaged-*"))
	for _, dir := range quarantineDirs {
		in.report.abortOnError(os.RemoveAll(dir))
	}
	in.report.updateResult(func(total *result) { total.RebuiltNodes++ })
	in.membership.joinNode(n)
}
