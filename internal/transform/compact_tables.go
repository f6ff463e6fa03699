package transform

import (
	"cmp"
	"context"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// needs reports whether a span may have something for the reader, or something that stops its stream.
func (s scope) needs(span *binlogstore.Span) bool {
	for database, name := range span.Tables() {
		name := table.Name{Database: database, Name: name}
		if s.Sees(name) || s.lostCascadeOf(name, rows.Delete).refusal != nil || s.lostCascadeOf(name, rows.Update).refusal != nil {
			return true
		}
	}
	return span.MayHoldStatements()
}

// Needs is false for a span of which the reader gets only empty transactions. t may be nil.
func (t *Transform) Needs(history *schema.History, span *binlogstore.Span) bool {
	return scope{Transform: t, history: history, at: span.Position}.needs(span)
}

// asBarrier leaves an error for the reader's own Stream to report.
func asBarrier(err error) error {
	if err != nil {
		return errBarrier
	}
	return nil
}

func (c *Compactor) addTableMap(ctx context.Context, e *decode.Event) error {
	if err := c.stream.addTableMap(ctx, e); err != nil {
		return cmp.Or(ctx.Err(), errBarrier)
	}
	m := c.stream.mapped[len(c.stream.mapped)-1]
	if m.plan.hidden || c.mapped[m.plan.logged] != nil {
		return nil
	}
	t := c.tables[m.plan.name]
	if t == nil {
		t = newNetTable(c.stream.scopeAt(inside(e)), c.stream.decoder.Mapped().Definition, m.plan.logged)
		t.inOrder = t.inOrder || c.inOrder[m.plan.name] || c.cascading && (t.hasForeignKeys || !c.knowsForeignKeys())
		c.tables[m.plan.name] = t
	}
	c.mapped[m.plan.logged] = t
	return nil
}

func (c *Compactor) addRows(e *decode.Event) error {
	changes, err := c.stream.decoder.Open(e.Format, e.Data)
	if err != nil {
		return errBarrier
	}
	t, name := c.mapped[changes.Table], table.Name{Database: changes.Table.Database, Name: changes.Table.Name}
	damage := c.repairs.at(e.Position)
	switch {
	case t == nil || changes.Empty(): // it is excluded
		return asBarrier(c.stream.addRows(e))
	case !c.Merges, !isPlainInnoDB(t.defined), damage != nil && damage.of(name) != nil:
		return errBarrier
	case !c.cascading && changes.Kind != rows.Insert && changes.Flags&rows.NoForeignKeyChecks == 0 && (!c.knowsForeignKeys() || t.mayCascade(changes)):
		if c.count >= minBetweenCascades {
			return errBarrier
		}
		c.cascading = true
		return errAgain
	}
	if c.merged = true; t.inOrder {
		return asBarrier(c.stream.addRows(e))
	}
	if changes.Flags&rows.StatementEnd != 0 {
		c.stream.endStatement()
	}
	added, merged := t.add(changes)
	if c.netBytes += added; !merged {
		c.inOrder[name] = true
		return errAgain
	}
	return nil
}

// knowsForeignKeys reports whether every table that the reader has is known with its foreign keys.
func (c *Compactor) knowsForeignKeys() bool {
	if c.knowsAllKeys == nil {
		s := c.stream.scopeAt(c.currentAt)
		databases, complete := s.history.Databases(s.at)
		complete = complete && !slices.ContainsFunc(databases, func(d schema.Database) bool { return !d.Complete && !schema.IsSystemDatabase(d.Name) })
		c.knowsAllKeys = new(complete && !slices.ContainsFunc(s.history.Names(), func(name table.Name) bool {
			t, exists := s.history.Table(name, s.at)
			return exists && !t.View && !t.Definition.KnowsForeignKeys() && s.Sees(name) && !schema.IsSystemDatabase(name.Database)
		}))
	}
	return *c.knowsAllKeys
}
