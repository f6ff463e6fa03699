package rowchange

import (
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
)

// A DELETE of both a parent and its child makes MySQL log the child as it read it, although the
// cascade from the parent has since deleted that row or set its reference to NULL.

// reachedRows has what cascades have done in one statement. A deleted row is there by the hash of its
// key, and a lost reference by that plus the number of its link, counted from 1.
type reachedRows struct {
	statement Statement
	hashes    map[uint64]bool
}

// noteReached records a cascade, logged or not.
func (c *Cascades) noteReached(t *followed, change *Change) {
	if !change.mayBeStale || t.key.Lacks(change.Before) {
		return
	}
	key, _ := t.key.Hash(change.Before)
	if c.reached.hashes == nil || c.reached.statement != change.Group.Statement {
		c.reached = reachedRows{change.Group.Statement, map[uint64]bool{}}
	}
	if change.Kind == rows.Delete {
		c.reached.hashes[key] = true
		return
	}
	for n, k := range t.links {
		if _, refers := k.ChildKey.Hash(change.After); !refers && Differ(change.Before, change.After, k.ChildKey.Columns) {
			c.reached.hashes[key+uint64(n)+1] = true
		}
	}
}

// refresh brings a logged change up to date with the cascades of its statement. It reports false if
// those have left nothing for it to do.
func (c *Cascades) refresh(t *followed, change *Change) (tookEffect bool) {
	if change.IsLoggedCascade() {
		c.noteReached(t, change)
		return true
	} else if c.reached.hashes == nil || c.reached.statement != change.Group.Statement {
		return true
	}
	if change.Kind != rows.Delete { // as by REPLACE or a trigger, so the row is no longer as the cascade left it
		key, _ := t.key.Hash(change.After)
		for n := range len(t.links) + 1 {
			delete(c.reached.hashes, key+uint64(n))
		}
		return true
	}
	key, known := t.key.Hash(change.Before)
	if !known || change.Event.Flags&rows.NoForeignKeyChecks != 0 {
		return true
	}
	for n, k := range t.links {
		if c.reached.hashes[key+uint64(n)+1] {
			change.Before = slices.Clone(change.Before)
			for _, i := range k.ChildKey.Columns {
				change.Before[i] = rows.Value{Column: t.Columns[i].Logged, State: rows.Null}
			}
		}
	}
	return !c.reached.hashes[key]
}
