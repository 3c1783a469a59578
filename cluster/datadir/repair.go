package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/snapshot"
	"github.com/plaitlog/plait/raftlog/wal"
)

// RootKeyFile holds the root key on the node that generated it.
const RootKeyFile = "root.key"

const quarantinePrefix = "damaged-"

// ErrNoPeers rejects the rebuild of a node that has the only copy of its data.
var ErrNoPeers = errors.New("this node has no peers to rebuild from")

// GetQuarantinePattern matches the segments that Rebuild has moved.
func (d *Directory) GetQuarantinePattern() string {
	escaped := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(d.Dir)
	return filepath.Join(snapshot.GetSegmentDir(filepath.Join(escaped, quarantinePrefix+"*")), "*.seg*")
}

// HasPeers reports whether another node has a copy of the data in dir, as far as its files tell. It does not need the lock.
func HasPeers(dir string) bool {
	d := &Directory{Dir: dir}
	if err := d.load(); !errors.Is(err, ErrIdentityCorrupt) {
		return d.identity.Cluster == "" || len(d.identity.Peers) > 0 || d.identity.Conflict != nil
	}
	log, _ := snapshot.SummarizeLog(dir) // the log may be corrupt too
	return len(log.Members.Servers) != 1
}

// Rebuild moves a stopped node's data to a subdirectory, and returns its path, unless check returns an error. At its next start the
// node has a new id, replaces the member of its name, and copies the data from its peers, or from the cluster that it yielded to.
func Rebuild(dir string, check func(Identity) error) (quarantineDir string, err error) {
	d, err := lockExisting(dir)
	if err != nil {
		return "", err
	}
	defer d.Close()
	if err := d.load(); err != nil && !errors.Is(err, record.ErrCorrupt) {
		return "", err
	}
	if !HasPeers(dir) {
		return "", ErrNoPeers
	}
	if err := check(d.identity); err != nil {
		return "", err
	}
	// The id is replaced first and the marker removed last, so that a crash in between never leaves a voter with half its log.
	d.MarkCorrupt(errors.New("a rebuild was interrupted"))
	err = d.Update(func(id *Identity) error {
		if id.Conflict != nil {
			id.Cluster, id.Peers = id.Conflict.Cluster, []string{id.Conflict.Addr}
		}
		*id = Identity{ID: generateID(), Name: id.Name, Cluster: id.Cluster, Peers: id.Peers, MustJoin: true}
		return nil
	})
	entries, errList := os.ReadDir(dir)
	if err = errors.Join(err, errList); err != nil {
		return "", err
	}
	if quarantineDir, err = os.MkdirTemp(dir, quarantinePrefix); err != nil {
		return "", err
	}
	for _, e := range entries {
		if !slices.Contains([]string{lockFile, identityFile, corruptionMarkerFile, RootKeyFile, "lost+found"}, e.Name()) && !strings.HasPrefix(e.Name(), quarantinePrefix) {
			err = errors.Join(err, os.Rename(filepath.Join(dir, e.Name()), filepath.Join(quarantineDir, e.Name())))
		}
	}
	if err = errors.Join(err, disk.SyncDir(dir)); err != nil {
		return "", err
	}
	return quarantineDir, errors.Join(os.Rename(filepath.Join(dir, corruptionMarkerFile), filepath.Join(quarantineDir, corruptionMarkerFile)), disk.SyncDir(dir))
}

// Recover makes a stopped node the only member of a new cluster that has its data, unless check returns
// an error. Its former peers are rejected from then on. The identity is new, so the old one may be corrupt.
func Recover(dir string, check func(Identity) error) error {
	d, err := lockExisting(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.load(); err != nil && (!errors.Is(err, record.ErrCorrupt) || !wal.Exists(dir)) {
		return err
	}
	if err := cmp.Or(d.CheckCorruptionMarker(), check(d.identity)); err != nil {
		return err
	}
	return d.Update(func(id *Identity) error {
		nodeID := generateID()
		*id = Identity{ID: nodeID, Name: id.Name, Cluster: nodeID, BootCount: id.BootCount, ForceSingleMember: true}
		return nil
	})
}

// Restore creates a data directory from a backup. It leaves nothing behind if it fails.
func Restore(backup io.Reader, dir string) (summary snapshot.Summary, err error) {
	entries, errList := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "lost+found" }) {
		return summary, fmt.Errorf("the directory %s is not empty: restore into a new one", dir)
	}
	if err := disk.MakeDir(dir); err != nil {
		return summary, err
	}
	d, err := lockDirectory(dir)
	if err != nil {
		return summary, err
	}
	if err = disk.WriteFile(filepath.Join(dir, restoringFile), nil); err == nil {
		summary, err = snapshot.RestoreBackup(backup, dir)
	}
	if err == nil {
		err = d.Update(func(id *Identity) error {
			id.ID = generateID()
			id.Cluster, id.ForceSingleMember = id.ID, true
			return nil
		})
	}
	if err == nil {
		return summary, errors.Join(os.Remove(filepath.Join(dir, restoringFile)), disk.SyncDir(dir), d.Close())
	}
	_ = d.Close()
	created, _ := os.ReadDir(dir)
	for _, e := range created {
		if e.Name() != "lost+found" {
			_ = os.RemoveAll(filepath.Join(dir, e.Name()))
		}
	}
	if errList != nil {
		_ = os.Remove(dir)
	}
	return summary, err
}
