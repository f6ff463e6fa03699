// Package transform changes transactions on their way to a reader: it leaves out tables, renames
// databases, masks columns, adds metadata, and repairs the rows that follow a skipped transaction.
//
// A [Transform] holds an account's rules. A [Stream] applies them to events, [Transform.FilterDump]
// to a dump, and a [View] to table definitions. [Repairs] reads ahead of the streams to find what
// skipped transactions have left different on a replica.
//
// Three things hold throughout:
//
//   - Each transaction becomes one transaction with the same GTID, in bounded memory.
//   - The bytes depend only on the log, the definitions and the rules, so they are the same after a
//     reconnect and on another node.
//   - What cannot be changed with certainty ends the stream with a [RefusalError]. A RefusalError names tables and
//     columns, and never quotes a value or a statement, because the reader gets to see it.
package transform

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A RefusalError says why something cannot be sent under the rules, and what to do.
type RefusalError struct {
	Reason string
	// Unknown is whether a table definition is missing, which a later snapshot of the source may supply.
	Unknown bool
}

func (r *RefusalError) Error() string { return r.Reason }

// OfStatement returns the reason without its remedy, if the transaction could be sent had it been logged as rows.
func (r *RefusalError) OfStatement() (reason string, isStatement bool) {
	return strings.CutSuffix(r.Reason, "; "+logRows)
}

func refuse(format string, args ...any) error {
	return &RefusalError{Reason: fmt.Sprintf(format, args...)}
}

// refuseUnknown takes what cannot be done, and the reason why the definition is unknown.
func refuseUnknown(what, reason string) error {
	return &RefusalError{Reason: fmt.Sprintf("%s: %s", what, schema.WithRemedy(cmp.Or(reason, "its definition is unknown"))), Unknown: true}
}

// format prints a name as the rules take it.
func format(name table.Name) string { return sqlparse.FormatTableName(name.Database, name.Name) }

func formatColumn(name table.Name, column string) string {
	return format(name) + "." + sqlparse.QuotePattern(column)
}
