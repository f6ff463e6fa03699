package query

import (
	"github.com/binlogd/binlogd/internal/release"
)

// Version is what VERSION() and @@version answer for an archive whose newest
// file was written by serverVersion, such as "8.4.2" or "10.11.19-MariaDB-log".
// Clients choose their statements by it, so it keeps the number and the flavour.
func Version(serverVersion string) string {
	return release.Parse(serverVersion).String() + "-binlogd"
}

// Greeting is [Version] as the first packet of a connection carries it.
func Greeting(serverVersion string) string {
	// MariaDB 10 hides behind a prefix, because old replicas read only the
	// first digit of a version. MariaDB 11 gave that up.
	if r := release.Parse(serverVersion); r.MariaDB && r.Major == 10 {
		return "5.5.5-" + Version(serverVersion)
	}
	return Version(serverVersion)
}
