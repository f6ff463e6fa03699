package flashback

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/printable"
)

// omissions returns warnings about what the operator may wrongly expect the script to cover.
func (p *Plan) omissions() (warnings []string) {
	if p.nextFile != "" {
		warnings = append(warnings, fmt.Sprintf("the log continues in %s, which was not read, "+
			"so the script stops if a row has changed there; use a directory that has the newest binlogs", printable.Line(p.nextFile)))
	}
	for pattern := range slices.Chunk(p.Tables, 1) {
		if !slices.ContainsFunc(p.tables, func(t *undoTable) bool { return t.HasName(pattern) }) {
			warnings = append(warnings, fmt.Sprintf("--table %s matches no table that the range changes; check its spelling", pattern))
		}
	}
	for _, child := range p.incomplete {
		warnings = append(warnings, fmt.Sprintf("rows of %s that a foreign key deleted or changed may be missing or inexact: %s", child.Table, child.Reason))
	}
	return warnings
}

func (p *Plan) warnings() []string {
	warnings := p.omissions()
	warn := func(applies func(*undoTable) bool, text string) {
		var names []string
		for _, t := range p.tables {
			if applies(t) {
				names = append(names, t.String())
			}
		}
		if names != nil {
			warnings = append(warnings, fmt.Sprintf(text, abridged(names, int64(len(names)))))
		}
	}
	warn(func(t *undoTable) bool { return t.partial },
		"the foreign keys of %s are unknown, so what they deleted is not restored, and the server may cascade the script's changes")
	warn(func(t *undoTable) bool { return t.nonTransactional }, "%s cannot be rolled back, so changes to it remain if the script fails")
	if p.OnConflict == Overwrite && p.conflicts.rows > 0 {
		warnings = append(warnings, "the script also undoes "+plural(p.conflicts.rows, "later change"))
	}
	if p.laterStatements > 0 {
		warnings = append(warnings, fmt.Sprintf("%s may have changed the same rows, and the script then stops; the first is in %s",
			plural(p.laterStatements, "later statement"), describe(p.firstLaterStatement)))
	}
	if p.otherStatements {
		warnings = append(warnings, "a view or a table that may have triggers was changed in statement format, "+
			"and the log does not show what else that changed")
	}
	if p.maxStatement >= defaultPacket(p.format) {
		warnings = append(warnings, fmt.Sprintf("one row needs a max_allowed_packet of %dM, "+
			"on the server and in the client", p.maxStatement>>20+1))
	}
	return warnings
}
