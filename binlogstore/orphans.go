package binlogstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/rewrite"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// ErrCut ends every cursor that is open when orphans are set aside. A reader that has none of them can open another.
var ErrCut = errors.New("the archive has been cut back to where a new primary's history begins")

// Orphans lists what has been set aside, oldest first. It reads no disk.
func (a *Archive) Orphans() []Orphans { return a.files.Manifest().AllOrphans() }

// OrphansPath returns the directory that has been made for o, or its place in the bucket.
func (a *Archive) OrphansPath(o Orphans) string {
	if !a.files.HasDirectory() {
		return a.ColdStatus().Bucket + "/" + localdir.OrphansName + "/" + o.Name
	}
	return a.files.Dir.OrphansPath(o.Name)
}

// ArchiveOfOrphans returns the directory of the archive from which those in dir were set aside, or else dir.
func ArchiveOfOrphans(dir string) string {
	orphans := filepath.Dir(filepath.Clean(dir))
	if state := filepath.Dir(orphans); filepath.Base(orphans) == localdir.OrphansName && filepath.Base(state) == localdir.StateDirName {
		return filepath.Dir(state)
	}
	return dir
}

// CheckOrphansAt returns an error that matches ErrNotFound if whoever stands at a position has an orphan.
func (a *Archive) CheckOrphansAt(at binlog.Position) error {
	if o, found := a.files.Manifest().OrphansAt(at); found {
		return a.errOrphans(fmt.Sprintf("%s is after", at), o)
	}
	return nil
}

// CheckOrphansIn is CheckOrphansAt for a history.
func (a *Archive) CheckOrphansIn(has gtid.Set) error {
	for _, o := range a.Orphans() {
		if o.In(has, a.State().Executed) {
			return a.errOrphans("those GTIDs include", o)
		}
	}
	return nil
}

func (a *Archive) errOrphans(subject string, o Orphans) error {
	return logfile.NotFound("%s orphans, which the new primary %s never got (%.100s, from %s on); load a new backup, or undo them from %s as docs/failover.md says",
		subject, o.LackedBy, o.Describe(), o.Cut, a.OrphansPath(o))
}

// A SetAsideRequest says which transactions are orphans.
type SetAsideRequest struct {
	// LackedBy is the address of the new primary, and Lacks reports whether it lacks a transaction.
	LackedBy string
	Lacks    func(gtid.GTID) bool
	// HasAll reports whether it has all of a file's earlier history.
	HasAll func(previous gtid.Set) bool
	// Check may refuse, given the history that would be left.
	Check func(left gtid.Set) error
	// Complete may add to the orphans' own archive, before anything is removed.
	Complete func(ctx context.Context, cut binlog.Position, orphans *Archive) error
}

// SetAside copies the orphans into an archive of their own, and then cuts this one back to the first of them.
// Later transactions that are no orphans have to be fetched again. It is safe across a crash.
func (w *Writer) SetAside(ctx context.Context, request SetAsideRequest) (o Orphans, err error) {
	a := w.archive
	o = Orphans{Time: time.Now().UTC().Truncate(time.Second), LackedBy: request.LackedBy, NextFile: w.unusedName()}
	if o.Cut, err = a.firstOrphan(ctx, request); err != nil {
		return o, err
	}
	left, err := a.GTIDsAt(ctx, o.Cut)
	if err == nil {
		err = request.Check(left)
	}
	if err != nil {
		return o, err
	}
	o.Name, o.Kept = fmt.Sprintf("%s-%d", o.Cut.File, o.Cut.Offset), left.Clone()
	if err := w.copyOrphans(ctx, &o, request); err != nil {
		return o, fmt.Errorf("cannot copy the orphans to %s: %w", a.OrphansPath(o), err)
	}
	if o.GTIDs.Flavor() != gtid.MariaDB {
		o.Kept = gtid.Set{}
	}
	if err := rewrite.DropCheckpoint(a.files); err != nil {
		return o, err
	}
	return o, w.Cut(ctx, o)
}

// unusedName returns the first name that no reader can have as its position.
func (w *Writer) unusedName() string {
	if next := w.NextFile(); next != "" {
		return binlog.NextFileName(next)
	}
	return slices.MaxFunc([]string{w.NextName(), cmp.Or(w.archive.files.Manifest().LastOrphans().NextFile, w.NextName())}, binlog.CompareFileNames)
}

func (a *Archive) firstOrphan(ctx context.Context, request SetAsideRequest) (binlog.Position, error) {
	name, err := a.LastFileWhere(ctx, request.HasAll)
	if err != nil {
		return binlog.Position{}, fmt.Errorf("it lacks transactions from before the archive's first file: %w", err)
	}
	for t, err := range a.Transactions(ctx, binlog.Position{File: name, Offset: binlog.FirstOffset}, nil) {
		if err != nil || !t.GTID.IsZero() && request.Lacks(t.GTID) {
			return t.Position, err
		}
	}
	return binlog.Position{}, logfile.NotFound("the transactions that it lacks are in none of the archive's files")
}

func (w *Writer) copyOrphans(ctx context.Context, o *Orphans, request SetAsideRequest) (err error) {
	dir := w.archive.OrphansPath(*o)
	removeFiles(w.fs, dir) // left by a crash, since the archive still has the orphans
	orphans, into, err := openForWriting(ctx, w.fs, dir, Options{Keys: w.archive.files.Keys, Idle: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, orphans.Close()) }()
	if err := into.SetSource(w.Source()); err != nil {
		return err
	}
	rewriter, err := into.NewRewriter(ctx)
	if err != nil {
		return err
	}
	if err := w.archive.sendOrphans(ctx, o, request.Lacks, rewriter); err != nil || request.Complete == nil {
		return err
	}
	return request.Complete(ctx, o.Cut, orphans)
}

// sendOrphans gives a Rewriter the orphans as if they were all that the files hold, and completes o.
func (a *Archive) sendOrphans(ctx context.Context, o *Orphans, lacks func(gtid.GTID) bool, r *Rewriter) error {
	c, err := a.OpenCursor(ctx, o.Cut)
	if err != nil {
		return err
	}
	defer c.Close()
	before := o.Kept.Clone()
	for span, err := range c.Spans(ctx, SplitAll) {
		switch {
		case err != nil:
		case span.Kind == SpanHead:
			head := span.Head
			if err = r.Begin(binlog.Position{File: span.Position.File, Offset: binlog.FirstOffset}, BeginOptions{}); err == nil {
				_, err = r.Write(slices.Concat(head.Description, binlog.NewPreviousGTIDs(head.Format, head.Description, before.Union(o.GTIDs))))
			}
		case span.Kind != SpanTransaction:
		case !span.GTID.IsZero() && !lacks(span.GTID):
			o.Kept.Add(span.GTID)
		default:
			if err = c.Send(ctx, r); span.Ends {
				o.GTIDs.Add(span.GTID)
				o.Transactions++
			}
		}
		if err != nil {
			return err
		}
	}
	return r.Sync()
}

// encryptOrphans encrypts those that were set aside before the archive had keys.
func (w *Writer) encryptOrphans(ctx context.Context) error {
	for _, o := range w.archive.Orphans() {
		dir := w.archive.OrphansPath(o)
		if m, _ := manifest.Read(w.fs, filepath.Join(dir, localdir.StateDirName, localdir.ManifestName)); m == nil { // the operator has removed them
			continue
		}
		orphans, _, err := openForWriting(ctx, w.fs, dir, Options{Keys: w.archive.files.Keys, Idle: true})
		if err != nil {
			return err
		}
		if err := errors.Join(orphans.encryptInPlace(ctx, time.Now().Add(time.Hour)), orphans.Close()); err != nil {
			return err
		}
	}
	return nil
}

// checkOrphansKeys returns a KeyError unless keys open all the orphans that are still in the directory.
func (w *Writer) checkOrphansKeys(keys *Keys) error {
	for _, o := range w.archive.Orphans() {
		if err := checkKeys(w.fs, w.archive.OrphansPath(o), Options{Keys: keys}); err != nil {
			return err
		}
	}
	return nil
}

// removeFiles leaves the directories. A file that stays shows when the archive is opened.
func removeFiles(fsys vfs.FS, dir string) {
	names, _ := fsys.List(dir)
	for _, name := range names {
		if path := filepath.Join(dir, name); name == localdir.StateDirName || name == "index" {
			removeFiles(fsys, path)
		} else {
			_ = fsys.Remove(path)
		}
	}
}
