package binlogstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/vfstest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func openWriter(t *testing.T, dir string) (*Archive, *Writer) {
	t.Helper()
	a, w, err := OpenForWriting(t.Context(), dir, Options{})
	must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a, w
}

func writeFile(w *Writer, f rigFile, acceptGap bool) error {
	if err := w.Begin(f.name, BeginOptions{AcceptGap: acceptGap}); err != nil {
		return err
	}
	if _, err := w.Write(f.data[4:]); err != nil {
		return err
	}
	return w.Sync()
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func gtidSource(t *testing.T) simSource {
	t.Helper()
	return recordedSource(t, "mysql-8.4-gtid", "binlog.000001", "binlog.000002", "binlog.000003")
}

func TestSecondWriterIsRefused(t *testing.T) {
	dir := t.TempDir()
	openWriter(t, dir)
	_, _, err := OpenForWriting(t.Context(), dir, Options{})
	wantError(t, err, "another binlogd (\"process ")
}

func TestSuppliedDirectoryIsNeverWritten(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "binlog.000001"), gtidSource(t).files[0].data, 0o600))
	_, _, err := OpenForWriting(t.Context(), dir, Options{})
	wantError(t, err, "only ever read")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Fatalf("the directory now holds %v", entries)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, ".binlogd"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, ".binlogd", "manifest.json"), []byte(`{"version":3,"source":7}`), 0o600))
	_, _, err := OpenForWriting(t.Context(), dir, Options{})
	wantError(t, err, "use a newer binlogd")
	_, err = Open(t.Context(), dir, Options{})
	wantError(t, err, "use a newer binlogd")
}

func TestUnsoundInputChangesNothingOnDisk(t *testing.T) {
	files := gtidSource(t).files
	d := vfstest.New(1)
	a, w, err := openForWriting(context.Background(), d, archiveDir, Options{})
	must(t, err)
	defer a.Close()
	must(t, writeFile(w, files[0], false))
	d.SetHook(func(op vfstest.Op, path string) error {
		t.Errorf("%s %s", op, path)
		return nil
	})
	defer d.SetHook(nil)
	for want, f := range map[string]rigFile{
		"not the name":             {name: "../binlog.000002", data: files[1].data},
		"is not the name":          {name: "binlog.000002\x1b[2J.2", data: files[1].data},
		"cannot follow":            {name: "binlog.000001", data: files[0].data},
		"cannot follow binlog":     {name: "other.000002", data: files[1].data},
		"binlog.000002 is missing": files[2],
		"another history":          {name: "binlog.000002", data: files[0].data},
		"checksum mismatch":        {name: "binlog.000002", data: flipped(files[1].data, 130)},
		"does not begin like":      {name: "binlog.000002", data: bytes.Repeat([]byte("garbage"), 100)},
	} {
		err := writeFile(w, f, false)
		wantError(t, err, want)
		if _, isProblem := errors.AsType[*Problem](err); !isProblem {
			t.Errorf("%v is taken for the disk's fault", err)
		}
		must(t, w.Rewind())
	}
}

func TestAcceptedGapIsRememberedAndStillStopsReaders(t *testing.T) {
	dir, files := t.TempDir(), gtidSource(t).files
	a, w := openWriter(t, dir)
	must(t, errors.Join(writeFile(w, files[0], false), writeFile(w, files[2], true), a.Close()))

	a, _ = openWriter(t, dir)
	_, err := readAllFiles(a)
	if gap, _ := errors.AsType[*Problem](err); gap == nil || !gap.Accepted || gap.Missing.IsEmpty() {
		t.Fatalf("reading across the gap gives %#v", err)
	}
	if o := a.Overview(); len(o.Problems) != 1 || o.RecoverableFrom.File != files[2].name || !o.RecoverableSince.After(o.Earliest) {
		t.Fatalf("overview: %+v", o)
	}
}

func TestLostSyncedBytesStopAppendingUntilAccepted(t *testing.T) {
	dir, files := t.TempDir(), gtidSource(t).files
	a, w := openWriter(t, dir)
	must(t, errors.Join(writeFile(w, files[0], false), a.Close()))
	must(t, os.Truncate(filepath.Join(dir, files[0].name), files[0].boundaries[3]))

	a, w = openWriter(t, dir)
	wantError(t, w.Rewind(), "was synced up to 11367")
	wantError(t, writeFile(w, files[1], false), "was synced up to 11367")
	must(t, writeFile(w, files[1], true))
	must(t, w.Rewind())
	if end := a.State().End; end.File != files[1].name {
		t.Fatalf("the archive ends at %s", end)
	}
}

func TestAnchorIsTheLastTransaction(t *testing.T) {
	_, w := openWriter(t, t.TempDir())
	f := gtidSource(t).files[0]
	must(t, w.Begin(f.name, BeginOptions{}))
	written, want := int64(4), int64(4)
	for i, boundary := range f.boundaries {
		_, err := w.Write(f.data[written:boundary])
		must(t, errors.Join(err, w.Sync()))
		if i > 0 && i < len(f.boundaries)-1 { // the last event is a Rotate
			want = written
		}
		written = boundary
		if got, err := w.Anchor(context.Background()); err != nil || got.Offset != want {
			t.Fatalf("at %d the anchor is %s, %v; want %d", boundary, got, err, want)
		}
	}
}

// longLog repeats the transactions of a log that has neither GTIDs nor checksums.
func longLog(t *testing.T, size int) rigFile {
	t.Helper()
	f := recordedSource(t, "mysql-5.7-statement", "mysql-bin.000004").files[0]
	data := slices.Clone(f.data)
	for len(data) < size {
		data = append(data, f.data[f.boundaries[0]:]...)
	}
	return newRigFile(f.name, data)
}

func TestSumsFindRotInEachBlockWithoutTheIndex(t *testing.T) {
	s := simSource{files: []rigFile{longLog(t, 200_000)}}
	base, f := s.fetched(t, s.end().Offset), s.files[0]
	must(t, base.Remove(archiveDir+"/.binlogd/index/"+f.name+".idx"))
	for at := 300; at < len(f.data); at += 20_000 {
		must(t, s.checkRot(withFile(t, base, archiveDir+"/"+f.name, flipped(f.data, at)), f, at))
	}
}

func TestLiveReadersGetEveryByteOnce(t *testing.T) {
	s := simSource{files: []rigFile{longLog(t, 5<<20)}}
	a, w, err := openForWriting(context.Background(), vfstest.New(1), archiveDir, Options{})
	must(t, err)
	defer a.Close()
	f := s.files[0]
	must(t, writeFile(w, rigFile{name: f.name, data: f.data[:f.boundaries[0]]}, false))
	var readers sync.WaitGroup
	for range 4 {
		c, err := a.OpenCursor(t.Context(), w.End())
		must(t, err)
		readers.Go(func() {
			defer c.Close()
			if got, err := readUntil(t.Context(), c, s.end()); err != nil || !bytes.Equal(got, f.data[f.boundaries[0]:]) {
				t.Errorf("read %d bytes that are not those written: %v", len(got), err)
			}
		})
	}
	for piece := range slices.Chunk(f.data[f.boundaries[0]:], 9001) {
		_, err := w.Write(piece)
		must(t, errors.Join(err, w.Sync()))
	}
	readers.Wait()
}

func readUntil(ctx context.Context, c *Cursor, end binlog.Position) ([]byte, error) {
	var got bytes.Buffer
	for c.offset < end.Offset {
		changed := c.archive.Changed()
		_, err := c.Next(ctx)
		if errors.Is(err, io.EOF) {
			<-changed
		} else if err = errors.Join(err, c.Send(ctx, &got)); err != nil {
			return nil, err
		}
	}
	return got.Bytes(), nil
}

func TestSuppliedFileIsSyncedBeforeItIsServed(t *testing.T) {
	f, d := gtidSource(t).files[0], vfstest.New(1)
	must(t, errors.Join(d.MkdirAll("/logs"), vfs.WriteFile(d, "/logs/"+f.name, f.data), vfs.Sync(d, "/logs"), vfs.Sync(d, "/")))
	a, err := open(t.Context(), d, "/logs", Options{StateDir: "/state"})
	must(t, err)
	defer a.Close()
	for seed := range uint64(20) {
		if left, _ := vfs.ReadFile(d.AfterPowerLoss(seed), "/logs/"+f.name); !bytes.Equal(left, f.data) {
			t.Fatalf("%s is served, and a power cut leaves %d bytes", a.State().End, len(left))
		}
	}
}
