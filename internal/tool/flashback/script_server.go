package flashback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// requireServer makes the script fail on a server that is not as the archive shows it.
func (s *script) requireServer() {
	if s.Format != SQL {
		s.requireErrors()
	}
	for _, t := range s.tables {
		for _, i := range t.declared {
			// Otherwise a minimal image could pass as a whole row, or a column's values be lost.
			s.require(fmt.Sprintf("EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE %s AND COLUMN_NAME = %s AND LENGTH(GENERATION_EXPRESSION) > 0)",
				isTable("TABLE_SCHEMA", "TABLE_NAME", t.Last.Name), nameLiteral(t.Columns[i].Name)),
				fmt.Sprintf("--generated names column %d but that is not a generated column or the account cannot see the table", i+1))
		}
	}
	s.requireNoOtherChildren()
}

// MySQL 8.0.26 renamed the variable, and a statement cannot name one that the server lacks.
const readSkippedErrors = `SET @binlogd_sql = CONCAT('SET @binlogd_skipped = @@', IF(0 /*!80026 + 1 */, 'replica', 'slave'), '_skip_errors');
` + runSQL + ";\n"

// runSQL runs the statement in @binlogd_sql.
const runSQL = "PREPARE binlogd_sql FROM @binlogd_sql;\nEXECUTE binlogd_sql"

// requireErrors makes the script fail on applier settings that also affect BINLOG statements, and
// would let it succeed with rows skipped, overwritten or added.
func (s *script) requireErrors() {
	if s.format.Flavor() == gtid.MariaDB {
		s.require("@@slave_exec_mode = 'STRICT'", "conflicting rows would be overwritten; first SET GLOBAL slave_exec_mode = STRICT")
		s.require("@@slave_run_triggers_for_rbr = 'NO'", "triggers would fire; first SET GLOBAL slave_run_triggers_for_rbr = NO")
	}
	s.put(readSkippedErrors)
	s.require("@binlogd_skipped IN ('OFF', '') OR @binlogd_allow_skipped_errors",
		"slave_skip_errors would hide rows that fail; use --format sql or first SET @binlogd_allow_skipped_errors = 1")
}

func nameLiteral(name string) string {
	if printable.IsPlain([]byte(name)) {
		return "'" + name + "'"
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", name)
}

func isTable(databaseColumn, nameColumn string, name table.Name) string {
	return databaseColumn + " = " + nameLiteral(name.Database) + " AND " + nameColumn + " = " + nameLiteral(name.Name)
}

// requireNoOtherChildren finds the foreign keys of tables that neither the archive nor --schema has shown.
func (s *script) requireNoOtherChildren() {
	var cascaded, referenced []string
	for _, t := range s.tables {
		others := ""
		for _, k := range t.children {
			others += " AND NOT (" + isTable("CONSTRAINT_SCHEMA", "TABLE_NAME", k.Child.Last.Name) + ")"
		}
		if t.kinds[rows.Delete] && !s.AllowIncomplete {
			cascaded = append(cascaded, isTable("UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME", t.Last.Name)+others)
		}
		if columns := t.referableColumns(); columns != nil && !t.partial {
			referenced = append(referenced, isTable("REFERENCED_TABLE_SCHEMA", "REFERENCED_TABLE_NAME", t.Last.Name)+
				" AND REFERENCED_COLUMN_NAME IN ("+strings.Join(columns, ", ")+")"+others)
		}
	}
	check := func(from string, conditions []string) {
		if conditions != nil {
			s.put("SELECT COALESCE(MIN(CONCAT(CONSTRAINT_SCHEMA, '.', TABLE_NAME, ' has a foreign key to ', REFERENCED_TABLE_NAME, ",
				"' that binlogd did not know of; write the script again with --schema')), '') INTO @binlogd_found\n  FROM information_schema.",
				from, " (", strings.Join(conditions, "\n  OR "), ");\n", stopIfFound)
		}
	}
	check("REFERENTIAL_CONSTRAINTS WHERE DELETE_RULE IN ('CASCADE', 'SET NULL') AND", cascaded)
	check("KEY_COLUMN_USAGE WHERE", referenced)
}

// referableColumns returns literals for the indexed columns from which the undo removes values.
func (t *undoTable) referableColumns() (names []string) {
	for i, c := range t.Last.Definition.Columns {
		if t.mayBeIndexed(i) && (t.kinds[rows.Insert] || t.kinds[rows.Update] && !slices.Contains(t.unchanged, i)) {
			names = append(names, nameLiteral(c.Name))
		}
	}
	return names
}

func (t *undoTable) mayBeIndexed(column int) bool {
	d := t.Last.Definition
	return d.Partial != "" || slices.ContainsFunc(d.Indexes, func(x *table.Index) bool { return slices.Contains(x.ColumnNames(), t.Columns[column].Name) })
}

// requireNoTriggers makes the script fail if a statement would fire one. MySQL shows them only to an
// account with the TRIGGER privilege, so that is needed unless the archive shows that there are none.
func (w *tableWriter) requireNoTriggers(verb string) {
	name := w.Last.Name
	w.script.require("NOT EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE "+isTable("EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", name)+
		" AND EVENT_MANIPULATION = '"+verb+"')", w.String()+" has a trigger that would fire on "+verb)
	if w.Last.Triggers != nil {
		return
	}
	const granted = "EXISTS (SELECT 1 FROM information_schema.%s_PRIVILEGES WHERE PRIVILEGE_TYPE = 'TRIGGER' AND REPLACE(GRANTEE, '''', '') = CURRENT_USER()%s)"
	w.script.require(strings.Join([]string{
		"@binlogd_no_triggers", fmt.Sprintf(granted, "USER", ""),
		fmt.Sprintf(granted, "SCHEMA", " AND "+nameLiteral(name.Database)+" LIKE TABLE_SCHEMA"),
		fmt.Sprintf(granted, "TABLE", " AND "+isTable("TABLE_SCHEMA", "TABLE_NAME", name)),
	}, "\n  OR "), "the account cannot see whether "+w.String()+" has triggers; grant it TRIGGER or (if there are none) first SET @binlogd_no_triggers = 1")
}
