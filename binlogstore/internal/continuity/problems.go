package continuity

import (
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// DamageAt returns the damage that holds offset. next, the following file or
// nil, tells what was lost.
func (c *Checker) DamageAt(f *logfile.File, v *logfile.View, offset int64, next *logfile.File) *logfile.Problem {
	i := slices.IndexFunc(v.Damage, func(d index.Damage) bool { return d.End > offset })
	p := f.DamageProblem(v.Damage[i])
	p.Missing = c.LostIn(f, v, next)
	return p
}

// LostIn returns what the next file's head lists and v, a view of f, lacks.
func (c *Checker) LostIn(f *logfile.File, v *logfile.View, next *logfile.File) gtid.Set {
	if next == nil || next.Number != v.NextNumber(f.Number) || !v.Complete || !v.Usable() {
		return gtid.Set{}
	}
	return next.View().Previous.Subtract(v.After()).Subtract(c.OmittedBefore(f))
}

// Problems returns what is known to be wrong before and in files[i].
func (c *Checker) Problems(files []*logfile.File, i int) (problems []*logfile.Problem) {
	f, v := files[i], files[i].View()
	if i > 0 {
		if gap, _ := c.Between(files[i-1], f); gap != nil {
			problems = append(problems, gap)
		}
	}
	var next *logfile.File
	if i+1 < len(files) {
		next = files[i+1]
	}
	if next != nil && v.Complete && v.End == 0 {
		problems = append(problems, f.ResumingIn(next, f.HeadlessProblem(v)))
	}
	for _, damage := range v.Damage {
		problems = append(problems, f.ResumingIn(next, c.DamageAt(f, v, damage.Offset, next)))
	}
	if v.Corruption != nil {
		problems = append(problems, v.Corruption)
	}
	if p := f.Unreadable(); p != nil {
		problems = append(problems, f.ResumingIn(next, p))
	}
	return problems
}
