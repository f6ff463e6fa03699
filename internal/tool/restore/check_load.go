package restore

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// checkLoad refuses a dump that would replace tables or accounts, or that cannot be filtered.
func (r *Restore) checkLoad(ctx context.Context) Check {
	const name = "load"
	if !r.target.grants.seesAllTables() {
		return refused(name, "without SELECT on *.*, binlogd cannot check that the dump replaces no table; load it as an account with all privileges")
	}
	replaced, err := r.findReplaced()
	hasLogin := false
	if err == nil && (r.transform != nil || r.loadsAccounts()) {
		err = r.readDump(ctx, io.Discard, func(next dumpfile.Statement, dump *dumpfile.Session) error {
			hasLogin = hasLogin || addsAccount(next, dump, r.opts.Target.User)
			return nil
		})
	}
	if err == nil {
		err = r.findCharset(ctx)
	}
	const keepAccounts = "--exclude 'mysql.*' to keep the target's accounts"
	switch {
	case err != nil:
		return refused(name, "%v", err)
	case r.loadsAccounts() && !hasLogin:
		return refused(name, "the dump replaces the target's accounts, and lacks %s; restore as an account that the source has, or add %s", r.opts.Target.User, keepAccounts)
	case replaced != nil && !r.opts.Overwrite && !r.interruptedLoad:
		return refused(name, "the target already has %.300s; add --overwrite to replace that, or %s", strings.Join(replaced, ", "),
			map[bool]string{true: keepAccounts, false: "--rename-db to restore beside it"}[strings.HasPrefix(replaced[0], "the account ")])
	case r.loadsAccounts():
		replaced = slices.Insert(replaced, 0, "the database mysql, so that from then on the target has the source's accounts and passwords")
	case replaced == nil:
		return passed(name, "the target has none of its tables")
	}
	return warning(name, "replaces %.300s", strings.Join(replaced, ", "))
}

func (r *Restore) loadsAccounts() bool {
	return r.opts.Backup.hasSystem && r.transform.Sees(table.Name{Database: systemDatabase, Name: "user"})
}

func addsAccount(next dumpfile.Statement, dump *dumpfile.Session, user string) bool {
	insert, isInsert := dumpfile.ParseInsert(next.Text, dump.CurrentDatabase())
	return isInsert && insert.Table.Database == systemDatabase && (insert.Table.Name == "user" || insert.Table.Name == "global_priv") &&
		bytes.Contains(next.Text, []byte(","+sqlparse.QuoteText(user)+","))
}

// findReplaced returns what the target has that the dump has too. It notes the other tables and databases as leftovers.
func (r *Restore) findReplaced() (replaced []string, _ error) {
	existing, err := r.target.query("SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema NOT IN " + systemDatabases +
		" UNION ALL SELECT schema_name, '' FROM information_schema.schemata")
	r.leftovers = map[table.Name]bool{}
	for _, row := range existing.Rows {
		dumped := table.Name{Database: r.transform.SourceName(row[0]), Name: row[1]}
		if known, _ := r.tables.Table(dumped, justAfter(r.start.at)); known.Present && r.transform.Sees(dumped) {
			replaced = append(replaced, sqlparse.FormatTableName(row[0], row[1]))
		} else {
			r.leftovers[dumped] = true
		}
	}
	if err != nil || !r.loadsAccounts() {
		return replaced, err
	}
	// Every new server has the others.
	accounts, err := r.target.query("SELECT DISTINCT user FROM mysql.user WHERE user NOT IN ('', 'root', 'mysql', 'PUBLIC', 'debian-sys-maint') " +
		"AND user NOT LIKE 'mysql.%' AND user NOT LIKE 'mariadb.%'")
	for _, row := range accounts.Rows {
		replaced = append(replaced, "the account "+row[0])
	}
	return replaced, err
}

// findCharset looks in the archive for that of a database which neither the dump nor the target has.
func (r *Restore) findCharset(ctx context.Context) error {
	name := r.opts.Backup.uncreated
	if name == "" || r.leftovers[table.Name{Database: name}] {
		return nil
	}
	history, err := r.sourceHistory(ctx)
	if err != nil {
		return err
	}
	r.created, _ = history.Database(name, r.start.at)
	r.created.Name = r.transform.SentName(table.Name{Database: name}).Database
	return nil
}
