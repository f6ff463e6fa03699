package event

import (
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/charset"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Collation is a server's number for a collation, and so for its character set.
type Collation uint32

// MariaDB numbers its own collations by rule: a NO PAD one from its PAD SPACE counterpart,
// and those of Unicode 14 by character set, language and three switches.
const (
	noPadOffset  = 1024
	firstUCA1400 = 2048
)

// Names returns the character set and the collation as the server of a log spells
// them. Both are empty for a number that is not known.
func (c Collation) Names(f binlog.Format) (characterSet, collation string) {
	mariaDB := f.Version.MariaDB
	switch {
	case mariaDB && c >= firstUCA1400:
		return uca1400Names(int(c - firstUCA1400))
	case mariaDB && c > noPadOffset:
		characterSet, collation = (c - noPadOffset).Names(f)
		if last := strings.LastIndexByte(collation, '_'); last >= 0 {
			collation = collation[:last] + "_nopad" + collation[last:]
		}
		return characterSet, collation
	}
	known, err := charset.GetCollationByID(int(c))
	if err != nil || c >= noPadOffset {
		return "", ""
	}
	if known.CharsetName == "utf8" && (f.Version.MariaDBAtLeast(10, 6, 0) || f.Version.MySQLAtLeast(8, 0, 30)) {
		return "utf8mb3", "utf8mb3" + strings.TrimPrefix(known.Name, "utf8")
	}
	return known.CharsetName, known.Name
}

var (
	uca1400Charsets  = []string{"utf8mb3", "utf8mb4", "ucs2", "utf16", "utf32"}
	uca1400Languages = strings.Split(",icelandic_,latvian_,romanian_,slovenian_,polish_,estonian_,"+
		"spanish_,swedish_,turkish_,czech_,danish_,lithuanian_,slovak_,spanish2_,roman_,persian_,esperanto_,"+
		"hungarian_,sinhala_,german2_,,,vietnamese_,croatian_", ",")
)

func uca1400Names(n int) (characterSet, collation string) {
	set, language := n>>8, n>>3&31
	if set >= len(uca1400Charsets) || language >= len(uca1400Languages) {
		return "", ""
	}
	switches := []string{"", "nopad_"}[n>>2&1] + []string{"ai_", "as_"}[n>>1&1] + []string{"ci", "cs"}[n&1]
	return uca1400Charsets[set], uca1400Charsets[set] + "_uca1400_" + uca1400Languages[language] + switches
}

// CollationNumber returns the number of a collation that is named as the server of a log spells it, or 0.
func CollationNumber(name string, f binlog.Format) Collation {
	for c := Collation(1); int(c) < firstUCA1400+len(uca1400Charsets)<<8; c++ {
		if _, known := c.Names(f); known == name {
			return c
		}
	}
	return 0
}

// Name returns the collation's name, or its number if it is not known.
func (c Collation) Name(f binlog.Format) string {
	if _, name := c.Names(f); name != "" {
		return name
	}
	return strconv.FormatUint(uint64(c), 10)
}
