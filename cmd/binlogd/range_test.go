package main

import (
	"strings"
	"testing"
)

func TestAfterTakesTheStatementOfADump(t *testing.T) {
	const a, b = "8d88df77-0120-11f2-91aa-02fc00000001:1-19", "b6e624d1-0120-11f2-a716-02fc00000001:1"
	for text, want := range map[string]string{
		"SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '" + a + ",\n" + b + "';\r\n": a + "," + b,
		"/* SET @@GLOBAL.GTID_PURGED='+" + a + "';*/":                          a,
		"SET @@GLOBAL.GTID_PURGED='" + a + "';":                                a,
		"SET GLOBAL gtid_slave_pos='0-1-6';":                                   "0-1-6",
		"-- SET GLOBAL gtid_slave_pos='0-1-6,7-2-3';":                          "0-1-6,7-2-3",
		"'" + a + "'": a,
	} {
		if set, err := parseBackupGTIDs(text); err != nil || set.String() != want {
			t.Errorf("%q gives %q, %v; want %q", text, set, err, want)
		}
	}
	// grep finds only the first line of a set with several servers.
	firstLine := "SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '" + a + ","
	if set, err := parseBackupGTIDs(firstLine); err == nil || !strings.Contains(err.Error(), "closing quote") {
		t.Errorf("half a statement gives %q, %v", set, err)
	}
}
