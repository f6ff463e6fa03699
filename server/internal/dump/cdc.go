package dump

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// cdcStream is the state of a dump for an account whose clients ask about tables in mid-stream.
type cdcStream struct {
	tracker *schema.Tracker
	sent    *SentTables
	decoder schema.Decoder
	// rows and ddl are what the current span holds.
	rows []mappedRows
	ddl  []table.Name
}

type mappedRows struct {
	name  table.Name
	id    uint64
	table schema.Table
}

// SentTables returns nil unless the dump is for a CDC account.
func (s *Sender) SentTables() *SentTables {
	if s.cdc == nil {
		return nil
	}
	return s.cdc.sent
}

// chooseForCDC is chooseUnderPolicy for a CDC account.
func (s *Sender) chooseForCDC(ctx context.Context, span *binlogstore.Span) (choice, error) {
	for {
		policy := s.currentPolicy()
		c, err := s.chooseUnderPolicy(ctx, span)
		if (c == send || c == sendTransformed) && err == nil {
			var splits bool
			if splits, err = s.prepareForCDC(ctx, policy, span); splits {
				c = split
			}
		}
		if !errors.Is(err, errReloaded) {
			return c, err
		}
	}
}

// prepareForCDC comes before a span is sent. It splits a run with DDL in it, and holds DDL back until
// the client has asked about the rows that it was sent of the tables that change.
func (s *Sender) prepareForCDC(ctx context.Context, policy *replay.Policy, span *binlogstore.Span) (splits bool, _ error) {
	c := s.cdc
	history, err := c.tracker.History(ctx, span.EndPosition())
	if err != nil {
		return false, err
	}
	hasDDL, err := c.read(ctx, s.source.Archive, history, span)
	switch {
	case err != nil:
		return false, err
	case hasDDL && span.Kind == binlogstore.SpanRun:
		return true, nil
	case hasDDL:
		err = s.awaitQuestions(ctx, policy, func(name table.Name, before schema.Table) bool {
			after, _ := history.Table(name, span.EndPosition())
			return !SameColumns(before, after)
		})
	}
	if err != nil {
		return false, err
	}
	c.sent.noteDDL(c.ddl)
	now := time.Now()
	for _, r := range c.rows {
		if policy.Transform.Sees(r.name) {
			c.sent.noteRows(r.name, r.id, r.table, now)
		}
	}
	return false, nil
}

func (c *cdcStream) read(ctx context.Context, archive *binlogstore.Archive, history *schema.History, span *binlogstore.Span) (hasDDL bool, _ error) {
	if c.decoder.History != history {
		c.decoder = schema.Decoder{History: history, ChecksAll: true}
	}
	c.rows, c.ddl = c.rows[:0], c.ddl[:0]
	for e, err := range decode.Events(ctx, archive, span.Position, decode.Options{Until: span.EndPosition(), EventsOnly: true}) {
		switch {
		case err != nil:
			return false, err
		case e.Data.Type() == binlog.TypeTableMap:
			// An event that cannot be decoded is left for the client to report.
			if t, err := c.decoder.Map(ctx, e); err == nil {
				c.rows = append(c.rows, mappedRows{table.Name{Database: t.Database, Name: t.Name}, t.ID, c.decoder.Mapped()})
			}
		case event.IsQuery(e.Data.Type()):
			effect := effectOf(e)
			if effect.Kind.Has(sqlparse.DDL) || effect.Kind == sqlparse.Unknown && schema.MayChangeDefinitions(e) {
				hasDDL, c.ddl = true, append(c.ddl, effect.Tables...)
			}
		}
	}
	return hasDDL, nil
}

func effectOf(e *decode.Event) sqlparse.Effect {
	q, err := event.ParseQuery(e.Format, e.Data)
	if verb, _ := binlog.ParseVerb(q.Statement); err != nil || verb != binlog.VerbOther {
		return sqlparse.Effect{}
	}
	_, effect := q.Analyze()
	return effect
}

// awaitQuestions waits as long as the client keeps asking about something.
func (s *Sender) awaitQuestions(ctx context.Context, policy *replay.Policy, changes func(table.Name, schema.Table) bool) error {
	sent := s.cdc.sent
	if !sent.awaits(changes, false, time.Now()) {
		return nil
	}
	s.selector.reportSkips()
	if err := s.out.flush(); err != nil {
		return err
	}
	grace := time.NewTimer(Grace)
	defer grace.Stop()
	seen := sent.questions.Load()
	err := s.wait(ctx, policy, grace.C, func() (<-chan struct{}, bool) {
		if asked := sent.questions.Load(); asked != seen {
			seen = asked
			grace.Reset(Grace)
		}
		return sent.asked, !sent.awaits(changes, false, time.Now())
	})
	if err == nil {
		sent.awaits(changes, true, time.Now())
	}
	return err
}
