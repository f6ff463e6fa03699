package schema

import (
	"maps"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// OfTarget returns the definitions as those of a server that holds nothing else, and that is about to apply
// an archive from a position on. A History then reads no earlier file, and ignores the archive's own snapshots.
func (s *Supplied) OfTarget(at binlog.Position) *Supplied {
	target := *s
	target.targetAt = at
	return &target
}

// WithSourceNames returns a server's definitions with other names for its databases. Those for which rename returns "" are left out.
func (s *Supplied) WithSourceNames(rename func(database string) string) *Supplied {
	renamed, taken := *s, *s.taken.snapshot
	renamed.taken.snapshot, taken.Tables, taken.Databases = &taken, nil, nil
	for _, d := range s.taken.Databases {
		if d.Name = rename(d.Name); d.Name != "" {
			taken.Databases = append(taken.Databases, d)
		}
	}
	for _, t := range s.taken.Tables {
		if t.Database = rename(t.Database); t.Database != "" {
			taken.Tables = append(taken.Tables, t)
		}
	}
	return &renamed
}

// Dump returns what a dump says of itself, and the databases in which it defines something.
func (s *Supplied) Dump() (_ dumpfile.Session, databases []string) {
	return s.dump, slices.DeleteFunc(slices.Sorted(maps.Keys(s.databases)), func(name string) bool { return name == "" })
}

// SeesAll reports whether the definitions are those of a server whose account sees every table.
func (s *Supplied) SeesAll() bool { return s.server != nil && s.taken.Complete }

func (s *Supplied) isOfTarget() bool { return s != nil && s.targetAt.File != "" }
