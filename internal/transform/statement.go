package transform

import (
	"cmp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A statement is SQL that is being changed, from a log or from a dump.
type statement struct {
	// scope has the definitions from before it.
	scope
	text    []byte
	session sqlparse.Session
	effect  sqlparse.Effect
	// charset is that of its strings, or nil for UTF-8.
	charset *charset.Charset
	masker  *masker
	// inDump is whether it is a dump's, which has every value, and fires no trigger.
	inDump bool

	references []sqlparse.Reference
	edits      []edit
	// dropped is whether the reader gets none of it, and unchecked whether it needs foreign_key_checks=0.
	dropped, unchecked bool
}

// An edit replaces the text between two offsets.
type edit struct {
	start, end int
	text       string
}

// rewrite decides what the reader gets.
func (s *statement) rewrite() error {
	s.references = sqlparse.References(s.text, s.session)
	var err error
	switch {
	case !s.hides():
	case s.effect.Kind == sqlparse.Unknown:
		err = refuse("binlogd cannot tell which tables the statement changes; %s", logRows)
	case s.effect.Kind == sqlparse.Control:
	case len(s.effect.Tables) == 0:
		s.filterOther()
	default:
		err = s.filterTables()
	}
	if err != nil || s.dropped {
		return err
	}
	return s.renameDatabases()
}

const logRows = "set binlog_format=ROW on the source, and seed the replica from a later dump"

// filterOther takes a statement that changes no table.
func (s *statement) filterOther() {
	switch verb := s.effect.Verb; {
	case strings.HasSuffix(verb, "TABLESPACE"), strings.HasSuffix(verb, "LOGFILE"):
	case verb == "GRANT" || verb == "REVOKE": // which fail for a table that does not exist
		s.dropped = !s.Sees(accounts) || len(s.references) > 0 && !s.seesObject(s.references[0])
	case len(s.references) > 0 && verb != "FLUSH":
		s.dropped = !s.Sees(table.Name{Database: s.references[0].Database})
		if trigger := s.references[0]; verb == "DROP TRIGGER" && s.splits(trigger.Database) && !s.hasWord("EXISTS", trigger.Start) {
			s.edits = append(s.edits, edit{trigger.Start, trigger.Start, " IF EXISTS "}) // its table may be excluded
		}
	case strings.HasSuffix(verb, "DATABASE"):
		s.dropped = !s.Sees(table.Name{Database: s.session.Database})
	default:
		s.dropped = !s.Sees(accounts)
	}
}

func (s *statement) seesObject(r sqlparse.Reference) bool {
	if r.Kind == sqlparse.ToRoutine {
		r.Name = ""
	}
	return s.Sees(r.Table)
}

// hasWord reports whether a keyword comes before an offset.
func (s *statement) hasWord(word string, before int) bool {
	p := sqlparse.NewParser(s.text[:before], s.session)
	return p.SkipTo(word)
}

func (s *statement) filterTables() error {
	written := s.effect.Tables
	hidden := slices.IndexFunc(written, func(name table.Name) bool { return !s.Sees(name) })
	seen := slices.IndexFunc(written, s.Sees)
	switch {
	case seen < 0:
		s.dropped = true
		return s.checkDropped()
	case hidden >= 0 && !s.dropFromList():
		return errAcross(written[seen], written[hidden])
	case s.effect.Verb == "ANALYZE TABLE":
		// A histogram can be given with its values.
		s.dropped = s.hasWord("USING", len(s.text)) && len(s.masks) > 0
		return nil
	case s.effect.Verb == "DROP VIEW" && s.filters() && len(s.references) > 0 && !s.hasWord("EXISTS", len(s.text)): // which may have been left out
		at := sqlparse.NewParser(s.text, s.session)
		at.SkipTo("VIEW")
		s.edits = slices.Insert(s.edits, 0, edit{at.Token.End(), at.Token.End(), " IF EXISTS "})
		return nil
	case s.effect.Kind == sqlparse.Admin, s.isList(), s.effect.Verb == "CREATE TRIGGER": // whose body a server does not check
		return nil
	}
	err := s.checkReads()
	if err != nil && strings.HasSuffix(s.effect.Verb, " VIEW") { // A view of an excluded table is left out too.
		view := s.SentName(written[0])
		s.edits, s.references = []edit{{0, len(s.text), "DROP VIEW IF EXISTS " + sqlparse.QuoteName(view.Database) + "." + sqlparse.QuoteName(view.Name)}}, nil
		return nil
	} else if err != nil || !s.effect.Kind.Has(sqlparse.DML) {
		return err
	}
	return cmp.Or(s.checkSent(), s.maskValues())
}

func errAcross(seen, hidden table.Name) error {
	return refuse("the statement involves both %s, which is included, and %s, which is excluded; exclude both, or neither", format(seen), format(hidden))
}

// isList reports whether the statement does the same to each of its tables or, for RENAME, to each pair.
func (s *statement) isList() bool {
	verb, _, _ := strings.Cut(s.effect.Verb, " ")
	return slices.Contains([]string{"DROP", "RENAME", "ANALYZE", "OPTIMIZE", "REPAIR"}, verb) && s.effect.Verb != "DROP INDEX"
}

// dropFromList removes the excluded tables from a list. It reports false if the statement has none, or renames across the boundary.
func (s *statement) dropFromList() bool {
	size := 1
	if s.effect.Verb == "RENAME TABLE" {
		size = 2
	}
	if !s.isList() || len(s.references)%size != 0 {
		return false
	}
	var kept []sqlparse.Reference
	for i := 0; i < len(s.references); i += size {
		first, last := s.references[i], s.references[i+size-1]
		switch {
		case s.Sees(first.Table) != s.Sees(last.Table):
			return false
		case s.Sees(first.Table):
			kept = append(kept, s.references[i:i+size]...)
		case kept != nil: // with the comma before it
			s.edits = append(s.edits, edit{s.references[i-1].End, last.End, " "})
		case i+size < len(s.references):
			s.edits = append(s.edits, edit{first.Start, s.references[i+size].Start, " "})
		}
	}
	s.references = kept
	return kept != nil
}

// checkReads refuses a statement that needs a table which the replica lacks.
func (s *statement) checkReads() error {
	for _, r := range s.references {
		if s.Sees(r.Table) {
			continue
		}
		// A name that no table has is one that the statement defines itself.
		if _, mayExist := s.history.Table(r.Table, s.at); r.Kind == sqlparse.ToTable && mayExist && !isSystemView(r.Database) {
			return errAcross(s.effect.Tables[0], r.Table)
		}
		s.unchecked = s.unchecked || r.Kind == sqlparse.ToParent
	}
	if name := s.effect.Tables[0]; s.lacksParent(s.table(name).Definition) && !s.effect.Kind.Has(sqlparse.Delete) {
		s.unchecked = s.unchecked || !s.effect.Kind.Has(sqlparse.Update) || !s.cascadesOnUpdate(name)
	}
	return nil
}

func isSystemView(database string) bool {
	return schema.IsSystemDatabase(database) && database != accounts.Database
}

func (s *statement) renameDatabases() error {
	for _, name := range s.effect.Tables {
		if err := s.checkName(name.Database); err != nil && s.Sees(name) {
			return err
		}
	}
	for _, r := range s.references {
		if r.Kind == sqlparse.ToDatabase {
			if err := s.checkName(r.Database); err != nil {
				return err
			}
		}
		if sent := s.sentName(r.Database); r.Qualifier.Kind != sqlparse.EOF && sent != r.Database {
			s.edits = append(s.edits, edit{r.Qualifier.Offset, r.Qualifier.End(), sqlparse.QuoteName(sent)})
		}
	}
	return nil
}

// appendEdited appends the text with its edits made.
func (s *statement) appendEdited(dst []byte) []byte {
	slices.SortStableFunc(s.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	copied := 0
	for _, e := range s.edits {
		dst, copied = append(append(dst, s.text[copied:max(copied, e.start)]...), e.text...), max(copied, e.end)
	}
	return append(dst, s.text[copied:]...)
}

// checkResult refuses DDL after which the masks no longer work. after has the definitions from then on.
func (s *statement) checkResult(after scope) error {
	if s.dropped || !s.hides() || !s.effect.Kind.Has(sqlparse.DDL) {
		return nil
	}
	var first []*columnMask
	for i, name := range s.effect.Tables {
		t, exists := after.history.Table(name, after.at)
		if !exists || !s.Sees(name) || t.Definition == nil { // if unknown, its rows are refused
			continue
		}
		masks, err := after.masksOf(t)
		if err != nil {
			return err
		}
		if s.effect.Verb != "ALTER TABLE" {
			continue
		}
		before, _ := s.masksOf(s.table(name)) // see checkRenamed
		if i == 0 {
			first = masks
		} else if s.effect.DropsRows && !slices.EqualFunc(first, masks, sameMethod) {
			return refuse("the statement exchanges rows between %s and %s, whose masks differ; give both the same", format(s.effect.Tables[0]), format(name))
		}
		if err := cmp.Or(checkAlter(before, masks, t.Definition), after.checkStillMatch(before, masks)); err != nil {
			return err
		}
	}
	return s.checkRenamed()
}

func sameMethod(a, b *columnMask) bool {
	return a == b || a != nil && b != nil && a.method == b.method && a.constant == b.constant
}

// checkRenamed refuses to give a masked name to rows that were sent as they are.
func (s *statement) checkRenamed() error {
	if s.effect.Verb != "RENAME TABLE" && s.effect.Verb != "ALTER TABLE" {
		return nil
	}
	for _, name := range s.effect.Tables {
		if t := s.table(name); t.Definition != nil && s.Sees(name) {
			if _, err := s.masksOf(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkStillMatch refuses an ALTER TABLE that has dropped a rule's last column, whose values may go to another from now on.
func (s scope) checkStillMatch(before, after []*columnMask) error {
	for _, m := range before {
		if m == nil || m.pattern.Tables == nil || m.optional || slices.ContainsFunc(after, func(other *columnMask) bool { return other != nil && other.maskRule == m.maskRule }) {
			continue
		}
		if !s.matchesAncestor(m.maskRule, s.history.Names()) {
			return refuse("after this statement the mask %s matches no column; put optional: before it, which still masks the earlier rows, "+
				"and mask any column that has those values now", m.maskRule)
		}
	}
	return nil
}
