package rowchange

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Backup is a dump, as mysqldump or mariadb-dump writes it.
type Backup struct {
	Path string
	// At is where in the archive it was taken.
	At binlog.Position
}

// mayBeTyped finds what text does not give the SQL type of in JSON: a number, a date, a time or bytes.
var mayBeTyped = regexp.MustCompile(`(?:^|[\[ ])-?\d|"-?\d+[-:]\d|"base64:type`)

// A loader reads a dump's rows into a [Cascades].
type loader struct {
	*Cascades
	tables *tables
	// lacking has the followed tables whose data is in the dump, and says why that may not be all of it, or is empty.
	lacking map[*followed]string

	parser        rows.Parser
	logged, image Image
	inexact       []byte
}

// Load reads the wanted rows of the followed tables from a backup, before a pass that starts there.
func (c *Cascades) Load(ctx context.Context, r *Reader, backup Backup) error {
	file, err := os.Open(backup.Path)
	if err != nil {
		return fmt.Errorf("--backup: %w", err)
	}
	defer file.Close()
	l := loader{Cascades: c, tables: r.tables, lacking: map[*followed]string{}}
	session, err := dumpfile.Read(ctx, file, l.read)
	if err == nil && !session.Finished {
		err = errors.New("it lacks the lines with which a dump ends, so it may be truncated; give a whole dump, written without --compact")
	}
	if err != nil {
		return fmt.Errorf("--backup %s: %w", backup.Path, err)
	}
	for _, t := range c.tables {
		switch reason, found := l.lacking[t]; {
		case t.StageAt(backup.At) == nil || t.knownFrom.File != "" || t.losses > 0:
		case found:
			t.unseen = reason
		default:
			t.unseen = "the backup does not have its rows"
		}
	}
	return nil
}

func (l *loader) read(next dumpfile.Statement, session *dumpfile.Session) error {
	if name, partial, found := session.BeginsData(next); found {
		t, _ := l.tables.at(name, l.start)
		l.noteData(l.Cascades.tables[t], map[bool]string{true: "the backup has only some of its rows (--where)"}[partial])
	}
	insert, isInsert := dumpfile.ParseInsert(next.Text, session.CurrentDatabase())
	if !isInsert {
		return nil
	}
	t, s := l.tables.at(insert.Table, l.start)
	f := l.Cascades.tables[t]
	if f == nil || s.Map == nil || len(f.links) == 0 && l.WantsRow == nil {
		return nil
	}
	l.noteData(f, "the backup has no comments (--skip-comments), which alone would show whether it has all rows")
	columns := s.Definition.InsertedColumns(insert.Columns)
	conversion := newConversion(t, s, s.Map)
	for row, err := range insert.Rows() {
		if err == nil && (len(row) != len(columns) || slices.Contains(columns, -1)) {
			err = fmt.Errorf("a row does not have the columns that %s had at %s", t, l.start)
		}
		if err == nil {
			l.parse(s, columns, row, session)
			l.image = append(l.image[:0], conversion.convert(&l.parser, l.image, l.logged)...)
			if l.wants(f, l.image) {
				err = l.put(f, l.image, l.inexact, l.start)
			} else if slices.ContainsFunc(f.links, func(k *ForeignKey) bool { return k.ChildKey.Lacks(l.image) }) {
				l.lose(f, "a foreign key in the backup cannot be read")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteData keeps the first thing that the dump says of a table's rows.
func (l *loader) noteData(t *followed, lacking string) {
	if _, noted := l.lacking[t]; !noted {
		l.lacking[t] = lacking
	}
}

// parse leaves a value Absent if it is generated, or cannot be read.
func (l *loader) parse(s *Stage, columns []int, row []dumpfile.Literal, session *dumpfile.Session) {
	l.parser.Reset()
	l.logged, l.inexact = l.logged[:0], l.inexact[:0]
	for i := range s.Map.Columns {
		l.logged = append(l.logged, rows.Value{Column: &s.Map.Columns[i]})
	}
	for n, i := range columns {
		c, v := s.Definition.Columns[i], &l.logged[i]
		switch {
		case c.IsComputed():
		case row[n].Kind == dumpfile.Null:
			v.State = rows.Null
		case c.Type != table.Timestamp || session.UTC:
			var exact bool
			if *v, exact = l.value(c, v.Column, row[n], session.Charset); !exact {
				l.inexact = binary.AppendUvarint(l.inexact, uint64(s.Columns[i]))
			}
		}
	}
}

// value reports false if other values would have been dumped as the same text.
func (l *loader) value(c *table.Column, logged *rows.Column, literal dumpfile.Literal, set *charset.Charset) (v rows.Value, exact bool) {
	v, err := c.ParseLiteral(&l.parser, logged, literal, set)
	if err != nil || c.TakesBytes(literal, set) {
		return v, true
	}
	if set == charset.Binary {
		set = logged.Charset
	}
	text, _ := set.Decode(literal.Data, 0)
	switch c.Type {
	case table.Single:
		return v, string(text) == "0" // a server prints six digits of the nine
	case table.JSON:
		printed, err := v.AppendPlain(nil)
		return v, err == nil && bytes.Equal(printed, text) && !mayBeTyped.Match(text)
	case table.Double:
		return v, c.Length == 0
	}
	// A server prints a question mark for each character that the dump's character set lacks.
	return v, !c.Type.HasCharset() || !bytes.ContainsRune(text, '?') || set.CanHold(logged.Charset)
}
