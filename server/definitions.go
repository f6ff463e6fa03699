package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/dump"
	"github.com/binlogd/binlogd/server/internal/query"
)

// A definitionView answers one statement's questions about tables, for the position of its client.
type definitionView struct {
	query.View
	account string
	// dumps are the account's running ones that have been sent something.
	dumps []runningDump
}

type runningDump struct {
	first, last binlog.Position
	sent        *dump.SentTables
}

// definitions returns the view at the position of the account's running dump, or else at end. A
// client that holds a lock is about to start a dump of its own there.
func (s *session) definitions(ctx context.Context, end binlog.Position, locked bool) (_ *query.View, err error) {
	v := &definitionView{account: s.client.user}
	v.At, v.Current, v.Transform = end, v.table, s.transform()
	for _, client := range s.server.clients.all() {
		if locked || client.user != s.client.user || client.dump == nil || !client.dump.mayAsk {
			continue
		}
		if p := client.dump.progress(); p.First.File != "" {
			v.dumps = append(v.dumps, runningDump{p.First, p.Last, client.dump.sent})
		}
	}
	if len(v.dumps) > 0 {
		v.At = slices.MaxFunc(v.dumps, func(a, b runningDump) int { return a.last.Compare(b.last) }).last
	}
	if v.History, err = s.server.schema.History(ctx, v.At); err != nil {
		return nil, fmt.Errorf("binlogd cannot read table definitions: %w", err)
	}
	return &v.View, nil
}

func (v *definitionView) table(name table.Name, why query.Question) (_ schema.Table, exists bool, _ error) {
	source, seen := v.Source(name, v.At)
	if known, _ := v.History.Table(source, v.At); !seen || !v.Transform.Sees(known.Name) {
		return schema.Table{Name: name}, false, nil
	}
	t, exists, err := v.sourceTable(source, why)
	return v.Sent(t), exists, err
}

func (v *definitionView) sourceTable(name table.Name, why query.Question) (_ schema.Table, exists bool, _ error) {
	current, exists := v.History.Table(name, v.At)
	name = current.Name
	var candidates []schema.Table
	for _, d := range v.dumps {
		found, err := v.candidatesOf(d, name)
		if err != nil {
			return current, false, err
		}
		candidates = append(candidates, found...)
	}
	if len(candidates) == 0 {
		return current, exists, nil
	}
	latest := candidates[len(candidates)-1]
	if slices.ContainsFunc(candidates, func(t schema.Table) bool { return !dump.SameColumns(t, latest) }) {
		return current, false, v.errAmbiguous(name)
	}
	for _, d := range v.dumps {
		if d.sent != nil && why != query.Listing {
			d.sent.Answered(name, why == query.BySelect)
		}
	}
	return latest, true, nil
}

// candidatesOf returns each definition that the reader of a dump could be asking for.
func (v *definitionView) candidatesOf(d runningDump, name table.Name) ([]schema.Table, error) {
	if d.sent == nil {
		versions := v.History.Versions(name, d.first, d.last)
		if slices.ContainsFunc(versions, func(t schema.Table) bool { return t.Present }) {
			versions = slices.DeleteFunc(versions, func(t schema.Table) bool { return !t.Present })
		}
		return versions, nil
	}
	switch t, expected, err := d.sent.Peek(name); {
	case errors.Is(err, dump.ErrAmbiguous):
		return nil, fmt.Errorf("binlogd cannot tell which definition of %s is meant: it changed in the stream, and the client did not ask "+
			"about its earlier rows within %s. Restart the client", name, dump.Grace)
	case expected:
		return []schema.Table{t}, nil
	}
	return v.History.Versions(name, d.last, d.last), nil
}

func (v *definitionView) errAmbiguous(name table.Name) error {
	if v.dumps[0].sent != nil {
		return fmt.Errorf("binlogd cannot tell which definition of %s is meant: the account %q has several streams, in which it differs. "+
			"Give each client an account of its own", name, v.account)
	}
	return fmt.Errorf("binlogd cannot tell which definition of %s is meant: it changes within the stream that the account %q is reading. "+
		"Set cdc: true for that account, or serve with --cdc", name, v.account)
}
