package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/plaitlog/plait/raftlog/record"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireErrorText(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Fatalf("got %v, expected an error containing %q", err, expected)
	}
}

func writeFile(t *testing.T, dir, name, contents string) {
	t.Helper()
	requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o600))
}

func encodeIdentity(format int, node string) string {
	return fmt.Sprintf(`{"format":%d,"checksum":%d,"node":%s}`+"\n", format, record.Checksum([]byte(node)), node)
}

// createDirectory returns the path of an unlocked data directory with the given identity.
func createDirectory(t *testing.T, node string) string {
	dir := t.TempDir()
	writeFile(t, dir, identityFile, encodeIdentity(Format, node))
	return dir
}

func readIdentity(t *testing.T, dir string) Identity {
	t.Helper()
	d, err := Open(dir)
	requireNoError(t, err)
	requireNoError(t, d.Close())
	return d.Identity()
}

func TestNewDirectoryGetsUniquePersistentID(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "nested", "data")
	first, second, other := readIdentity(t, dir).ID, readIdentity(t, dir).ID, readIdentity(t, t.TempDir()).ID
	if first == "" || first != second || first == other {
		t.Fatalf("the id is %q, then %q, and %q in another directory", first, second, other)
	}
}

func TestDirectoryIsLockedUntilClose(t *testing.T) {
	dir := t.TempDir()
	d, err := Open(dir)
	requireNoError(t, err)
	_, errOpen := Open(dir)
	_, errOpenExisting := OpenExisting(dir)
	_, errRebuild := Rebuild(dir, skipCheck)
	for _, err := range []error{errOpen, errOpenExisting, errRebuild, Recover(dir, skipCheck)} {
		requireErrorText(t, err, "in use")
	}
	requireNoError(t, d.Close())
	readIdentity(t, dir)
}

func TestUpdateIsDurableUnlessChangeFails(t *testing.T) {
	dir, errChange := t.TempDir(), errors.New("change failed")
	d, err := Open(dir)
	requireNoError(t, err)
	setName := func(name string, err error) error {
		return d.Update(func(identity *Identity) error {
			identity.Name = name
			return err
		})
	}
	requireNoError(t, setName("stored", nil))
	err = setName("discarded", errChange)
	requireNoError(t, d.Close())
	if inMemory, onDisk := d.Identity().Name, readIdentity(t, dir).Name; !errors.Is(err, errChange) || inMemory != "stored" || onDisk != "stored" {
		t.Fatalf("error=%v, and the name is %q in memory and %q on disk", err, inMemory, onDisk)
	}
}

func TestOpenRaisesOlderFormatAndOpenExistingDoesNot(t *testing.T) {
	const node = `{"id":"a","name":"n","cluster":"c","boots":0,"peers":["h:1"],"alone":true,"waits":true}`
	dir := t.TempDir()
	writeFile(t, dir, identityFile, encodeIdentity(1, node))
	for i, open := range []func(string) (*Directory, error){OpenExisting, Open} {
		d, err := open(dir)
		requireNoError(t, err)
		requireNoError(t, d.Close())
		stored, err := os.ReadFile(filepath.Join(dir, identityFile))
		requireNoError(t, err)
		if expected := encodeIdentity([]int{1, Format}[i], node); string(stored) != expected {
			t.Fatalf("stored %s, expected %s", stored, expected)
		}
	}
}

func TestOpenRejectsInvalidDirectory(t *testing.T) {
	for name, test := range map[string]struct {
		file, contents, expected string
		isCorrupt                bool
	}{
		"newer format":        {identityFile, encodeIdentity(Format+1, `{}`), "newer release", false},
		"wrong checksum":      {identityFile, strings.Replace(encodeIdentity(Format, `{"id":"a"}`), `"a"`, `"b"`, 1), "checksum", true},
		"truncated identity":  {identityFile, `{"format":`, "checksum", true},
		"missing raft log":    {identityFile, encodeIdentity(Format, `{"boots":1}`), "raft log", true},
		"corruption marker":   {corruptionMarkerFile, "segment 7\n", "segment 7", true},
		"interrupted restore": {restoringFile, "", "restore again", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := createDirectory(t, `{"id":"a"}`)
			writeFile(t, dir, test.file, test.contents)
			// The second attempt shows that the first released the lock, and repaired nothing.
			for range 2 {
				_, err := Open(dir)
				requireErrorText(t, err, test.expected)
				if errors.Is(err, record.ErrCorrupt) != test.isCorrupt {
					t.Fatalf("got %v, expected corrupt=%v", err, test.isCorrupt)
				}
			}
		})
	}
}

func TestRebuildQuarantinesDataAndReplacesID(t *testing.T) {
	dir := createDirectory(t, `{"id":"a","name":"n","cluster":"c","peers":["h:1"]}`)
	for _, name := range []string{"data", RootKeyFile, corruptionMarkerFile} {
		writeFile(t, dir, name, "contents")
	}
	quarantineDir, err := Rebuild(dir, skipCheck)
	requireNoError(t, err)
	for path, expected := range map[string]bool{filepath.Join(quarantineDir, "data"): true, filepath.Join(dir, "data"): false, filepath.Join(dir, RootKeyFile): true} {
		if _, err := os.Stat(path); (err == nil) != expected {
			t.Errorf("stat %s: %v, expected exists=%v", path, err, expected)
		}
	}
	actual := readIdentity(t, dir)
	if expected := (Identity{ID: actual.ID, Name: "n", Cluster: "c", Peers: []string{"h:1"}, MustJoin: true}); actual.ID == "a" || !reflect.DeepEqual(actual, expected) {
		t.Fatalf("got %+v, expected %+v with a new id", actual, expected)
	}
}

func TestRebuildNeedsPeers(t *testing.T) {
	_, err := Rebuild(createDirectory(t, `{"id":"a","cluster":"a"}`), skipCheck)
	requireErrorText(t, err, "no peers")
}

func TestRecoverCreatesNewClusterOnlyIfCheckPasses(t *testing.T) {
	dir := createDirectory(t, `{"id":"a","name":"n","cluster":"c","peers":["h:1"]}`)
	requireErrorText(t, Recover(dir, func(Identity) error { return errors.New("check failed") }), "check failed")
	if actual := readIdentity(t, dir); actual.ID != "a" || actual.Cluster != "c" {
		t.Fatalf("a failed check changed the identity to %+v", actual)
	}
	requireNoError(t, Recover(dir, skipCheck))
	if actual := readIdentity(t, dir); actual.ID == "a" || actual.Cluster != actual.ID || actual.Name != "n" || len(actual.Peers) > 0 || !actual.ForceSingleMember {
		t.Fatalf("got %+v, expected the only member of a new cluster", actual)
	}
}

func TestFailedRestoreLeavesDirectoryAsItWas(t *testing.T) {
	parent := t.TempDir()
	for _, dir := range []string{filepath.Join(parent, "new"), parent} {
		if _, err := Restore(strings.NewReader("not a backup"), dir); err == nil {
			t.Fatal("an invalid backup was restored")
		}
		if entries, err := os.ReadDir(parent); err != nil || len(entries) > 0 {
			t.Fatalf("after a restore into %s: entries=%v error=%v", dir, entries, err)
		}
	}
	dir := createDirectory(t, `{"id":"a"}`)
	_, err := Restore(strings.NewReader("not a backup"), dir)
	requireErrorText(t, err, "not empty")
	if id := readIdentity(t, dir).ID; id != "a" {
		t.Fatalf("the id is %q, expected a", id)
	}
}

func skipCheck(Identity) error { return nil }
