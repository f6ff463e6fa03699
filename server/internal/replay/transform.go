package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// errConflicts matches the error for skips that later transactions build on.
var errConflicts = errors.New("skip those too, stop before them, or set on-conflict to merge to apply them as they were logged")

// ConflictError describes the first few conflicts of a skip.
func ConflictError(conflicts []transform.Conflict) error {
	return fmt.Errorf("later transactions depend on skipped ones; %w: %s", errConflicts, strings.Join(Describe(conflicts), "; "))
}

// Describe returns a line for each of the first conflicts.
func Describe(conflicts []transform.Conflict) (lines []string) {
	for _, c := range conflicts[:min(len(conflicts), transform.MaxConflicts)] {
		lines = append(lines, printable.Line(c.String()))
	}
	if len(conflicts) >= transform.MaxConflicts {
		lines = append(lines, "perhaps more, which `binlogd find --table` can show")
	}
	return lines
}

// Conflicts returns those that have been found before the stop.
func (p *Policy) Conflicts(archive *binlogstore.Archive) []transform.Conflict {
	return p.Repairs.Conflicts(p.Transform, p.end(archive))
}

// end returns how far the account may be sent the archive now.
func (p *Policy) end(archive *binlogstore.Archive) binlog.Position {
	if limit := p.Stop.Known(); limit.Final {
		return limit.At
	}
	return archive.State().End
}

// checkRepairs reads what follows the skips, so that a conflict is refused before anything is sent.
func (r resolver) checkRepairs(ctx context.Context) error {
	p := r.policy
	if err := p.Repairs.ScanTo(ctx, r.definitions, p.end(r.archive)); err != nil {
		return err
	}
	conflicts := p.Conflicts(r.archive)
	if len(conflicts) > 0 && !p.Rules.Merge {
		return ConflictError(conflicts)
	}
	for _, line := range Describe(conflicts) {
		p.Warnings = append(p.Warnings, "Applied as logged, although it depends on a skipped transaction: "+line)
	}
	return nil
}

func (r resolver) checkTransform(ctx context.Context) error {
	p := r.policy
	if p.Transform == nil {
		return nil
	}
	history, err := r.definitions.History(ctx, r.archive.State().End)
	if err != nil {
		return err
	}
	warnings, err := p.Transform.Check(history, p.end(r.archive), binlog.ParseServerVersion(r.archive.State().ServerVersion))
	p.Warnings = append(p.Warnings, warnings...)
	return err
}

// Changes reports whether a reader may get a transaction in another form than it is stored in.
func (p *Policy) Changes(t binlogstore.Transaction) bool {
	return p.Transform != nil || p.Skips.Overlaps(t.Position, t.End) || p.Repairs.Follows(t.Position)
}
