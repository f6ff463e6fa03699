package binlogstore

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// A fileName is the name by which replicas know a file: BASE.NUMBER.
type fileName struct {
	name   string
	base   string
	number uint64
}

// parseFileName reports whether name is that of a numbered file. If not, it is
// taken as number 0 of a series of its own.
func parseFileName(name string) (fileName, bool) {
	dot := strings.LastIndexByte(name, '.')
	number, err := strconv.ParseUint(name[dot+1:], 10, 63)
	if dot < 1 || err != nil {
		return fileName{name: name, base: name}, false
	}
	return fileName{name: name, base: name[:dot], number: number}, true
}

// withNumber returns the name of another file of the series.
func (n fileName) withNumber(number uint64) string {
	return fmt.Sprintf("%s.%0*d", n.base, min(len(n.name)-len(n.base)-1, 6), number)
}

// plainName returns the name of a stored file without its compression suffix.
func plainName(stored string) string {
	if suffix := filepath.Ext(stored); unpackers[suffix] != nil {
		return strings.TrimSuffix(stored, suffix)
	}
	return stored
}
