package rowchange

import (
	"slices"
	"sort"
	"strings"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// current is the state of the transaction being read.
type current struct {
	tx *Transaction
	// rowEvents counts them, and lastVisited is the number of the last that was passed on.
	rowEvents, lastVisited int
	// skipped are those that an earlier pass has found to be rolled back.
	skipped    []eventRange
	savepoints map[string]int
	// statement counts those that have ended.
	statement int
	// tableMaps counts those of the current statement.
	tableMaps int
	// unmapped is whether a Table_map could not be read.
	unmapped bool
}

// An eventRange is the row events of a transaction after one, and up to another.
type eventRange struct{ after, last int }

func (c *current) isRolledBack(event int) bool {
	i := sort.Search(len(c.skipped), func(i int) bool { return c.skipped[i].last >= event })
	return i < len(c.skipped) && c.skipped[i].after < event
}

// control handles the transaction control statements, which decide whether logged rows took effect.
// Servers write these themselves, always in the same form.
func (p *pass) control(e *decode.Event, sql []byte) (controls bool, err error) {
	switch verb, argument := binlog.ParseVerb(sql); verb {
	case binlog.VerbBegin, binlog.VerbXAStart, binlog.VerbXAEnd:
	case binlog.VerbCommit:
		p.tx.NonTransactional = true
	case binlog.VerbRollback:
		err = p.rollBack(e, 0)
	case binlog.VerbSavepoint:
		if p.savepoints == nil {
			p.savepoints = map[string]int{}
		}
		p.savepoints[savepointName(argument)] = p.rowEvents
	case binlog.VerbRollbackTo:
		after, known := p.savepoints[savepointName(argument)]
		if !known && p.lastVisited > 0 {
			return true, p.OnOpaque(&Opaque{Transaction: p.tx, Does: "rolls back to a savepoint that the log does not show"})
		}
		err = p.rollBack(e, after)
	case binlog.VerbXACommit, binlog.VerbXARollback:
		err = p.finishXA(string(argument), verb == binlog.VerbXACommit)
	default:
		return false, nil
	}
	return true, err
}

func savepointName(logged []byte) string { return strings.ToLower(strings.Trim(string(logged), "`\"")) }

// rollBack discards the row events after one. Since MySQL 5.5, non-transactional changes are logged
// separately from those that a rollback undoes.
func (p *pass) rollBack(e *decode.Event, after int) error {
	if p.lastVisited > after && !e.Format.Version.AtLeast(5, 5, 0) {
		return p.OnOpaque(&Opaque{Transaction: p.tx, Does: "rolls back, and the log does not show which of its rows were rolled back"})
	}
	p.discard(&p.current, after)
	return nil
}

func (p *pass) discard(c *current, after int) {
	if c.lastVisited <= after {
		return
	}
	// The ranges stay in order, and a later one may contain earlier ones.
	ranges := p.rolledBack[c.tx.Position]
	first := sort.Search(len(ranges), func(i int) bool { return ranges[i].last > after })
	end := sort.Search(len(ranges), func(i int) bool { return ranges[i].last > c.rowEvents })
	p.rolledBack[c.tx.Position] = slices.Replace(ranges, first, end, eventRange{after, c.rowEvents})
	c.skipped, c.lastVisited, p.again = p.rolledBack[c.tx.Position], after, true
}

func (p *pass) finishXA(xid string, commits bool) error {
	first, found := p.prepared[xid]
	if delete(p.prepared, xid); found {
		first.tx.Prepared = false
	}
	if commits {
		return p.OnOpaque(&Opaque{Transaction: p.tx, XACommit: xid, FirstHalf: first.tx})
	}
	p.discard(&first, 0)
	return nil
}
