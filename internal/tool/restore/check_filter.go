package restore

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/transform"
)

// checkFilter passes the range through the transform, so that nothing in it stops the restore halfway.
func (r *Restore) checkFilter(ctx context.Context, s *source) Check {
	const name = "filter"
	end := point.EndOf(r.summary.Through)
	history, err := s.config.Schema.History(ctx, end)
	if err != nil {
		return refused(name, "%v", err)
	}
	stream := transform.NewStream(r.archive, r.transform, nil, io.Discard)
	defer stream.Close()
	stream.SetHistory(history)
	ignored := false
	options := decode.Options{Until: end, Skip: func(span *binlogstore.Span) bool { return !r.transform.Needs(history, span) }}
	for e, err := range decode.Events(ctx, r.archive, r.summary.first.Position, options) {
		if err == nil && e.Begins() {
			t := e.Transaction()
			ignored = r.skipOf(t) != nil || r.summary.inBackup.has(t) || r.summary.extraSkips.has(t)
		}
		if err == nil && !ignored {
			err = stream.Add(ctx, e)
		}
		if refusal, ok := errors.AsType[*transform.RefusalError](err); ok {
			if reason, isStatement := refusal.OfStatement(); isStatement {
				return refused(name, "%s; it was logged as a statement, so restore those tables too", reason)
			}
		}
		if err != nil {
			return refused(name, "%v", err)
		}
	}
	return passed(name, "every transaction can be filtered")
}

// checkSelection refuses a mistyped pattern or rename, with which the restore would use up the range's GTIDs for nothing.
func (r *Restore) checkSelection() (checks []Check) {
	given, _ := transform.New(Options{Tables: r.opts.Tables}.rules()) // Prepare has parsed them
	if given == nil || r.tables == nil {
		return nil
	}
	for _, rule := range given.Unmatched(r.tables.Names()) {
		problem := fmt.Sprintf("--%s %s matches no table of the backup or the range", rule.Setting, rule.Value)
		if rule.Setting != "exclude" {
			checks = append(checks, refused("selection", "%s; correct it, with the source's names", problem))
		} else if r.loads {
			checks = append(checks, warning("selection", "%s", problem))
		}
	}
	return checks
}
