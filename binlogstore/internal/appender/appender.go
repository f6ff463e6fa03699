package appender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/repair"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// defaultFlushSize is how much is gathered before it is written, synced or not.
const defaultFlushSize = 1 << 20

// An Appender appends a source's binlogs to an archive of binlogd's own. Readers
// see nothing before Sync has made it durable, and only whole transactions.
//
// After any error from Begin, Write or Sync, call Rewind and continue from End. An
// Appender belongs to one goroutine.
type Appender struct {
	archive *fileset.Set
	repairs *repair.Repairer
	// idle is whether nothing will be fetched.
	idle      bool
	lock      io.Closer // nil while a replaced directory cannot be locked
	mark      vfs.File  // nil until first written
	FlushSize int
	heldDirectory

	// current is the newest file that readers know, and draft a file that has
	// been begun and has yet to be synced. Either may be nil.
	current, pending *activeFile
	// origin and acceptGap are the draft's.
	origin    manifest.Origin
	acceptGap bool
	// recovered is whether current has been checked and repaired since the
	// archive was opened.
	recovered bool
	err       error
}

// End returns the end of what is durable, or the zero Position if nothing is.
func (w *Appender) End() binlog.Position {
	if w.current == nil {
		return binlog.Position{}
	}
	return w.current.At(w.current.synced.End)
}

// NextFile returns the file that the Rotate at End names, if there is one.
func (w *Appender) NextFile() string {
	if w.current == nil {
		return ""
	}
	return w.current.synced.Next
}

// BeginOptions say on what terms a Writer or a Rewriter takes a file.
type BeginOptions struct {
	// AcceptGap takes the file even if transactions before it are missing, and
	// records the gap.
	AcceptGap bool
}

// Begin finishes the current file at its last whole transaction. What is written
// next are the events of the named file, from its Format_description on.
//
// A file that does not continue the archive is refused, here or by Write once its
// head shows that, with a Problem of the kind ProblemGap, unless opts accept that.
func (w *Appender) Begin(name string, opts BeginOptions) error {
	return w.BeginFrom(name, manifest.Origin{Source: w.Source()}, opts.AcceptGap)
}

// NextName returns the name for a file that follows the one being written.
func (w *Appender) NextName() string {
	if f := w.target(); f != nil {
		return f.WithNumber(f.synced.NextNumber(f.Number))
	}
	return "binlog.000001"
}

// BeginFrom is Begin for a file of the given origin.
func (w *Appender) BeginFrom(name string, from manifest.Origin, acceptGap bool) error {
	_, corrupt := errors.AsType[*logfile.Problem](w.err)
	if corrupt && acceptGap && w.current != nil && w.current.corruption != nil {
		w.err = nil
	}
	if w.err == nil {
		w.err = w.begin(name, acceptGap)
		w.origin = from
	}
	return w.err
}

func (w *Appender) begin(name string, acceptGap bool) error {
	parsed, numbered := binlog.ParseFileName(name)
	if !numbered || !manifest.FetchedName.MatchString(name) || len(name) > 220 {
		return &logfile.Problem{Kind: logfile.ProblemDamage, Position: w.End(), Message: fmt.Sprintf("%.100q is not the name of a binlog file", name)}
	}
	if err := w.sync(); err != nil {
		return err
	}
	if err := w.check(); err != nil {
		return err
	}
	if err := w.dropUnsynced(); err != nil {
		return err
	}
	if c := w.current; c != nil {
		if _, used := w.archive.Manifest().OrphansAt(binlog.Position{File: name, Offset: binlog.FirstOffset}); used || parsed.Base != c.Base || parsed.Number <= c.Number {
			return &logfile.Problem{
				Kind: logfile.ProblemGap, Position: w.End(), Resume: binlog.Position{File: name, Offset: binlog.FirstOffset},
				Message: fmt.Sprintf("%s cannot follow %s in one sequence", name, c.Name), Hint: "fetch it into a new directory",
			}
		}
		if err := c.finish(); err != nil {
			return err
		}
	}
	if err := w.freeName(name); err != nil {
		return err
	}
	w.pending, w.acceptGap = newActiveFile(w.archive, parsed), acceptGap
	_, err := w.Write([]byte(binlog.Magic))
	return err
}

// Write takes the next bytes of the file, in pieces of any size, and verifies
// them. Invalid ones are refused with a Problem of the kind ProblemDamage.
func (w *Appender) Write(data []byte) (int, error) {
	if w.err == nil {
		w.err = w.write(data)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}

func (w *Appender) target() *activeFile {
	if w.pending != nil {
		return w.pending
	}
	return w.current
}

func (w *Appender) write(data []byte) error {
	f := w.target()
	if f == nil {
		return errors.New("no file has been begun")
	}
	if damage := f.builder.Add(data); damage != nil {
		what := fmt.Sprintf("what arrived for %s is invalid: %v", f.At(damage.At), damage.Cause)
		return &logfile.Problem{Kind: logfile.ProblemDamage, Position: f.At(damage.Offset), Message: what}
	}
	if len(f.buffered)+len(data) > cap(f.buffered) {
		f.buffered = slices.Grow(f.buffered, len(f.buffered)+len(data)) // append's smaller steps leave megabytes of garbage
	}
	f.buffered = append(f.buffered, data...)
	if admitted, err := w.admit(f); err != nil || !admitted || len(f.buffered) < w.FlushSize {
		return err
	}
	return f.flush(f.builder.Offset())
}

// admit lets a new file onto the disk once its head has shown that it belongs.
func (w *Appender) admit(f *activeFile) (bool, error) {
	if f.admitted {
		return true, nil
	}
	x := f.builder.Index()
	head := w.archive.Describe(f.FileName, &x.Summary).View()
	if head.AwaitsHead() {
		return false, nil
	}
	var gap *logfile.Problem
	lost := w.acceptGap && w.origin.File != "" // a rewritten file's number shows no gap
	if c := w.current; c != nil {
		if gap, _ = w.archive.Continuity.BetweenViews(c.File, f.File, c.View(), head); gap != nil && !w.acceptGap {
			return false, gap
		}
	}
	m := w.archive.Manifest()
	if c := w.current; c != nil && c.Number+1 != f.Number {
		m = m.WithoutOriginsFrom(c.Number + 1) // those of files that never came
	}
	m = m.WithFile(f.FileName, w.origin, gap != nil || lost)
	if files := w.archive.List().Files; len(files) > 0 {
		m = m.WithoutOriginsBefore(files[0].Number)
	}
	if err := w.SaveManifest(m); err != nil {
		return false, err
	}
	f.admitted = true
	return true, nil
}

// Sync makes every whole transaction written so far durable, and then shows it
// to readers.
func (w *Appender) Sync() error {
	if w.err == nil {
		w.err = w.sync()
	}
	return w.err
}

func (w *Appender) sync() error {
	f := w.target()
	if f == nil || !f.admitted || f.builder.End() == f.synced.End {
		return nil
	}
	if err := w.checkBeforeSync(); err != nil {
		return err
	}
	x := f.builder.Index()
	if err := f.makeDurable(x); err != nil {
		return err
	}
	w.writeMark(f)
	// Publish after the sync, or a power cut could leave a replica ahead of the
	// archive.
	f.publishSynced(x)
	if f == w.pending {
		w.install(f)
	}
	return nil
}

// writeMark is allowed to fail, as the mark is allowed to lag.
func (w *Appender) writeMark(f *activeFile) {
	var err error
	if w.mark == nil {
		w.mark, err = w.archive.FS.Create(w.archive.Dir.StatePath(localdir.SyncMarkName))
	}
	if err == nil {
		_, err = w.mark.WriteAt(logfile.SyncMark{Number: f.Number, Offset: f.synced.End}.Encode(), 0)
	}
	if err != nil {
		w.archive.Log.WithError(err).Debug("the synced mark lags")
	}
}

// Rewind drops all that is not durable, recovers from an earlier error, and undoes
// what it can of other programs' changes. A *Problem means that the end of the newest
// file is corrupt, so that nothing can be added to it; see NeedsRepair.
func (w *Appender) Rewind() error {
	if localdir.IsDiskFull(w.err) {
		w.repairs.NoteDiskFull()
	}
	w.err = w.rewind()
	return w.err
}

func (w *Appender) rewind() error {
	c := w.current
	if c != nil && c.modified == nil && w.recovered {
		// First, since cutting the file back would hide the change.
		if err := c.check(); err != nil && c.modified == nil {
			return err
		}
	}
	if err := w.dropUnsynced(); err != nil {
		return err
	}
	err := w.checkDirectory()
	if errors.Is(err, fileset.ErrModified) {
		err = w.restoreDirectory(err)
	}
	if err != nil {
		return err
	}
	w.rememberIdentity()
	switch {
	case !w.recovered:
		return w.recover(context.Background())
	case c != nil && c.modified != nil:
		return c.restore(context.Background())
	default:
		return nil
	}
}

// dropUnsynced never syncs again what may have failed to sync: the kernel could
// report success for pages that it has given up on.
func (w *Appender) dropUnsynced() error {
	if w.pending != nil {
		if err := w.pending.remove(); err != nil {
			return err
		}
		w.pending = nil
	}
	if w.current == nil {
		return nil
	}
	return w.current.cutBack()
}

// Close drops what is not durable, and unlocks the directory.
func (w *Appender) Close() error {
	var err error
	if c := w.current; c != nil && w.recovered && w.checkDirectory() == nil && c.isDeleted() {
		err = w.rewind() // the handle is the last that is left of the file
	} else {
		err = w.dropUnsynced()
	}
	if w.current != nil {
		w.current.release()
	}
	w.closeMark()
	if w.lock != nil {
		err = errors.Join(err, w.lock.Close())
	}
	return err
}

func (w *Appender) closeMark() {
	if w.mark != nil {
		_ = w.mark.Close() // the mark may lag
		w.mark = nil
	}
}

// NewestGTID returns the GTID of the archive's last transaction, which is zero if
// that has none or there is none. Any goroutine may call it.
func (w *Appender) NewestGTID() gtid.GTID {
	for _, f := range slices.Backward(w.archive.List().Files) {
		if v := f.View(); v.Transactions > 0 {
			return v.LastGTID
		}
	}
	return gtid.GTID{}
}

// install makes f the archive's newest file.
func (w *Appender) install(f *activeFile) {
	previous := w.current
	w.current, w.pending = f, nil
	if previous != nil {
		previous.release()
	}
	if previous != nil && previous.Number < f.Number {
		w.archive.Rotate(f.File)
	} else {
		w.archive.Resume(f.File)
	}
}

// Current returns the newest file and the index of its durable bytes, or nil if there is none.
func (w *Appender) Current() (*logfile.File, *index.Index) {
	if w.current == nil {
		return nil, nil
	}
	return w.current.File, w.current.synced
}

// Written returns the end of the last whole transaction in the file being written, synced or not.
func (w *Appender) Written() int64 { return w.target().builder.End() }

// Err returns the error that Rewind has yet to recover from, if any.
func (w *Appender) Err() error { return w.err }

// Reopen is Rewind for after the newest file has been replaced on purpose.
func (w *Appender) Reopen() error {
	w.recovered = false
	return w.Rewind()
}
