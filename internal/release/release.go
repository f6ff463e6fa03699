// Package release tells which server wrote a binlog, so that binlogd can use
// that server's spelling of statements, columns and variables.
package release

import (
	"fmt"
	"slices"
	"strings"
)

// A Release is a version of MySQL or MariaDB.
type Release struct {
	Major, Minor, Patch int
	MariaDB             bool
}

// Parse reads a version as servers write it: "8.4.2", "5.7.20-log" or
// "10.11.19-MariaDB-0+deb12u1-log". An archive with no file has no version yet;
// text that does not start with one gives MySQL 8.4.0.
func Parse(version string) Release {
	r := Release{MariaDB: strings.Contains(version, "MariaDB")}
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &r.Major, &r.Minor, &r.Patch); err != nil {
		return Release{Major: 8, Minor: 4}
	}
	return r
}

// String gives the number and the flavour, without the build's own suffixes.
func (r Release) String() string {
	number := fmt.Sprintf("%d.%d.%d", r.Major, r.Minor, r.Patch)
	if r.MariaDB {
		return number + "-MariaDB"
	}
	return number
}

// Since reports whether r is of the given version or a later one, whatever its flavour.
func (r Release) Since(major, minor, patch int) bool {
	return slices.Compare([]int{r.Major, r.Minor, r.Patch}, []int{major, minor, patch}) >= 0
}

// MySQLSince is [Release.Since] for MySQL, and false for MariaDB.
func (r Release) MySQLSince(major, minor, patch int) bool {
	return !r.MariaDB && r.Since(major, minor, patch)
}

// MariaDBSince is [Release.Since] for MariaDB, and false for MySQL.
func (r Release) MariaDBSince(major, minor, patch int) bool {
	return r.MariaDB && r.Since(major, minor, patch)
}
