package binlogstore

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/appender"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/importer"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/remote"
	"github.com/binlogd/binlogd/binlogstore/internal/rewrite"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/pathguard"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Writer appends a source's binlogs to a managed archive. Readers see nothing
// before Sync has made it durable, and only whole transactions.
//
// After any error from Begin, Write or Sync, call Rewind and continue from End. A
// Writer belongs to one goroutine, and ends with its archive's Close.
type Writer struct {
	*appender.Appender
	archive *Archive
	fs      vfs.FS
}

// OpenForWriting opens or creates an archive that binlogd fills itself. dir must
// be such an archive, or empty, or absent. A crash is recovered from, and a
// second writer is refused. StateDir, BaseName and Follow do not apply.
//
// With a Bucket that holds an archive, an empty directory takes that over once its writer
// has been silent for ten seconds. ctx bounds only such waits for the bucket.
func OpenForWriting(ctx context.Context, dir string, opts Options) (*Archive, *Writer, error) {
	if IsURL(dir) {
		return nil, nil, errors.New("an archive is written in a directory; name one, and give binlogd serve the URL as --bucket")
	}
	if err := pathguard.Archive(dir); err != nil {
		return nil, nil, err
	}
	return openForWriting(ctx, vfs.OS{}, dir, opts)
}

func openForWriting(ctx context.Context, fsys vfs.FS, dir string, opts Options) (*Archive, *Writer, error) {
	if err := checkKeys(fsys, dir, opts); err != nil {
		return nil, nil, err
	}
	w, files, err := appender.Open(fsys, dir, fileset.Config{Log: opts.Log, Keys: opts.Keys.Clone(), Keyring: opts.Keyring}, opts.Idle)
	if err != nil {
		return nil, nil, err
	}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	a := newArchive(files, stop)
	a.writer, a.idle = &Writer{Appender: w, archive: a, fs: fsys}, opts.Idle
	if a.bucket, err = remote.Join(ctx, files, a.bucketConfig(opts.Bucket, opts)); err == nil {
		err = a.startEncrypting()
	}
	if err == nil {
		err = w.Recover(working)
	}
	if err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	files.Go(func() { files.CheckInBackground(working) })
	return a, a.writer, nil
}

// NewRewriter returns a Rewriter for the server that SetSource has named. Call Rewind first.
func (w *Writer) NewRewriter(ctx context.Context) (*Rewriter, error) {
	return rewrite.New(ctx, w.Appender, w.archive.files, searcher{w.archive}, w.Source())
}

// Checkpoint returns where, in the files of the server that SetSource has named, a
// Rewriter can continue. It is the zero Position if that is not known.
func (w *Writer) Checkpoint() binlog.Position {
	return rewrite.CheckpointOf(w.archive.files, w.Source())
}

// ManualStart returns the file from which a Rewriter continues with a source that was joined by hand.
func (w *Writer) ManualStart() (string, error) {
	return rewrite.ManualStart(w.archive.files, w.Source())
}

// Import adds loose binlog files, plain or compressed, in any order and from any
// servers of one history. A directory stands for the binlogs in and below it.
// Import reads them all first, and changes nothing if they cannot be joined. It can be
// interrupted at any moment, and run again. progress may be nil.
//
// The results are in the order of the import, and on an error are those of the
// files that are done.
//
// Source stays as it is. Checkpoint is forgotten if the archive's end changes.
func (w *Writer) Import(ctx context.Context, paths []string, progress ProgressFunc) ([]ImportResult, error) {
	if err := w.CloseCutFile(); err != nil { // or a longer copy of it would bring the orphans back
		return nil, err
	}
	results, err := w.importer().Import(ctx, paths, func(done, total int64) {
		if progress != nil {
			progress("importing", done, total)
		}
	})
	if err == nil {
		err = w.archive.encryptInPlace(ctx, time.Now().Add(time.Hour))
	}
	return results, err
}

func (w *Writer) importer() *importer.Importer {
	return importer.New(w.Appender, w.archive.files, w.archive.bucket, func(files *fileset.Set) importer.Reader {
		return searcher{newArchive(files, nil)}
	})
}

// SetHolesUnused says whether the source's gtid_purged has been found to hold no more than
// the archive knows of. While that is so, a hole between two of the archive's GTIDs is a
// commit that a parallel replica has yet to make, or a number that was never used.
func (w *Writer) SetHolesUnused(unused bool) { w.archive.holesUnused.Store(unused) }

// Anchor returns where to read a source again to see that it still has the
// archive's history: the start of the newest file's last transaction, or of the
// file if it has none.
func (w *Writer) Anchor(ctx context.Context) (binlog.Position, error) {
	f, x := w.Current()
	if f == nil {
		return binlog.Position{}, ErrEmpty
	}
	return w.archive.lastTransactionIn(ctx, f, x)
}

// lastTransactionIn returns the start of the file if it has none.
func (a *Archive) lastTransactionIn(ctx context.Context, f *logfile.File, x *index.Index) (binlog.Position, error) {
	i := x.Len() - 1
	for i > 0 && (x.Block(i).Has(index.Continued) || x.Block(i).Times == index.Times{}) {
		i--
	}
	c, err := a.cursorIn(ctx, a.files.List(), f, max(x.Block(i).Offset, binlog.FirstOffset))
	if err != nil {
		return binlog.Position{}, err
	}
	defer c.Close()
	last := f.At(binlog.FirstOffset)
	for span, err := range c.Spans(ctx, SplitAll) {
		if err != nil {
			return binlog.Position{}, err
		}
		if span.Begins {
			last = span.Position
		}
	}
	return last, nil
}
