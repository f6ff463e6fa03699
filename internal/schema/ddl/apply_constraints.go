package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/schema/table"
)

// What a server puts between a table's name and a number, to name a constraint.
const (
	foreignKeyInfix = "_ibfk_"
	checkInfix      = "_chk_"
)

func foreignKeyNamed(keys []*table.ForeignKey, name string) int {
	return slices.IndexFunc(keys, func(key *table.ForeignKey) bool { return table.SameName(key.Name, name) })
}

func checkNamed(checks []*table.Check, name string) int {
	return slices.IndexFunc(checks, func(check *table.Check) bool { return table.SameName(check.Name, name) })
}

func (a *alteration) hasConstraint(name string) bool {
	return foreignKeyNamed(a.old.ForeignKeys, name) >= 0 || checkNamed(a.old.Checks, name) >= 0
}

func (a *alteration) applyConstraints() error {
	for _, drop := range a.drops {
		key, check := foreignKeyNamed(a.next.ForeignKeys, drop.name), checkNamed(a.next.Checks, drop.name)
		switch {
		case drop.what == dropColumn || drop.what == dropIndex || drop.what == dropPeriod:
		case drop.what != dropForeignKey && check >= 0:
			a.next.Checks = slices.Delete(a.next.Checks, check, check+1)
		case drop.what != dropCheck && key >= 0:
			a.next.ForeignKeys = slices.Delete(a.next.ForeignKeys, key, key+1)
		case !drop.ifExists && a.hasForeignKeys() && (drop.what != dropConstraint || indexNamed(a.old.Indexes, drop.name) < 0):
			return errMissing("constraint", drop.name)
		}
	}
	return cmp.Or(a.applyForeignKeys(), a.applyChecks())
}

// hasForeignKeys reports whether the engine has them. The others accept the clause and keep only its index.
func (a *alteration) hasForeignKeys() bool {
	return a.next.Engine == "InnoDB" || a.next.Engine == "ndbcluster"
}

func (a *alteration) applyForeignKeys() error {
	if a.renamed != nil {
		for i, old := range a.next.ForeignKeys {
			key := *old
			key.Columns = renamed(key.Columns, a.renamed)
			a.next.ForeignKeys[i] = &key
		}
		a.next.ForeignKeys = FollowParent(a.next, a.old.Name, a.old.Name, a.renamed).ForeignKeys
	}
	if !a.hasForeignKeys() {
		a.next.ForeignKeys = nil
		return nil
	}
	last := 0
	for _, key := range a.old.ForeignKeys {
		last = max(last, numberIn(key.Name, a.old.Name.Name+foreignKeyInfix))
	}
	for _, clause := range a.foreignKeys {
		if clause.ifNotExists && foreignKeyNamed(a.next.ForeignKeys, clause.Name) >= 0 {
			continue
		}
		key, err := a.newForeignKey(clause)
		if err != nil {
			return err
		}
		if key.Name == "" {
			last++
			key.Name = a.old.Name.Name + foreignKeyInfix + strconv.Itoa(last)
		}
		a.next.ForeignKeys = append(a.next.ForeignKeys, key)
	}
	slices.SortFunc(a.next.ForeignKeys, func(a, b *table.ForeignKey) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// numberIn returns the number that follows a prefix in a name, or 0.
func numberIn(name, prefix string) int {
	digits, found := strings.CutPrefix(name, prefix)
	if n, err := strconv.Atoi(digits); found && err == nil {
		return n
	}
	return 0
}

func (a *alteration) newForeignKey(clause foreignKeyClause) (*table.ForeignKey, error) {
	key := new(clause.ForeignKey)
	key.Parent.Database = cmp.Or(key.Parent.Database, a.old.Name.Database)
	parent := a.next
	if key.Parent != a.old.Name {
		parent = a.catalog.Table(key.Parent)
	}
	if parent != nil {
		key.Parent = parent.Name
		if primary := parent.PrimaryKey(); key.ParentColumns == nil && primary != nil {
			key.ParentColumns = primary.ColumnNames()
		}
		key.ParentColumns = asDeclared(key.ParentColumns, parent)
	}
	if key.Columns = asDeclared(key.Columns, a.next); len(key.ParentColumns) != len(key.Columns) {
		return nil, errors.New("a foreign key refers to the primary key of a table that binlogd did not know")
	}
	return key, nil
}

// asDeclared corrects the letter case of column names.
func asDeclared(names []string, d *table.Definition) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if c := d.Column(name); c != nil {
			names[i] = c.Name
		}
	}
	return names
}

func (a *alteration) applyChecks() error {
	for column, name := range a.renamed {
		a.next.Checks = slices.DeleteFunc(a.next.Checks, func(check *table.Check) bool {
			return name == "" && Mentions(check.Expression, column) && a.next.Column(column) == nil
		})
	}
	for i, check := range a.next.Checks {
		if expression := a.renameIn(check.Expression); expression != check.Expression {
			a.next.Checks[i] = &table.Check{Name: check.Name, Expression: expression, NotEnforced: check.NotEnforced}
		}
	}
	for _, clause := range a.checks {
		if check := clause.Check; !clause.ifNotExists || checkNamed(a.next.Checks, check.Name) < 0 {
			check.Name = cmp.Or(check.Name, a.nextCheckName())
			a.next.Checks = append(a.next.Checks, &check)
		}
	}
	for _, edit := range a.edits {
		if edit.check == nil {
			continue
		}
		i := checkNamed(a.next.Checks, edit.name)
		if i < 0 {
			return errMissing("constraint", edit.name)
		}
		a.next.Checks[i] = new(*a.next.Checks[i])
		edit.check(a.next.Checks[i])
	}
	return nil
}

func (a *alteration) nextCheckName() string {
	n, prefix := 1, a.old.Name.Name+checkInfix
	if a.session.Version.MariaDB {
		for prefix = "CONSTRAINT_"; checkNamed(a.next.Checks, prefix+strconv.Itoa(n)) >= 0; {
			n++
		}
		return prefix + strconv.Itoa(n)
	}
	for _, check := range a.next.Checks {
		n = max(n, numberIn(check.Name, prefix)+1)
	}
	return prefix + strconv.Itoa(n)
}
