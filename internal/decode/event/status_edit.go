package event

import (
	"encoding/binary"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// EditStatus returns a copy of the status variables with more options set, and with each name in the
// list of databases replaced.
func (q Query) EditStatus(set Options, rename func(database string) string) (edited []byte) {
	for r := codec.NewReader(q.StatusVars); r.Len() > 0; {
		var s Status
		rest := q.StatusVars[len(q.StatusVars)-r.Len():]
		s.read(r)
		switch variable := rest[:len(rest)-r.Len()]; {
		case variable[0] == statusOptions:
			edited = binary.LittleEndian.AppendUint32(append(edited, statusOptions), uint32(s.Options|set))
		case s.Databases != nil:
			edited = append(edited, variable[:2]...)
			for _, name := range s.Databases {
				edited = append(append(edited, rename(string(name))...), 0)
			}
		default:
			edited = append(edited, variable...)
		}
	}
	return edited
}
