package transform

import (
	"cmp"
	"context"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func (s *Stream) addQuery(ctx context.Context, e *decode.Event) error {
	s.endStatement()
	q, err := event.ParseQuery(e.Format, e.Data)
	if err != nil {
		return e.Errorf("%w", err)
	}
	if verb, xid := binlog.ParseVerb(q.Statement); verb != binlog.VerbOther {
		err := s.addControl(ctx, e, verb, string(xid))
		s.putQuery(e, q, 0, false)
		return err
	}
	s.ForgetTables()
	s.noteSerial()
	if !s.transform.HidesLog() {
		err := s.keep()
		s.put(e)
		return err
	}
	st, err := s.rewriteQuery(ctx, e, &q)
	if err != nil || st.dropped {
		s.context.Reset()
		return err
	}
	if err := s.releaseContext(); err != nil {
		return err
	}
	var options event.Options
	if st.unchecked {
		options = event.NoForeignKeyChecks
	}
	s.putQuery(e, q, options, len(st.edits) > 0)
	return nil
}

// rewriteQuery changes q's Statement, unless the reader gets none of it.
func (s *Stream) rewriteQuery(ctx context.Context, e *decode.Event, q *event.Query) (*statement, error) {
	status, err := q.Status()
	if err == nil {
		err = s.decoder.History.Extend(ctx, binlog.Position{File: e.Position.File, Offset: e.End})
	}
	if err != nil {
		return nil, e.Errorf("%w", err)
	}
	var isText bool
	s.text, isText = q.AppendText(s.text[:0], &status)
	st := &statement{
		scope: s.scopeAt(e.Position), text: s.text, effect: q.Effect(s.text, isText, &status), masker: s.masker,
		session: sqlparse.Session{Database: string(q.Database), SQLMode: status.SQLMode.Bits, MariaDB: e.Format.Version.MariaDB},
	}
	client := charset.OfCollation(uint32(status.ClientCharset))
	converted := client != nil && client != charset.Binary && !client.IsUTF8() && !charset.IsASCII(q.Statement)
	if converted && !isText {
		return nil, refuse("its statement is not valid in its character set, %s; %s", client.Name, logRows)
	} else if client == charset.Binary {
		st.charset = client
	}
	if err := cmp.Or(st.rewrite(), st.checkResult(s.scopeAt(inside(e)))); err != nil || len(st.edits) == 0 {
		return st, err
	}
	edited, fits := st.appendEdited(nil), true
	if q.Statement = edited; client != nil && !client.IsUTF8() {
		q.Statement, fits = client.AppendEncoded(nil, edited)
	}
	if !fits {
		return nil, refuse("its statement is in %s, which lacks a character of a new name or a constant; choose another", client.Name)
	}
	return st, nil
}

func (s *Stream) releaseContext() error {
	if err := s.keep(); err != nil || s.context.Size() == 0 {
		return err
	}
	defer s.context.Reset()
	return s.context.Each(func(e binlog.Event) error {
		s.out = append(s.out, e...)
		return s.keep()
	})
}

// putQuery renames the databases beside the statement, and turns options on.
func (s *Stream) putQuery(e *decode.Event, q event.Query, options event.Options, edited bool) {
	t := s.transform
	if len(t.renames) == 0 && options == 0 && !edited {
		s.put(e)
		return
	}
	q.StatusVars, q.Database = q.EditStatus(options, t.sentName), []byte(t.sentName(string(q.Database)))
	kind := e.Data.Type()
	if kind == binlog.TypeQueryCompressed {
		kind = binlog.TypeQuery
	}
	s.built = q.AppendBody(s.built[:0])
	s.putBody(e, kind, s.built)
}
