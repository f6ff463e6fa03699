package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/appender"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Rewriter continues the archive from a server whose files are not the
// archive's. Each incoming file that has transactions which the archive lacks
// becomes the archive's next file: with the archive's own list of GTIDs at its
// head, those transactions alone, and positions and checksums made anew.
//
// Since it drops what the archive has, reading a file again does no harm, and a
// crash needs no recovery beyond the Writer's. After any error, drop the Rewriter
// and call the Writer's Rewind.
type Rewriter struct {
	// Transformed, which is set before Begin, is whether the source has changed the transactions. Each
	// then ends where its last event says, and may come in another form after a reconnect.
	Transformed bool

	w       *appender.Appender
	files   *fileset.Set
	archive Archive
	source  manifest.Source
	events  binlog.Cutter
	gtidDeduper
	manualJoin
	acceptGap, warned bool

	// at is the source's position of the next event, and whole that after the last
	// whole transaction or other event.
	at, whole   binlog.Position
	scanner     binlog.Scanner
	description binlog.Event
	// open is whether the incoming file has an archive file to go to, and skipped
	// whether it had transactions before the first that went there.
	open, skipped bool

	// keep, began and hash are of the transaction under way. out gathers the
	// events to write, the next of which goes at outAt.
	keep  bool
	began binlog.Position
	hash  uint32
	// repeated is set from the first to the second event of a transaction with the GTID newest.
	repeated *Fingerprint
	// stated is the end position in the header of its latest event.
	stated uint32
	out    []byte
	outAt  int64
	large  binlog.Restamper

	// expected is the transaction that must come first, and last the latest whole.
	expected, last Checkpoint
	synced         binlog.Position
}

// An Archive looks into the archive that is being continued.
type Archive interface {
	// Logged returns the flavor of the archive's files, and the history that they list or hold.
	Logged() (gtid.Flavor, gtid.Set)
	// Fingerprint returns that of the transaction with a GTID.
	Fingerprint(ctx context.Context, g gtid.GTID) (Fingerprint, error)
}

// New returns a Rewriter that appends to files, through w, what it is sent of source. Call w.Rewind first.
func New(ctx context.Context, w *appender.Appender, files *fileset.Set, archive Archive, source manifest.Source) (*Rewriter, error) {
	r := &Rewriter{w: w, files: files, archive: archive, source: source}
	return r, r.load(ctx, w, archive)
}

// Begin says that the next bytes are the Format_description of the source's file,
// and then its events from a position on. That is the file's start or the Writer's
// Checkpoint, whose transaction must then come first, unchanged.
//
// A file that comes after transactions which the archive lacks is refused by Write
// with a Problem of the kind ProblemGap, unless opts accept that.
func (r *Rewriter) Begin(from binlog.Position, opts appender.BeginOptions) error {
	if err := cmp.Or(r.checkExpectedCame(), r.leaveManual()); err != nil {
		return err
	}
	if err := errors.Join(r.Sync(), r.w.Rewind()); err != nil {
		return err
	}
	if _, numbered := binlog.ParseFileName(from.File); !r.source.IsImport() && (!numbered || !manifest.FetchedName.MatchString(from.File)) {
		return &logfile.Problem{Kind: logfile.ProblemDamage, Position: r.w.End(), Message: fmt.Sprintf("%.100q is not the name of a binlog file", from.File)}
	}
	if from.Offset != binlog.FirstOffset {
		if r.expected = readCheckpoint(r.files, r.source); r.expected.Start != from {
			return fmt.Errorf("%s is neither the start of a file nor the checkpoint", from)
		}
	}
	if !r.source.IsImport() {
		if err := r.w.SaveManifest(r.files.Manifest().WithSourceFile(r.source, from.File)); err != nil {
			return err
		}
	}
	r.at, r.acceptGap = from, opts.AcceptGap
	r.events, r.scanner, r.description = binlog.Cutter{}, binlog.Scanner{}, nil
	r.open, r.skipped, r.keep, r.out = false, from.Offset != binlog.FirstOffset, false, r.out[:0]
	return nil
}

func (r *Rewriter) checkExpectedCame() error {
	if r.expected.Start.File == "" {
		return nil
	}
	return r.diverged(fmt.Sprintf("it no longer has the transaction that was fetched from %s", r.expected.Start))
}

func (r *Rewriter) diverged(how string) error {
	return &logfile.Problem{
		Kind: logfile.ProblemGap, Position: r.w.End(), Message: "the incoming history differs from the archive's: " + how,
		Hint: "keep the two in separate directories",
	}
}

// Write takes the next bytes, in pieces of any size, and verifies them.
func (r *Rewriter) Write(data []byte) (int, error) {
	for piece, err := range r.events.Cut(data) {
		switch {
		case err != nil:
			err = r.errInvalid(err)
		case piece.Begins:
			err = r.beginEvent(piece)
		default:
			err = r.continueEvent(piece)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(data), r.flush()
}

func (r *Rewriter) errInvalid(cause error) error {
	return &logfile.Problem{Kind: logfile.ProblemDamage, Position: r.w.End(), Message: fmt.Sprintf("what arrived for %s is invalid: %v", r.at, cause)}
}

func (r *Rewriter) flush() error {
	if len(r.out) == 0 {
		return nil
	}
	_, err := r.w.Write(r.out)
	r.out = r.out[:0]
	return err
}

func (r *Rewriter) beginEvent(piece binlog.Piece) error {
	e := binlog.Event(piece.Data)
	if isDescription := e.Type() == binlog.TypeFormatDescription; isDescription != (r.description == nil) {
		return r.errInvalid(errors.New("a file has one Format_description, at its start"))
	}
	if piece.Ends {
		if err := r.scanner.Format().Verify(e); err != nil {
			return r.errInvalid(err)
		}
	}
	step, err := r.scanner.Scan(e)
	switch {
	case err != nil:
		return r.errInvalid(err)
	case step == binlog.Outside && piece.Ends:
		return r.eventOutsideTransaction(e)
	case step == binlog.Outside:
		r.keep = false
	case step&binlog.Begins != 0:
		if err := r.beginTransaction(e); err != nil {
			return err
		}
	case r.repeated != nil:
		if !r.newestPrint.Matches(r.repeated.WithSecond(e)) {
			return r.diverged(fmt.Sprintf("its %s is another transaction than the archive's", r.newest))
		}
		r.repeated = nil
	}
	r.stated = e.EndPosition()
	r.large.Begin(r.scanner.Format(), e.Size(), r.outAt)
	return r.continueEvent(piece)
}

func (r *Rewriter) continueEvent(piece binlog.Piece) (err error) {
	r.hash = index.Checksum(r.hash, piece.Data)
	r.at.Offset += int64(len(piece.Data))
	before := len(r.out)
	if r.keep || !piece.Begins || !piece.Ends { // a whole event has been verified
		if r.out, err = r.large.Append(r.out, piece); err != nil {
			return r.errInvalid(err)
		}
	}
	if r.keep {
		r.outAt += int64(len(piece.Data))
	} else {
		r.out = r.out[:before]
	}
	if piece.Ends && !r.scanner.InTransaction() {
		return r.endTransaction()
	}
	return nil
}

func (r *Rewriter) beginTransaction(opening binlog.Event) (err error) {
	g := r.scanner.GTID()
	r.began, r.hash, r.repeated = r.at, 0, nil
	switch {
	case r.isManual():
		r.keep, err = r.keepsManual(g)
	case g.IsZero():
		return &logfile.Problem{
			Kind: logfile.ProblemGap, Position: r.w.End(), Hint: "keep its server's files in a directory of their own",
			Message: fmt.Sprintf("the transaction at %s has no GTID, so nothing can show whether the archive has it", r.at),
		}
	default:
		r.keep = r.lacks(g)
	}
	if r.keep {
		r.noteJump(g)
	}
	if r.keep && !r.open {
		return r.openFile()
	}
	r.skipped = r.skipped || !r.keep
	if !r.keep && !g.IsZero() && g == r.newest {
		r.repeated = new(FingerprintOf(opening, &r.scanner))
	}
	return err
}

func (r *Rewriter) endTransaction() error {
	if r.Transformed && r.began.File != "" {
		r.at.Offset = r.began.Offset + int64(r.stated-uint32(r.began.Offset))
	}
	r.whole = r.at
	if r.began.File == "" {
		return nil // it was a large event outside any transaction
	}
	r.last, r.began = Checkpoint{Source: r.source, Start: r.began, Hash: r.hash, Count: r.seen}, binlog.Position{}
	if r.last.GTID, r.last.Transformed = r.scanner.GTID().String(), r.Transformed; r.expected.Start.File != "" && !r.expected.isRepeatedBy(r.last) {
		r.last = Checkpoint{}
		return r.checkExpectedCame()
	}
	if !r.expected.Level.IsEmpty() { // only now, or the checkpoint's own transaction would count as new
		r.enter(r.expected.Level, gtid.Set{})
	}
	r.expected = Checkpoint{}
	r.passed(r.scanner.GTID(), r.keep)
	return nil
}

// eventOutsideTransaction keeps only what closes a file. Binlog_checkpoint events name the
// source's files, and no replica needs them.
func (r *Rewriter) eventOutsideTransaction(e binlog.Event) error {
	format := r.scanner.Format()
	if e.Type() != binlog.TypeFormatDescription || r.at.Offset == binlog.FirstOffset {
		r.at.Offset += int64(len(e))
	}
	r.whole = r.at
	switch e.Type() {
	case binlog.TypeFormatDescription:
		return r.describe(e)
	case binlog.TypePreviousGTIDs, binlog.TypeGTIDList:
		previous, err := format.ParsePreviousGTIDs(e)
		if err != nil {
			return r.errInvalid(err)
		} else if r.isManual() {
			return nil
		}
		return r.follow(previous)
	case binlog.TypeRotate:
		r.closeFile(binlog.WithBody(format, e, binlog.RotateBody(binlog.Position{File: r.w.NextName(), Offset: binlog.FirstOffset})))
	case binlog.TypeStop:
		r.closeFile(e)
	}
	return r.checkExpectedCame()
}

func (r *Rewriter) describe(e binlog.Event) error {
	format := r.scanner.Format()
	if flavor, _ := r.archive.Logged(); flavor != 0 && flavor != format.Flavor() {
		return r.diverged(fmt.Sprintf("it is %s's, and the archive is %s's", format.Flavor(), flavor))
	}
	r.description = slices.Clone(e)
	r.description.SetFlags(e.Flags() &^ binlog.FlagInUse)
	// After a reconnect the same incoming file continues in the same archive file.
	if c, synced := r.w.Current(); c != nil && !synced.Closed && !r.w.EndsAtCut() {
		o := r.files.Manifest().OriginOf(c.Number)
		r.open = o.File == r.at.File && o.Source.SameServer(r.source) && synced.Description.Timestamp() == e.Timestamp() &&
			synced.Format.Checksum == format.Checksum
		r.outAt = synced.End
	}
	if r.isManual() {
		return r.enterManual()
	}
	return nil
}

// follow takes the incoming file's list of the transactions before it.
func (r *Rewriter) follow(previous gtid.Set) error {
	missing := r.dropSuperseded(previous.Unreached(r.history).Subtract(r.unlogged))
	if !missing.IsEmpty() && !r.acceptGap && r.w.End().File != "" {
		return &logfile.Problem{
			Kind: logfile.ProblemGap, Position: r.w.End(), Missing: missing, Hint: "import them from a backup or from another server's binlogs",
			Message: fmt.Sprintf("%s comes after transactions that the archive lacks", r.at.File),
		}
	}
	r.enter(previous, missing)
	r.open = r.open && missing.IsEmpty() // only a head can say what is missing
	return nil
}

// dropSuperseded leaves out the MariaDB GTIDs that lie before the archive's last in
// their domain. A server lists each of its forerunners for ever, and one that was
// built from a backup lists none, so they are no sign of a gap.
func (r *Rewriter) dropSuperseded(missing gtid.Set) gtid.Set {
	due := missing.WithoutSuperseded(r.history)
	if !due.Equal(missing) && !r.warned {
		r.warned = true
		r.files.Log.Warnf("%s lists %.300s, from before the archive's end and not in it: that is older history, or else "+
			"writes on that server alone, which are not fetched", r.at.File, missing)
	}
	return due
}

// noteJump warns of numbers that MariaDB skips, which may be a hole in its log.
func (r *Rewriter) noteJump(g gtid.GTID) {
	if last, known := r.history.LastInDomain(g.Domain); known && g.Flavor == gtid.MariaDB && g.Number > last.Number+1 && !r.level[authorOf(g)] {
		r.files.Log.Warnf("%s continues with %s after the archive's %s: if transactions lay between, that server did not log them", r.at.File, g, last)
	}
}

// openFile begins the archive's next file.
func (r *Rewriter) openFile() error {
	if err := cmp.Or(r.flush(), r.w.CloseCutFile()); err != nil {
		return err
	}
	if r.isManual() {
		if err := r.w.CloseOpenFile(r.description.Timestamp()); err != nil {
			return err
		}
	}
	o := manifest.Origin{Source: r.source, File: r.at.File}
	if err := r.w.BeginFrom(r.w.NextName(), o, !r.missing.IsEmpty()); err != nil {
		return err
	}
	if r.skipped {
		binlog.ClearCreated(r.description) // saves the replicas' temporary tables
	}
	r.open, r.outAt, r.missing = true, binlog.FirstOffset, gtid.Set{}
	r.emit(r.description)
	r.emit(binlog.NewPreviousGTIDs(r.scanner.Format(), r.description, r.history))
	return nil
}

func (r *Rewriter) closeFile(e binlog.Event) {
	if r.open {
		r.emit(e)
		r.open = false
	}
}

// emit adds a small event to the output.
func (r *Rewriter) emit(e binlog.Event) {
	r.out = append(r.out, e...)
	r.outAt += int64(len(e))
	copied := binlog.Event(r.out[len(r.out)-len(e):])
	copied.SetEndPosition(uint32(r.outAt))
	r.scanner.Format().Seal(copied)
}

// Sync is the Writer's, and then moves End and the Writer's Checkpoint on.
func (r *Rewriter) Sync() error {
	if err := r.w.Sync(); err != nil {
		return err
	}
	r.synced = r.whole
	if r.last.Start.File != "" {
		r.last.Level = r.levelTips()
		r.writeCheckpoint(r.last)
		r.last = Checkpoint{}
	}
	return nil
}

// End returns the source's position up to which all is durable in the archive.
func (r *Rewriter) End() binlog.Position { return r.synced }
