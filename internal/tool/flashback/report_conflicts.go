package flashback

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
)

// A conflictList has one line for each later transaction, table and kind of change.
type conflictList struct {
	lines []conflict
	// rows counts all later changes, and unlisted those that came after the last line.
	rows, unlisted int64
}

type conflict struct {
	transaction *rowchange.Transaction
	table       *undoTable
	kind        rows.Kind
	isCascade   bool
	rows        int64
	examples    []string
}

func (l *conflictList) add(t *undoTable, c *rowchange.Change) {
	l.rows++
	var line *conflict
	if l.unlisted == 0 {
		line = l.lineFor(conflict{transaction: c.Transaction, table: t, kind: c.Kind, isCascade: c.Cause != nil || c.IsLoggedCascade()})
	}
	if line == nil {
		l.unlisted++
		return
	}
	if line.rows++; len(line.examples) < maxOnLine {
		line.examples = append(line.examples, string(t.appendRow(nil, either(c.Before, c.After))))
	}
}

func (l *conflictList) lineFor(next conflict) *conflict {
	for i := len(l.lines) - 1; i >= 0 && l.lines[i].transaction == next.transaction; i-- {
		if line := &l.lines[i]; line.table == next.table && line.kind == next.kind && line.isCascade == next.isCascade {
			return line
		}
	}
	if len(l.lines) == maxListed {
		return nil
	}
	l.lines = append(l.lines, next)
	return &l.lines[len(l.lines)-1]
}

func (c *conflict) String() string {
	how := ""
	if c.isCascade {
		how = " through a foreign key"
	}
	return fmt.Sprintf("Conflict: %s, %ss %s of %s%s: %s",
		describe(c.transaction.Transaction), c.kind, plural(c.rows, "row"), c.table, how, abridged(c.examples, c.rows))
}
