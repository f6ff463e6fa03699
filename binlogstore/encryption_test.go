package binlogstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/vfstest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"golang.org/x/sync/errgroup"
)

// newKeys returns those of a file with a new key after some others, and its text.
func newKeys(t *testing.T, earlier string) (*Keys, string) {
	t.Helper()
	text, _, err := GenerateKey()
	must(t, err)
	keys, err := ParseKeys(earlier + text)
	must(t, err)
	return keys, text
}

func TestEncryptedCrashOrFailureAtEveryStepLosesNothingServed(t *testing.T) {
	for seed, source := range simSources(t) {
		source.keys, _ = newKeys(t, "")
		r := simulation{simSource: source, seed: uint64(seed)}
		t.Run(source.name+"/crash", func(t *testing.T) { binlogtest.Check(t, r.crashEverywhere()) })
		t.Run(source.name+"/failure", func(t *testing.T) {
			if seed > 0 {
				harness.Long(t)
			}
			binlogtest.Check(t, errors.Join(r.failEverywhere(syscall.EIO, false), r.failEverywhere(syscall.ENOSPC, true)))
		})
	}
}

// storedFiles returns every file below a directory as it is stored.
func storedFiles(d *vfstest.Disk, dir string) map[string][]byte {
	files := map[string][]byte{}
	names, _ := d.List(dir)
	for _, name := range names {
		if info, err := d.Stat(path.Join(dir, name)); err == nil && info.IsDir() {
			maps.Copy(files, storedFiles(d, path.Join(dir, name)))
		} else {
			files[path.Join(dir, name)], _ = vfs.ReadFile(d, path.Join(dir, name))
		}
	}
	return files
}

func (w machine) withKeys(keys *Keys) (coldWriter, error) {
	options := w.options()
	options.Keys = keys
	a, writer, err := openForWriting(context.Background(), w.disk, archiveDir, options)
	if err != nil {
		return coldWriter{}, err
	}
	return coldWriter{a, a.bucket.Uploader(), writer}, nil
}

// encryptAll does the background jobs until nothing is left for them.
func (c coldWriter) encryptAll() error {
	ctx := context.Background()
	return cmp.Or(c.KeepClaim(ctx), c.encryptInPlace(ctx, time.Now().Add(time.Hour)), c.SendPieces(ctx), c.SendFiles(ctx), c.SendPieces(ctx),
		c.EncryptObjects(ctx), c.Commit(ctx), c.Free(ctx), c.CleanUp(ctx))
}

func (w machine) checkEncrypted(keys *Keys, log binlogtest.Log) error {
	c, err := w.withKeys(keys)
	if err != nil {
		return err
	}
	defer c.Close()
	end := endOf(log, len(log.Transactions))
	if err := cmp.Or(checkPrefix(c.Archive, log, log.Files[0].Name, end), c.encryptAll(), checkPrefix(c.Archive, log, log.Files[0].Name, end)); err != nil {
		return err
	}
	stored := storedFiles(w.disk, archiveDir)
	for _, key := range w.store.Keys("") {
		stored[key] = w.store.Content(key)
	}
	for name, content := range stored {
		isEncrypted := bytes.HasPrefix(content, []byte("age-encryption.org/")) || bytes.HasPrefix(content, []byte("binlogd records")) || len(content) == 0
		if (strings.Contains(name, "binlog.") || strings.Contains(name, "schema") || strings.Contains(name, "ing")) && !isEncrypted {
			return fmt.Errorf("%s is not encrypted", name)
		}
	}
	options := w.options()
	options.Keys = keys
	node, err := open(context.Background(), vfstest.New(0), bucketURL, options)
	if err != nil {
		return err
	}
	defer node.Close()
	return checkPrefix(node, log, log.Files[0].Name, end)
}

func TestEncryptingInPlaceSurvivesACrashAtEveryStep(t *testing.T) {
	log, w := smallLog(), newMachine()
	keys, _ := newKeys(t, "")
	plain := w.writer(t)
	plain.upload(t, log, 8) // which frees the first file
	plain.SetColdPolicy(ColdPolicy{})
	must(t, cmp.Or(feed(plain.w, log, len(log.Transactions)), plain.SendFiles(t.Context()), plain.WriteState(localdir.SchemaName, "{}"),
		vfs.Replace(w.disk, archiveDir+"/.binlogd/binlog.000002.4.torn", strings.NewReader("rows")), plain.Finish(t.Context()), plain.Close()))

	var mu sync.Mutex
	var moments []machine
	note := func() {
		mu.Lock()
		defer mu.Unlock()
		moments = append(moments, machine{w.disk.AfterPowerLoss(uint64(len(moments))), w.store.Clone()})
	}
	w.disk.SetHook(func(vfstest.Op, string) error { note(); return nil })
	w.store.SetHook(func(request, _ string) error {
		if strings.HasSuffix(request, "done") {
			note()
		}
		return nil
	})
	must(t, w.checkEncrypted(keys, log))
	var all errgroup.Group
	all.SetLimit(8) // each waits for the claim of the one that has crashed
	for i, m := range moments {
		all.Go(func() error {
			if err := m.checkEncrypted(keys, log); err != nil {
				return fmt.Errorf("step %d of %d: %w", i, len(moments), err)
			}
			return nil
		})
	}
	must(t, all.Wait())
}

func TestAMissingOrWrongKeyChangesNothing(t *testing.T) {
	log, w := smallLog(), newMachine()
	first, firstText := newKeys(t, "")
	both, secondText := newKeys(t, firstText)
	second, err := ParseKeys(secondText)
	must(t, err)
	c, err := w.withKeys(first)
	must(t, err)
	must(t, cmp.Or(c.WriteState(localdir.SchemaName, "{}"), feed(c.w, log, 8), c.encryptAll()))
	if err := c.SetKeys(second); !errors.As(err, new(KeyError)) {
		t.Errorf("dropping a key that is in use: %v", err)
	}
	must(t, cmp.Or(c.SetKeys(both), feed(c.w, log, len(log.Transactions)), c.encryptAll(), c.Finish(t.Context()), c.Close()))

	before, objects := storedFiles(w.disk, "/"), w.store.Keys("")
	for _, keys := range []*Keys{nil, first, second} {
		options := w.options()
		options.Keys = keys
		_, errWriter := w.withKeys(keys)
		_, errTakeover := w.withNewDisk().withKeys(keys)
		_, errReader := open(t.Context(), w.disk.AfterKill(1), archiveDir, options)
		_, errNode := open(t.Context(), vfstest.New(0), bucketURL, options)
		for i, err := range []error{errWriter, errTakeover, errReader, errNode} {
			if !errors.As(err, new(KeyError)) || IsProblem(err) {
				t.Errorf("opening %d with the key %q: %v", i, keys.ID(), err)
			}
		}
	}
	if !reflect.DeepEqual(before, storedFiles(w.disk, "/")) || !reflect.DeepEqual(objects, w.store.Keys("")) {
		t.Error("the archive has been changed")
	}

	// The old key is needed until its files have been purged.
	c, err = w.withKeys(both)
	must(t, err)
	defer c.Close()
	wantAll(t, c.Archive, log)
	_, err = c.Purge(t.Context(), log.Files[2].Name)
	must(t, cmp.Or(err, c.encryptAll(), c.SetKeys(second), c.Finish(t.Context())))
	must(t, w.withNewDisk().checkEncrypted(second, binlogtest.Log{Files: log.Files[2:], Transactions: log.Transactions}))
}

func TestTamperingAtEveryByteIsCorruption(t *testing.T) {
	log, base := binlogtest.Generate(binlogtest.Options{Seed: 3, Files: 2, Transactions: 2, NoChecksums: true}), vfstest.New(1)
	keys, _ := newKeys(t, "")
	a, w, err := openForWriting(t.Context(), base, archiveDir, Options{Keys: keys})
	must(t, err)
	must(t, cmp.Or(feed(w, log, len(log.Transactions)), a.encryptInPlace(t.Context(), time.Now().Add(time.Hour)), a.Close()))
	for _, f := range log.Files {
		stored, err := vfs.ReadFile(base, archiveDir+"/"+f.Name)
		must(t, err)
		for at := 0; at < len(stored); at += 3 {
			d := withFile(t, base, archiveDir+"/"+f.Name, flipped(stored, at))
			_ = d.Remove(archiveDir + "/.binlogd/" + f.Name + ".sums") // so that only the encryption can show it
			a, _, err := openForWriting(t.Context(), d, archiveDir, Options{Keys: keys})
			must(t, err)
			problems, err := a.Verify(t.Context(), binlog.Position{}, nil)
			now, _ := vfs.ReadFile(d, archiveDir+"/"+f.Name)
			if must(t, a.Close()); err != nil || len(problems) == 0 && a.writer.Err() == nil || !bytes.Equal(now, flipped(stored, at)) {
				t.Fatalf("%s changed at %d: %v, %v", f.Name, at, problems, err)
			}
		}
	}
}
