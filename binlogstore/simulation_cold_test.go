package binlogstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/compressor"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore/objstoretest"
	"github.com/binlogd/binlogd/binlogstore/internal/remote"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/vfs/vfstest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const bucketURL = "s3://backups/db1"

// A machine is a machine's disk and a bucket.
type machine struct {
	disk  *vfstest.Disk
	store *objstoretest.Store
}

func newMachine() machine { return machine{vfstest.New(0), &objstoretest.Store{}} }

func (w machine) withNewDisk() machine { return machine{vfstest.New(0), w.store} }

func (w machine) options() Options {
	return Options{
		StateDir: "/state", Bucket: bucketURL, Sources: []string{"primary:3306"}, UploadEvery: time.Millisecond,
		dial: func(objstore.Location, string) (objstore.Store, error) { return w.store, nil },
	}
}

// A coldWriter does an uploader's jobs one at a time, when it is told to.
type coldWriter struct {
	*Archive
	*remote.Uploader
	w *Writer
}

func (w machine) openWriter() (coldWriter, error) {
	a, writer, err := openForWriting(context.Background(), w.disk, archiveDir, w.options())
	if err != nil {
		return coldWriter{}, err
	}
	a.SetColdPolicy(ColdPolicy{KeepLocal: 1})
	return coldWriter{a, a.bucket.Uploader(), writer}, nil
}

func (w machine) openReader() (*Archive, error) {
	return open(context.Background(), vfstest.New(0), bucketURL, w.options())
}

// round does every job, though an earlier one fails, as they do side by side.
func (c coldWriter) round() (err error) {
	ctx := context.Background()
	if err = c.KeepClaim(ctx); !c.Claimed() {
		return err
	}
	return errors.Join(err, c.SendPieces(ctx), compressor.CompressOld(ctx, c.files, time.Now()), c.SendFiles(ctx), c.SendPieces(ctx), c.Free(ctx), c.CleanUp(ctx))
}

// feed appends what the archive lacks of the first n transactions, which end its last file.
func feed(w *Writer, log binlogtest.Log, n int) error {
	if err := errors.Join(w.Rewind(), w.SetSource(Source{Address: "primary:3306"})); err != nil {
		return err
	}
	for _, f := range prefixOf(log, n) {
		var err error
		from := w.End()
		if f.Name > from.File {
			from, err = binlog.Position{File: f.Name, Offset: 4}, w.Begin(f.Name, BeginOptions{})
		}
		if f.Name == from.File && from.Offset < int64(len(f.Data)) && err == nil {
			_, err = w.Write(f.Data[from.Offset:])
		}
		if err = cmp.Or(err, w.Sync()); err != nil {
			return err
		}
	}
	return nil
}

func prefixOf(log binlogtest.Log, n int) []binlogtest.File {
	last := log.Transactions[n-1]
	files := slices.Clone(log.Files[:1+slices.IndexFunc(log.Files, func(f binlogtest.File) bool { return f.Name == last.File })])
	files[len(files)-1].Data = files[len(files)-1].Data[:last.End]
	return files
}

func endOf(log binlogtest.Log, n int) binlog.Position {
	return binlog.Position{File: log.Transactions[n-1].File, Offset: log.Transactions[n-1].End}
}

// checkPrefix wants the log's own bytes, without a break, from the archive's start,
// which is not after first, to a boundary that is not before least.
func checkPrefix(a *Archive, log binlogtest.Log, first string, least binlog.Position) error {
	got, err := readAllFiles(a)
	start, end := a.Overview().Start.File, a.State().End
	if err != nil || before(end, least) || start > first && least.File != "" {
		return errors.Join(err, fmt.Errorf("the archive runs from %q to %s, and should from %s to %s", start, end, first, least))
	}
	for _, f := range log.Files {
		want := f.Data
		if f.Name < start || f.Name > end.File {
			want = nil
		} else if f.Name == end.File {
			if want = want[:end.Offset]; !slices.Contains(f.Boundaries, end.Offset) {
				return fmt.Errorf("the archive ends at %s, inside a transaction", end)
			}
		}
		if string(got[f.Name]) != string(want) {
			return fmt.Errorf("%s reads as %d bytes that are not the %d written", f.Name, len(got[f.Name]), len(want))
		}
	}
	return nil
}

func (w machine) writer(t *testing.T) coldWriter {
	t.Helper()
	c, err := w.openWriter()
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (w machine) reader(t *testing.T) *Archive {
	t.Helper()
	a, err := w.openReader()
	must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func (c coldWriter) upload(t *testing.T, log binlogtest.Log, n int) {
	t.Helper()
	must(t, cmp.Or(feed(c.w, log, n), c.round()))
}

// uploaded returns a world in which all of the log is in the bucket, and its older files only there.
func uploaded(t *testing.T, log binlogtest.Log) (machine, coldWriter) {
	t.Helper()
	w := newMachine()
	c := w.writer(t)
	c.upload(t, log, len(log.Transactions))
	return w, c
}

func wantAll(t *testing.T, a *Archive, log binlogtest.Log) {
	t.Helper()
	must(t, checkPrefix(a, log, log.Files[0].Name, endOf(log, len(log.Transactions))))
}

func (w machine) count(request string) *atomic.Int64 {
	var n atomic.Int64
	w.store.SetHook(func(r, _ string) error {
		if strings.HasPrefix(r, request) {
			n.Add(1)
		}
		return nil
	})
	return &n
}

var errDown = errors.New("the bucket is down")

func (w machine) goDown() { w.store.SetHook(func(_, _ string) error { return errDown }) }

func smallLog() binlogtest.Log {
	return binlogtest.Generate(binlogtest.Options{Seed: 3, Files: 4, Transactions: 5})
}

// A follower keeps what one cursor has delivered.
type follower struct {
	*Cursor
	files map[string][]byte
}

func followFromStart(t *testing.T, a *Archive) follower {
	t.Helper()
	c, err := a.OpenCursor(t.Context(), binlog.Position{Offset: 4})
	must(t, err)
	t.Cleanup(c.Close)
	return follower{c, map[string][]byte{}}
}

// read takes up to so many spans.
func (f follower) read(t *testing.T, spans int) {
	t.Helper()
	for range spans {
		span, err := f.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		out := bytes.NewBuffer(f.files[span.Position.File])
		if span.Head != nil {
			out.WriteString(binlog.Magic + string(span.Head.Description))
		}
		must(t, f.Send(t.Context(), out))
		f.files[span.Position.File] = out.Bytes()
	}
}

func (f follower) wantAll(t *testing.T, log binlogtest.Log) {
	t.Helper()
	f.read(t, 1<<30)
	for _, file := range prefixOf(log, len(log.Transactions)) {
		if !bytes.Equal(f.files[file.Name], file.Data) {
			t.Fatalf("%s was delivered as %d bytes that are not the %d written", file.Name, len(f.files[file.Name]), len(file.Data))
		}
	}
}

func indexPath(name string) string {
	return filepath.Join(archiveDir, localdir.StateDirName, "index", name+string(sidecar.BlockIndex))
}

func storedCatalog(store objstore.Store) *catalog.Catalog {
	c, _, err := catalog.Read(context.Background(), catalog.Store{Store: store}, nil)
	if err != nil {
		panic(err)
	}
	return c
}
