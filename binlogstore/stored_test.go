package binlogstore

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/remote"
	"github.com/binlogd/binlogd/binlogstore/internal/rewrite"
	"github.com/binlogd/binlogd/internal/testutil/promised"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const storedLogs = "../testdata/recorded/mysql-5.7-statement/logs"

// wantStoredLogs compares an archive with the server's files that it was made of.
func wantStoredLogs(t *testing.T, a *Archive) {
	t.Helper()
	got, err := readAllFiles(a)
	must(t, err)
	for _, f := range recordedSource(t, "mysql-5.7-statement", "mysql-bin.000003", "mysql-bin.000004").files {
		if string(got[f.name]) != string(f.data) {
			t.Fatalf("%s reads as %d bytes that are not the %d in %s", f.name, len(got[f.name]), len(f.data), storedLogs)
		}
	}
}

// The directory and the bucket are in format 1, and neither is ever to be made again.
func TestStoredArchivesStillOpen(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/version1/folder")))
	a, w := openWriter(t, dir)
	wantStoredLogs(t, a)
	if _, err := os.Stat(filepath.Join(dir, localdir.StateDirName, remote.BindingName)); !errors.Is(err, fs.ErrNotExist) || w.Rewind() != nil {
		t.Fatalf("the directory has got a bucket, or cannot be continued: %v, %v", err, w.Rewind())
	}

	world, stored := newMachine(), os.DirFS("testdata/version1/bucket")
	must(t, fs.WalkDir(stored, ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(stored, key)
			world.store.Set(key, content)
		}
		return err
	}))
	wantStoredLogs(t, world.reader(t))
	heir := world.writer(t)
	wantStoredLogs(t, heir.Archive)
	problems, err := heir.Verify(t.Context(), binlog.Position{}, nil)
	if must(t, cmp.Or(err, heir.round())); len(problems) > 0 {
		t.Fatal(problems)
	}
}

// An archive still opens if a key is renamed, since unknown keys are skipped. It has
// then forgotten what the key held, such as its source or an accepted gap.
func TestPromisedStoredFields(t *testing.T) {
	var names []string
	for name, stored := range map[string]any{
		localdir.ManifestName: manifest.Stored{}, remote.BindingName: remote.Binding{}, rewrite.CheckpointName: rewrite.Checkpoint{}, "head.json": catalog.Head{}, "page": catalog.File{},
	} {
		names = append(names, promised.Fields(name+" ", reflect.TypeOf(stored))...)
	}
	promised.Hold(t, "stored", names)
}
