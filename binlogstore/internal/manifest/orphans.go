package manifest

import (
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Orphans are transactions that were moved out of the archive because a new primary never got them.
//
// The archive is cut back to the first of them, and continues in a file with a higher number than any it has had.
// So no position ever names two events, and a reader by position that has an orphan can be told from one that has none.
type Orphans struct {
	// Name is that of their directory.
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	// LackedBy is the address of the new primary.
	LackedBy     string   `json:"lacked_by"`
	Transactions int64    `json:"transactions"`
	GTIDs        gtid.Set `json:"gtids"`
	// Kept is the rest of the history. It is set only for MariaDB, whose GTIDs do not say where the orphans begin.
	Kept gtid.Set `json:"kept_gtids,omitzero"`
	// Cut is where the first of them began, and NextFile the first name that the archive had not used.
	Cut      binlog.Position `json:"cut"`
	NextFile string          `json:"next_file"`
	// Unfinished is whether the archive's files may still hold them.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Covers reports whether a position came after the first orphan's start, and so is gone.
func (o Orphans) Covers(at binlog.Position) bool {
	return binlog.SameSeries(at.File, o.Cut.File) && at.Compare(o.Cut) > 0 && binlog.CompareFileNames(at.File, o.NextFile) < 0
}

// After returns the MariaDB GTID position that the orphans follow. It is empty for MySQL.
func (o Orphans) After() gtid.Set { return gtid.SetOf(o.Kept.DomainEnds()...) }

// Describe names all their GTIDs, of which a MariaDB set has only the last.
func (o Orphans) Describe() string {
	if o.Kept.IsEmpty() {
		return o.GTIDs.Describe()
	}
	return fmt.Sprintf("those after %s up to %s", o.After(), o.GTIDs)
}

// In reports whether a reader's GTIDs include an orphan. executed is the archive's history.
func (o Orphans) In(has, executed gtid.Set) bool {
	if has.Flavor() == gtid.MariaDB { // whose later GTIDs would pass for the orphans' successors
		return slices.ContainsFunc(has.Tips(), func(g gtid.GTID) bool { return o.GTIDs.Reached(g) && !o.Kept.Reached(g) })
	}
	return has.Overlaps(o.GTIDs.Subtract(executed)) // they may have been applied to the primary since
}

// OrphansAt returns the orphans that cover a position. m may be nil.
func (m *Manifest) OrphansAt(at binlog.Position) (_ Orphans, found bool) {
	for _, o := range m.AllOrphans() {
		if o.Covers(at) {
			return o, true
		}
	}
	return Orphans{}, false
}

// AllOrphans lists them oldest first. m may be nil.
func (m *Manifest) AllOrphans() []Orphans {
	if m == nil {
		return nil
	}
	return m.Orphans
}

// LastOrphans returns the zero value if there are none.
func (m *Manifest) LastOrphans() Orphans {
	if all := m.AllOrphans(); len(all) > 0 {
		return all[len(all)-1]
	}
	return Orphans{}
}

// WithOrphans returns the manifest that has o in the place of any entry with its name.
func (m *Manifest) WithOrphans(o Orphans) *Manifest {
	cut, _ := binlog.ParseFileName(o.Cut.File)
	next := *m.WithoutOriginsFrom(cut.Number + 1)
	next.Version = extendedVersion
	next.Orphans = append(slices.DeleteFunc(slices.Clone(m.Orphans), func(old Orphans) bool { return old.Name == o.Name }), o)
	return &next
}
