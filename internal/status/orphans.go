package status

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Orphans are transactions that were moved out of the archive because a new primary never got them.
type Orphans struct {
	Time         time.Time       `json:"time"`
	LackedBy     string          `json:"lacked_by"`
	Transactions int64           `json:"transactions"`
	GTIDs        gtid.Set        `json:"gtids"`
	Cut          binlog.Position `json:"cut"`
	Path         string          `json:"path"`
	// After is the MariaDB GTID position that they follow.
	After gtid.Set `json:"after,omitzero"`

	described string
}

func (m *Monitor) describeOrphans() []Orphans {
	all := []Orphans{}
	for _, o := range m.archive.Orphans() {
		all = append(all, Orphans{o.Time, o.LackedBy, o.Transactions, o.GTIDs, o.Cut, m.archive.OrphansPath(o), o.After(), o.Describe()})
	}
	return all
}

func (o Orphans) describe() string {
	return fmt.Sprintf("%s that %s never got (%.300s) left the archive at %s, from %s on; binlogd events %s shows them",
		count(int(o.Transactions), "transaction"), o.LackedBy, cmp.Or(o.described, o.GTIDs.Describe()), timestamp(o.Time), o.Cut, o.Path)
}

func (a Archive) orphansWarning(now time.Time) string {
	if n := len(a.Orphans); n > 0 && now.Sub(a.Orphans[n-1].Time) < lossWarningPeriod {
		if _, err := os.Stat(a.Orphans[n-1].Path); a.hasDisk() && errors.Is(err, fs.ErrNotExist) {
			return "" // the operator has dealt with them
		}
		return a.Orphans[n-1].describe()
	}
	return ""
}
