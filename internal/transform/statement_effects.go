package transform

import (
	"regexp"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A statement that changes rows may do more than its text says: through a view, a trigger, a stored
// function or a foreign key. The replica repeats those effects only if it runs the statement.

// checkDropped refuses to leave out a statement that may have changed an included table.
func (s *statement) checkDropped() error {
	if !s.effect.Kind.Has(sqlparse.DML) || s.inDump {
		return nil
	}
	for _, name := range s.effect.Tables {
		if s.effect.Kind.Has(sqlparse.DDL) {
			break
		}
		if cause := s.hiddenEffect(name, s.splits(name.Database)); cause != "" {
			return refuse("a statement on the excluded %s may change included tables, because %s; %s", format(name), cause, logRows)
		}
	}
	if function := s.storedFunction(); function != "" {
		return refuse("a statement on the excluded %s calls %.64s, which may change included tables; %s", format(s.effect.Tables[0]), function, logRows)
	}
	return s.checkCascades()
}

// checkSent refuses to send a statement that may put real values into a masked column.
func (s *statement) checkSent() error {
	if s.inDump {
		return nil
	}
	for _, name := range s.effect.Tables {
		if cause := s.hiddenEffect(name, s.masksIn(table.Name{Database: name.Database})); cause != "" && len(s.masks) > 0 && !s.effect.Kind.Has(sqlparse.DDL) {
			return refuse("a statement on %s may change masked columns, because %s; %s", format(name), cause, logRows)
		}
	}
	if len(s.masks) > 0 {
		if err := s.checkValuesSent(); err != nil {
			return err
		}
		s.dropComments()
	}
	return s.checkCascades()
}

// checkValuesSent refuses the other ways in which a statement may use real values, or masked ones in their place.
func (s *statement) checkValuesSent() error {
	if function := s.storedFunction(); function != "" {
		return refuse("a statement on %s calls %.64s, which may read or change masked columns; %s", format(s.effect.Tables[0]), function, logRows)
	}
	isTemporary := func(name table.Name) bool {
		t, _ := s.history.Table(name, s.at)
		return !t.Present && !schema.IsSystemDatabase(name.Database) && s.masksIn(table.Name{Database: name.Database})
	}
	if i := slices.IndexFunc(s.effect.Tables, isTemporary); i >= 0 && (s.effect.Temporary || !s.effect.Kind.Has(sqlparse.DDL)) {
		for p := sqlparse.NewParser(s.text, s.session); p.Token.Kind != sqlparse.EOF; p.Advance() {
			if p.Token.Kind == sqlparse.String || p.Token.Is("@", "VALUES", "VALUE") {
				return refuse("a statement gives values to %s, a temporary table, which may be those of a masked column; %s", format(s.effect.Tables[i]), logRows)
			}
		}
	}
	return nil
}

// plainComment matches those that no server executes.
var plainComment = regexp.MustCompile(`(?s)/\*(?:[^!M]|M[^!]).*?\*/|(?:--\s|#)[^\n]*`)

// dropComments leaves out those in which applications note a user or a request.
func (s *statement) dropComments() {
	from := 0
	for p := sqlparse.NewParser(s.text, s.session); ; p.Advance() {
		to := p.Token.Offset
		if p.Token.Kind == sqlparse.EOF {
			to = len(s.text)
		}
		if to-from > 1 {
			for _, at := range plainComment.FindAllIndex(s.text[from:to], -1) {
				s.edits = append(s.edits, edit{from + at[0], from + at[1], " "})
			}
		}
		if from = p.Token.End(); p.Token.Kind == sqlparse.EOF {
			return
		}
	}
}

// hiddenEffect says why a statement on a table may change others, or is empty. Triggers that are not
// known count only if they matter.
func (s *statement) hiddenEffect(name table.Name, matters bool) (cause string) {
	t, exists := s.history.Table(name, s.at)
	switch {
	case t.View:
		return "it is a view"
	case fires(t, s.effect.Kind):
		return "it has a trigger"
	case s.notSecret && s.history.IsDumped(name.Database): // with its triggers, as a backup is
	case t.Triggers == nil && exists && matters && !schema.IsSystemDatabase(name.Database):
		return "binlogd cannot see its triggers without GRANT TRIGGER"
	}
	return ""
}

// fires reports whether a table is known to have a trigger for one of some kinds of change.
func fires(t schema.Table, kinds sqlparse.Kind) bool {
	return slices.ContainsFunc(t.Triggers, func(trigger table.Trigger) bool { return hasName(kinds.Names(), trigger.Event) })
}

func (s *statement) checkCascades() error {
	for _, name := range s.effect.Tables {
		if lost := s.lostCascadeOf(name, rows.Delete); s.effect.Kind.Has(sqlparse.Delete) && lost.refusal != nil {
			return lost.refusal
		}
		if !s.effect.Kind.Has(sqlparse.Update) {
			continue
		}
		lost := s.lostCascadeOf(name, rows.Update)
		if lost.refusal != nil && (lost.columns == nil || slices.ContainsFunc(assignedColumns(s.text, s.session), func(c string) bool { return hasName(lost.columns, c) })) {
			return lost.refusal
		}
	}
	return nil
}

// assignedColumns returns those that an UPDATE, or ON DUPLICATE KEY UPDATE, may set.
func assignedColumns(text []byte, session sqlparse.Session) (columns []string) {
	p := sqlparse.NewParser(text, session)
	p.SkipSetStatement()
	if !p.SkipTo("SET", "DUPLICATE") {
		return nil
	}
	for ; p.Token.Kind != sqlparse.EOF && !p.Token.Is("WHERE"); p.Skip() {
		if p.Token.IsName() && p.Peek().Is("=", ":") {
			columns = append(columns, p.Unquote(p.Token))
		}
	}
	return columns
}

// storedFunction returns the name of one that the statement may call in a database of the reader's, or "".
func (s *statement) storedFunction() string {
	if i := slices.IndexFunc(s.references, func(r sqlparse.Reference) bool { return r.Kind == sqlparse.ToRoutine && s.seesObject(r) }); i >= 0 {
		return s.references[i].Name
	}
	if s.session.Database == "" || !s.Sees(table.Name{Database: s.session.Database}) {
		return ""
	}
	next := 0
	for p := sqlparse.NewParser(s.text, s.session); p.Token.Kind != sqlparse.EOF; p.Advance() {
		for next < len(s.references) && s.references[next].End <= p.Token.Offset {
			next++
		}
		isTable := next < len(s.references) && s.references[next].Start <= p.Token.Offset
		if p.Token.IsName() && !isTable && p.Peek().Is("(") && !sqlparse.IsBuiltIn(p.Unquote(p.Token)) {
			return p.Unquote(p.Token)
		}
	}
	return ""
}
