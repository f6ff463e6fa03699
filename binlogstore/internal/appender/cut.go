package appender

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Cut removes the orphans, and all after them, from the archive's files. They must have been stored elsewhere.
// Once the manifest has them, the next Rewind or start finishes whatever a failure or a crash has left undone.
func (w *Appender) Cut(ctx context.Context, o manifest.Orphans) error {
	if err := w.Rewind(); err != nil {
		return err
	}
	if err := w.beginCut(ctx, o); err != nil {
		return err
	}
	return w.Reopen()
}

// beginCut keeps the lock to the end, so that the file to be cut is neither compressed nor freed in between.
func (w *Appender) beginCut(ctx context.Context, o manifest.Orphans) error {
	a := w.archive
	a.Refreshing.Lock()
	defer a.Refreshing.Unlock()
	f, err := a.List().Resolve(o.Cut.File)
	if err != nil {
		return err
	}
	if v := f.View(); v.InBucket() {
		if err := w.installPrefix(f.Open, f.At(v.End)); err != nil {
			return err
		}
	}
	o.Unfinished = true
	if err := w.SaveManifest(a.Manifest().WithOrphans(o)); err != nil {
		return err
	}
	return w.finishCut(ctx)
}

// finishCut can be repeated after a crash at any point. The caller holds the lock for refreshing.
func (w *Appender) finishCut(ctx context.Context) error {
	a, o := w.archive, w.archive.Manifest().LastOrphans()
	if !o.Unfinished {
		return nil
	}
	if w.current != nil {
		w.current.release()
	}
	w.closeMark()
	w.current, w.recovered = nil, false
	if err := w.cutFiles(o.Cut); err != nil {
		return err
	}
	if err := a.Cut(ctx, o.Cut.File); err != nil {
		return err
	}
	o.Unfinished = false
	return w.SaveManifest(a.Manifest().WithOrphans(o))
}

func (w *Appender) cutFiles(cut binlog.Position) error {
	a := w.archive
	name, _ := binlog.ParseFileName(cut.File)
	mark := logfile.SyncMark{Number: name.Number, Offset: cut.Offset}
	if err := vfs.Replace(a.FS, a.Dir.StatePath(localdir.SyncMarkName), bytes.NewReader(mark.Encode())); err != nil {
		return err
	}
	entries, _, err := a.Dir.List()
	for _, e := range slices.Backward(entries) {
		if err != nil || e.Number < name.Number {
			break
		}
		a.Sidecars.Remove(e.Name)
		_ = a.FS.Remove(a.Dir.SumsPath(e.Name)) // most files have none
		if e.Number > name.Number {
			err = a.Dir.RemoveStored(e.Name, e.Stored)
		} else if err = w.installPrefix(func() (localdir.Content, error) { return localdir.OpenContent(a.FS, e.Stored.Path) }, cut); err == nil {
			err = a.Dir.RemoveCompressed(e.Name, e.Stored)
		}
	}
	return cmp.Or(err, vfs.Sync(a.FS, a.Dir.Path))
}

// installPrefix stores a file as far as end, in plain form.
func (w *Appender) installPrefix(open func() (localdir.Content, error), end binlog.Position) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	if valid, err := w.archive.InstallFile(end.File, io.NewSectionReader(content, 0, end.Offset), end.Offset); err != nil {
		return fmt.Errorf("cannot copy %s past %d: %w", end.File, valid, err)
	}
	return nil
}

// EndsAtCut reports whether nothing has been added since orphans were set aside. Any goroutine may call it.
func (w *Appender) EndsAtCut() bool {
	f := w.archive.List().Newest()
	return f != nil && f.At(f.View().End) == w.archive.Manifest().LastOrphans().Cut
}

// CloseCutFile ends a file that has been cut with a Rotate event, which skips the numbers that the orphans' files had.
// It does nothing unless EndsAtCut.
func (w *Appender) CloseCutFile() error {
	if !w.EndsAtCut() {
		return nil
	}
	o := w.archive.Manifest().LastOrphans()
	return w.closeBefore(o.NextFile, uint32(o.Time.Unix()))
}

// CloseOpenFile ends the newest file with a Rotate event, unless it has an end. Without GTIDs, nothing else
// would tell it from a copy that is cut short.
func (w *Appender) CloseOpenFile(timestamp uint32) error {
	if err := w.Sync(); err != nil || w.current == nil || w.current.synced.Closed {
		return err
	}
	return w.closeBefore(w.NextName(), timestamp)
}

func (w *Appender) closeBefore(next string, timestamp uint32) error {
	if w.current == nil || w.pending != nil {
		return nil
	}
	x := w.current.synced
	header := binlog.Header{Timestamp: timestamp, Type: binlog.TypeRotate, ServerID: x.Description.ServerID(), Flags: index.FlagSkipsNumbers}
	rotate := x.Format.NewEvent(header, binlog.RotateBody(binlog.Position{File: next, Offset: binlog.FirstOffset}))
	rotate.SetEndPosition(uint32(x.End + int64(len(rotate))))
	x.Format.Seal(rotate)
	if _, err := w.Write(rotate); err != nil {
		return err
	}
	return w.Sync()
}
