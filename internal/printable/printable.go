// Package printable makes other people's text safe to show on a terminal.
package printable

import (
	"strconv"
	"strings"
)

// Text spells out control characters and invalid bytes as Go escapes. Line
// breaks, tabs, quotes and backslashes stay as they are.
func Text(s string) string {
	quoted := strconv.QuoteToGraphic(s)
	return harmless.Replace(quoted[1 : len(quoted)-1])
}

// Line is [Text] for a value that must keep to its line and its column.
func Line(s string) string { return breaks.Replace(Text(s)) }

var (
	harmless = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t")
	breaks   = strings.NewReplacer("\n", `\n`, "\t", `\t`)
)
