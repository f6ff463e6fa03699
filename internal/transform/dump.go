package transform

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// DumpOptions are the inputs of [Transform.FilterDump] beside the dump. All may be zero.
type DumpOptions struct {
	// History has reached At, the end of the archive of the dump's server. It shows which columns have
	// been renamed or copied from masked ones, and that no mask is mistyped.
	History *schema.History
	At      binlog.Position
	Version binlog.ServerVersion
	// Warn gets a sentence for each thing that the operator should check.
	Warn func(string)
}

// FilterDump writes a dump with the same changes that a [Stream] makes. Without a History, it writes
// nothing until every mask has matched a column, and holds the output in a temporary file so long.
func (t *Transform) FilterDump(ctx context.Context, in io.Reader, out io.Writer, options DumpOptions) error {
	f := &dumpFilter{
		scope: scope{Transform: t, history: schema.NewHistory(nil, schema.Options{})}, DumpOptions: options, byColumns: map[string][]table.Name{},
		masker: newMasker(t.key), out: bufio.NewWriterSize(out, flushSize), awaitsExcluded: len(t.required) > 0,
		unmatched: slices.DeleteFunc(slices.Clone(t.masks), func(r *maskRule) bool { return r.optional }),
	}
	defer f.held.Reset()
	if options.History != nil {
		if _, err := t.Check(options.History, options.At, options.Version); err != nil {
			return err
		}
		f.archive, f.unmatched, f.awaitsExcluded = &scope{Transform: t, history: options.History, at: options.At}, nil, false
	}
	session, err := dumpfile.Read(ctx, in, f.add)
	switch {
	case err != nil:
	case len(f.history.Names()) == 0:
		err = errors.New("the input defines no table; check that the dump succeeded")
	case f.awaitsExcluded && t.unmatchedExclusion(f.history.Names()) != nil:
		err = refuse("exclude %s matches no table of the dump, so nothing was written; correct it or, if the dump has only some tables, give --archive",
			t.unmatchedExclusion(f.history.Names()))
	case len(f.unmatched) > 0:
		err = refuse("the mask %s matches no column of the dump, so nothing was written; correct it or, if the dump has only some tables, give --archive", f.unmatched[0])
	case session.IsTruncated():
		err = errors.New("the dump lacks the lines with which one ends, so it may be truncated")
	default:
		f.warn()
	}
	return cmp.Or(err, f.out.Flush())
}

// A dumpFilter is the state of [Transform.FilterDump].
type dumpFilter struct {
	scope
	DumpOptions
	masker *masker
	out    *bufio.Writer
	// The output is held for the masks that are unmatched, and while it awaitsExcluded tables.
	unmatched      []*maskRule
	awaitsExcluded bool
	held           tempfile.File
	// byColumns has the tables so far, by the names of their columns.
	byColumns map[string][]table.Name
	// statements counts them, to give each a position.
	statements int64
	buffer     []byte
}

func (f *dumpFilter) add(next dumpfile.Statement, session *dumpfile.Session) error {
	if next.Unfinished && session.ServerVersion != "" {
		return errors.New("the statement has no end; the dump may be truncated")
	}
	f.statements++
	f.at, f.version = binlog.Position{File: "dump", Offset: 2 * f.statements}, binlog.ParseServerVersion(session.ServerVersion)
	f.buffer = f.appendComments(f.buffer[:0], next.Comments, session.CurrentDatabase())
	st := &statement{scope: f.scope, text: next.Text, charset: session.Charset, masker: f.masker, inDump: true}
	st.session = sqlparse.Session{Database: session.CurrentDatabase(), MariaDB: true}
	if err := f.rewrite(st, session); err != nil {
		return err
	}
	if !st.dropped {
		f.buffer = append(st.appendEdited(f.buffer), next.Raw[len(next.Text):]...)
	}
	return f.write(f.buffer)
}

func (f *dumpFilter) rewrite(st *statement, session *dumpfile.Session) error {
	p := sqlparse.NewParser(st.text, st.session)
	switch {
	case !f.HidesLog():
		return nil
	case p.Token.Is("USE", "LOCK") || p.Token.Is("SELECT", "DO") && p.Peek().Is("SETVAL"):
		st.references = sqlparse.References(st.text, st.session)
		if st.dropped = slices.ContainsFunc(st.references, func(r sqlparse.Reference) bool { return !f.Sees(r.Table) }); st.dropped {
			return nil
		}
		return st.renameDatabases()
	case p.Token.Kind == sqlparse.EOF, p.Token.Is("UNLOCK", "CHANGE", "STOP", "START", "RESET"), p.Token.Is("SET") && !p.Peek().Is("STATEMENT", "PASSWORD", "DEFAULT"):
		return nil
	}
	st.effect = sqlparse.Analyze(st.text, st.session)
	if st.effect.Kind == sqlparse.Unknown && f.hides() {
		if st.session.Database == "" {
			return errors.New("no database is selected; dump with --databases")
		}
		return errors.New("binlogd cannot tell which tables the statement changes; give a file that mysqldump wrote")
	}
	if err := st.rewrite(); err != nil || !ddl.MayDefine(st.text, true) {
		return err
	}
	after := f.scope
	after.at.Offset++
	f.history.Apply(st.text, &ddl.Session{Version: f.version, Database: st.session.Database, Printed: session.ServerVersion != ""}, st.at)
	if err := st.checkResult(after); err != nil || st.effect.Verb != "CREATE TABLE" {
		return err
	}
	created := after.table(st.effect.Tables[0])
	if err := f.checkCopies(created.Definition); err != nil {
		return err
	}
	return f.noteMatches(created)
}

// noteMatches releases the output once a table has the last column that a mask has been waiting for.
func (f *dumpFilter) noteMatches(t schema.Table) error {
	if !f.holds() {
		return nil
	}
	f.awaitsExcluded = f.awaitsExcluded && (!f.required.Match(t.Name.Database, t.Name.Name) && f.unmatchedExclusion(nil) != nil || f.unmatchedExclusion(f.history.Names()) != nil)
	if f.unmatched = slices.DeleteFunc(f.unmatched, func(r *maskRule) bool { return f.matchesColumn(r, t.Name, t.Definition) }); f.holds() {
		return nil
	}
	defer f.held.Reset()
	_, err := io.Copy(f.out, io.NewSectionReader(&f.held, 0, f.held.Size()))
	return err
}

func (f *dumpFilter) holds() bool { return len(f.unmatched) > 0 || f.awaitsExcluded }

func (f *dumpFilter) write(text []byte) (err error) {
	if f.holds() {
		_, err = f.held.Write(text)
	} else {
		_, err = f.out.Write(text)
	}
	return err
}

var (
	tableComment    = regexp.MustCompile("^-- .* for (?:table|view|sequence) (`.+`)\\s*$")
	databaseComment = regexp.MustCompile("^-- (?:Current Database: `(.+)`|Dumping \\w+ for database '(.+)'|Host: .*Database: ([^\r\n]+))\\s*$")
)

// appendComments leaves out those about excluded tables, and the condition of --where, which may have masked values.
func (f *dumpFilter) appendComments(dst, comments []byte, database string) []byte {
	if !bytes.Contains(comments, []byte("--")) {
		return append(dst, comments...)
	}
	for line := range bytes.Lines(comments) {
		if match := tableComment.FindSubmatch(line); match != nil {
			if p := sqlparse.NewParser(match[1], sqlparse.Session{Database: database}); !f.Sees(p.Table()) {
				continue
			}
		} else if at := databaseComment.FindSubmatchIndex(line); at != nil {
			at = slices.DeleteFunc(at[2:], func(offset int) bool { return offset < 0 })
			name := string(line[at[0]:at[1]])
			if !f.Sees(table.Name{Database: name}) {
				continue
			}
			line = slices.Concat(line[:at[0]], []byte(printable.Line(f.sentName(name))), line[at[1]:])
		} else if bytes.HasPrefix(line, []byte("-- WHERE: ")) && f.hides() {
			line = []byte("-- WHERE: \n")
		}
		dst = append(dst, line...)
	}
	return dst
}

// warn names the patterns that matched nothing.
func (f *dumpFilter) warn() {
	if f.Warn != nil {
		for _, rule := range f.Unmatched(f.history.Names()) {
			f.Warn(rule.warning())
		}
	}
}

// checkCopies refuses two tables with the same columns, of which one would reveal what is hidden in the other.
// A dump does not show whether that is a copy.
func (f *dumpFilter) checkCopies(d *table.Definition) error {
	if d == nil || f.archive != nil || !f.keepsSecrets() {
		return nil
	}
	var columns strings.Builder
	for _, c := range d.Columns {
		columns.WriteString(sqlparse.QuoteName(c.Name))
	}
	for _, other := range f.byColumns[columns.String()] {
		if err := cmp.Or(f.checkCopy(d, d.Name, other), f.checkCopy(d, other, d.Name)); err != nil {
			return err
		}
	}
	f.byColumns[columns.String()] = append(f.byColumns[columns.String()], d.Name)
	return nil
}

// checkCopy takes two tables that have the columns of d.
func (f *dumpFilter) checkCopy(d *table.Definition, copied, model table.Name) error {
	reveals := func(c *table.Column) bool {
		return f.ruleNaming(copied, c.Name) == nil && (!f.Sees(model) || f.ruleNaming(model, c.Name).masks())
	}
	if copied.Database != model.Database || !f.Sees(copied) || !slices.ContainsFunc(d.Columns, reveals) {
		return nil
	}
	return refuse("%s has the same columns as the masked or excluded %s, and may be a copy; exclude it, give its columns a mask, "+
		"which may be keep, or give --archive", format(copied), format(model))
}
