package continuity

import (
	"context"
	"fmt"

	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// hasTrustedName reports whether the Writer is giving f its name, or made it of another
// server's file. The events in such a file prove nothing about that name.
func (c *Checker) hasTrustedName(f *logfile.File) bool {
	l := c.archive.List()
	return f.IsActive() || l.Named(f.Name) == f && c.archive.Manifest().OriginOf(f.Number).File != ""
}

// WasRenumbered reports whether v, a view of f, ends with a Rotate that a file of this
// number cannot have. A source that skips numbers writes one too, which is an accepted gap.
func (c *Checker) WasRenumbered(f *logfile.File, v *logfile.View) bool {
	following, numbered := binlog.ParseFileName(v.Next)
	m := c.archive.Manifest()
	return numbered && following.Base == f.Base && following.Number != v.NextNumber(f.Number) &&
		!m.AcceptsGapBefore(v.Next) && (m == nil || !f.IsNewest())
}

// checkName returns the evidence that f was renumbered. If it is not decided, f
// directly follows its predecessor. A file that cannot be read is no evidence.
func (c *Checker) checkName(ctx context.Context, f *logfile.File, l *logfile.List) (evidence string, decided bool) {
	n, err := f.Whole(ctx)
	prev := l.Predecessor(f)
	switch {
	case err == nil && c.WasRenumbered(f, n):
		return fmt.Sprintf("%s ends with a Rotate to %q", f.Name, n.Next), true
	case err != nil || n.Next != "" || prev == nil || !n.Usable():
		return "", true
	}
	p, err := prev.Whole(ctx)
	if err != nil || !p.Usable() || len(p.Damage) > 0 || !LostHistory(p, n).IsEmpty() {
		return "", true
	}
	pair := c.comparePair(ctx, prev, f, p, n)
	switch {
	case pair.accepted():
		return "", true
	case !pair.skipsFile():
		return "", !pair.missing.IsEmpty()
	case c.WasRenumbered(prev, p):
		return "", true // prev may be the only one out of place
	default:
		return fmt.Sprintf("%s is not the file that the server wrote after %s", f.Name, prev.Name), true
	}
}

// CheckName returns a *Problem if Rotate events or GTIDs show that the named file had another number on its server.
func (c *Checker) CheckName(ctx context.Context, name string) error {
	l := c.archive.List()
	named := l.Named(name)
	// A file with no Rotate of its own has the right name if the one before it has.
	for f := named; f != nil && !c.hasTrustedName(f); f = l.Predecessor(f) {
		evidence, decided := c.checkName(ctx, f, l)
		if evidence != "" {
			start := named.At(binlog.FirstOffset)
			return &logfile.Problem{
				Kind: logfile.ProblemGap, Position: start, Resume: start, Hint: restoreNames,
				Message: fmt.Sprintf("%s is not the file that its server gave that name: %s", name, evidence),
			}
		}
		if decided {
			break
		}
	}
	return context.Cause(ctx)
}
