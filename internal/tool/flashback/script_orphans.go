package flashback

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
)

const orphansPerQuery = 256

// An orphanCheck finds rows of a child table whose parent is missing, among some that the script may have left so.
type orphanCheck struct {
	*rowchange.ForeignKey
	// ofParent is whether the table being undone is the key's parent, and not its child.
	ofParent bool
	// query ends where conditions, of which there are count, continue it.
	query      string
	conditions []byte
	count      int
}

func (w *tableWriter) prepareOrphanChecks() {
	for i, k := range slices.Concat(w.children, w.parents) {
		var joins, present, shown []string
		for n, i := range k.ChildKey.Columns {
			defined := k.Child.Columns[i]
			column := "c." + sqlparse.QuoteName(defined.Name)
			joins, present = append(joins, "p."+sqlparse.QuoteName(k.ParentColumns[n])+" = "+column), append(present, column+" IS NOT NULL")
			if defined.Logged.IsBinary() {
				column = "HEX(" + column + ")"
			}
			shown = append(shown, quoteMessage(" "+printable.Line(defined.Name)+"=")+", CONVERT("+column+" USING utf8mb4)")
		}
		query := fmt.Sprintf("SELECT COALESCE(MIN(CONCAT(%s, %s, %s)), '') INTO @binlogd_found\n  FROM %s AS c LEFT JOIN %s AS p ON %s\n"+
			"  WHERE @binlogd_allow_orphans IS NULL AND p.%s IS NULL AND %s AND (",
			quoteMessage("a row of "+k.Child.String()+" with"), strings.Join(shown, ", "), quoteMessage(" would have no parent in "+k.Parent.String()),
			quoteTable(k.Child.Last.Name), quoteTable(k.ForeignKey.Parent), strings.Join(joins, " AND "),
			sqlparse.QuoteName(k.ParentColumns[0]), strings.Join(present, " AND "))
		w.orphans = append(w.orphans, &orphanCheck{ForeignKey: k, ofParent: i < len(w.children), query: query})
	}
}

// addOrphanChecks looks for the children of a key that a step removes, and for the parents that it refers to.
func (w *tableWriter) addOrphanChecks(next *step) error {
	for _, o := range w.orphans {
		switch {
		case next.unchecked:
			continue
		case o.ofParent && w.sets(next.from, next.to, o.ParentKey.Columns):
			o.add(next.from, o.ParentKey.Columns, o.ChildKey.Columns)
		case o.ofParent || !w.sets(next.to, next.from, o.ChildKey.Columns):
			continue
		case w.key.Unique:
			o.add(next.to, w.key.Columns, w.key.Columns)
		default:
			o.add(next.to, o.ChildKey.Columns, o.ChildKey.Columns)
		}
		if o.count == orphansPerQuery {
			if err := o.flush(w.script); err != nil {
				return err
			}
		}
	}
	return nil
}

// sets reports whether an image has a value for some columns that another lacks.
func (w *tableWriter) sets(image, other rowchange.Image, columns []int) bool {
	return columns != nil && w.IsCurrent(image) && (!w.IsCurrent(other) || rowchange.Differ(image, other, columns)) &&
		!slices.ContainsFunc(columns, func(i int) bool { return image[i].State == rows.Null })
}

// add selects the child's rows that have an image's values in some of their own columns.
func (o *orphanCheck) add(image rowchange.Image, values, columns []int) {
	separator, start := " OR ", len(o.conditions)
	for n, i := range values {
		if image[i].State == rows.Present {
			o.conditions = appendEqual(append(append(o.conditions, separator...), "c."...), sqlparse.QuoteName(o.Child.Columns[columns[n]].Name), &image[i])
			separator = " AND "
		}
	}
	if len(o.conditions) == start {
		o.conditions = append(o.conditions, " OR TRUE"...)
	}
	o.count++
}

func (o *orphanCheck) flush(s *script) error {
	if o.count == 0 {
		return nil
	}
	query := append(append([]byte(o.query), o.conditions[len(" OR "):]...), ") LOCK IN SHARE MODE"...)
	hasOddName := !printable.IsGraphic(bytes.ReplaceAll(query, []byte("\n  "), nil))
	o.conditions, o.count = o.conditions[:0], 0
	_, err := s.orphanChecks.Write(append(s.appendStatement(nil, query, hasOddName), stopIfFound...))
	return err
}

func (w *tableWriter) flushOrphanChecks() (err error) {
	for _, o := range w.orphans {
		err = cmp.Or(err, o.flush(w.script))
	}
	return err
}
