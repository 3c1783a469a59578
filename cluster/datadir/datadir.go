// Package datadir is a node's data directory: its lock, its format and its identity.
//
// A node's id is generated when the directory is created, and is stored only there. A node that
// has lost its disk is therefore a new node to raft, and cannot vote under its previous id.
package datadir

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/wal"
)

// Format is the version of everything in the directory. An older directory opens as it is, and
// Open raises its format, after which the release that wrote it rejects it.
const Format = 2

const (
	identityFile = "node.json"
	lockFile     = "lock"
	// corruptionMarkerFile prevents a node that has detected corruption from starting again.
	corruptionMarkerFile = "DAMAGED"
	// restoringFile exists until a restore is complete.
	restoringFile = "RESTORING"
)

// Identity is a node's persistent identity and the addresses of its peers.
type Identity struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Cluster is the id of the node that bootstrapped its cluster, or empty until it has one.
	Cluster string `json:"cluster"`
	// BootCount counts the starts that opened the log.
	BootCount uint64 `json:"boots"`
	// Peers are the cluster addresses of the other members.
	Peers []string `json:"peers"`
	// ForceSingleMember asks the next start to make this node the only member.
	ForceSingleMember bool `json:"alone,omitzero"`
	// MustJoin prevents it from bootstrapping a cluster.
	MustJoin bool `json:"waits,omitzero"`
	// IsForced is set if its cluster began with ForceSingleMember.
	IsForced bool `json:"forced,omitzero"`
	// Conflict is set if its last run ended for one.
	Conflict *Conflict `json:"conflict,omitzero"`
}

// Conflict is the error of a sole voter that has yielded to another cluster.
type Conflict struct {
	// Cluster and Addr are those of the node that it met.
	Cluster     string `json:"cluster"`
	Addr        string `json:"addr"`
	BlocksStart bool   `json:"blocks_start,omitzero"`
}

func (c *Conflict) Error() string {
	return "this node is a cluster of its own, and has stopped because the node at " + c.Addr + " belongs to another cluster"
}

// ErrIdentityCorrupt is the record.ErrCorrupt of the identity file.
var ErrIdentityCorrupt = fmt.Errorf("%w", record.ErrCorrupt)

type identityEnvelope struct {
	Format   int            `json:"format"`
	Checksum uint32         `json:"checksum"`
	Node     jsontext.Value `json:"node"`
}

// Directory is a locked data directory.
type Directory struct {
	Dir  string
	lock *flock.Flock

	mu       sync.Mutex
	identity Identity
	format   int
}

func generateID() string { return strings.ToLower(rand.Text()[:16]) }

func lockDirectory(dir string) (*Directory, error) {
	d := &Directory{Dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if ok, err := d.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot use the data directory %s: %w", dir, err)
	} else if !ok {
		return nil, fmt.Errorf("the data directory %s is in use by another plait process: stop that one, or give another --data", dir)
	}
	return d, nil
}

// Open locks dir for a server, and creates it if it does not exist.
func Open(dir string) (*Directory, error) {
	if err := disk.MakeDir(dir); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	d, err := lockDirectory(dir)
	if err != nil {
		return nil, err
	}
	if err = d.load(); errors.Is(err, os.ErrNotExist) {
		err = d.Update(func(id *Identity) error {
			id.ID = generateID()
			return nil
		})
	}
	if err == nil {
		err = d.CheckCorruptionMarker()
	}
	if conflict := d.identity.Conflict; err == nil && conflict != nil && conflict.BlocksStart {
		err = conflict
	}
	// The format is raised before the log can store anything that an older release would treat as corruption.
	if err == nil && d.format < Format {
		err = d.Update(func(*Identity) error { return nil })
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// OpenExisting locks the directory of a stopped node.
func OpenExisting(dir string) (*Directory, error) {
	d, err := lockExisting(dir)
	if err != nil {
		return nil, err
	}
	if err := d.load(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func lockExisting(dir string) (*Directory, error) {
	if _, err := os.Stat(filepath.Join(dir, identityFile)); err != nil && !wal.Exists(dir) {
		return nil, fmt.Errorf("%s is not a Plait data directory: name one with --data", dir)
	}
	return lockDirectory(dir)
}

func (d *Directory) load() error {
	if _, err := os.Stat(filepath.Join(d.Dir, restoringFile)); err == nil {
		return fmt.Errorf("a restore into %s was interrupted: delete the directory, and restore again", d.Dir)
	}
	path := filepath.Join(d.Dir, identityFile)
	raw, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) && wal.Exists(d.Dir) {
		return fmt.Errorf("%w: %s is missing", ErrIdentityCorrupt, path)
	} else if err != nil {
		return err
	}
	var envelope identityEnvelope
	switch err := json.Unmarshal(raw, &envelope); {
	case envelope.Format > Format:
		return fmt.Errorf("the data directory %s has format %d, from a newer release; this one reads format %d: upgrade plait", d.Dir, envelope.Format, Format)
	case err != nil || envelope.Format < 1 || envelope.Checksum != record.Checksum(envelope.Node) || json.Unmarshal(envelope.Node, &d.identity) != nil:
		return fmt.Errorf("%w: %s fails its checksum", ErrIdentityCorrupt, path)
	case d.identity.BootCount > 0 && !wal.Exists(d.Dir):
		return fmt.Errorf("%w: the raft log in %s is missing", record.ErrCorrupt, d.Dir)
	}
	d.format = envelope.Format
	return nil
}

// Identity returns the current identity.
func (d *Directory) Identity() Identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

// Update changes the identity durably, unless change fails. Identity blocks until it returns.
func (d *Directory) Update(change func(*Identity) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.identity
	if err := change(&next); err != nil {
		return err
	}
	node, err := json.Marshal(next)
	if err != nil {
		return err
	}
	raw, err := json.Marshal(identityEnvelope{Format, record.Checksum(node), node})
	if err == nil {
		err = disk.WriteFile(filepath.Join(d.Dir, identityFile), append(raw, '\n'))
	}
	if err == nil {
		d.identity, d.format = next, Format
	}
	return err
}

// MarkCorrupt stores cause, for CheckCorruptionMarker.
func (d *Directory) MarkCorrupt(cause error) {
	text := strings.TrimPrefix(cause.Error(), record.ErrCorrupt.Error()+": ")
	_ = disk.WriteFile(filepath.Join(d.Dir, corruptionMarkerFile), []byte(text+"\n")) // without the marker, the corruption is detected again
}

// CheckCorruptionMarker returns the corruption that an earlier run detected, or nil.
func (d *Directory) CheckCorruptionMarker() error {
	text, err := os.ReadFile(filepath.Join(d.Dir, corruptionMarkerFile))
	if err != nil {
		return nil
	}
	return fmt.Errorf("%w: %s", record.ErrCorrupt, strings.TrimSpace(string(text)))
}

// Close releases the lock.
func (d *Directory) Close() error { return d.lock.Unlock() }
