package binlog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// digits is the width to which a server pads a file's number.
const digits = 6

// A FileName is the name by which replicas know a binlog: BASE.NUMBER.
type FileName struct {
	// Name is the whole of it.
	Name, Base string
	Number     uint64
}

// ParseFileName splits a name. One that is not numbered is taken as number 0 of a series of its own.
func ParseFileName(name string) (_ FileName, numbered bool) {
	dot := strings.LastIndexByte(name, '.')
	if dot > 0 {
		if number, err := strconv.ParseUint(name[dot+1:], 10, 63); err == nil {
			return FileName{Name: name, Base: name[:dot], Number: number}, true
		}
	}
	return FileName{Name: name, Base: name}, false
}

// WithNumber returns the name of another file of the series, padded as this one is.
func (n FileName) WithNumber(number uint64) string {
	return fmt.Sprintf("%s.%0*d", n.Base, min(len(n.Name)-len(n.Base)-1, digits), number)
}

// At returns a position in the file.
func (n FileName) At(offset int64) Position { return Position{File: n.Name, Offset: offset} }

// NextFileName returns the name that a server gives to the file after the named one.
func NextFileName(name string) string {
	parsed, _ := ParseFileName(name)
	return fmt.Sprintf("%s.%0*d", parsed.Base, digits, parsed.Number+1)
}

// CompareFileNames orders two files of one series by their numbers.
func CompareFileNames(a, b string) int {
	first, _ := ParseFileName(a)
	second, _ := ParseFileName(b)
	return cmp.Compare(first.Number, second.Number)
}

// SameSeries reports whether two names have one base.
func SameSeries(a, b string) bool {
	first, _ := ParseFileName(a)
	second, _ := ParseFileName(b)
	return first.Base == second.Base
}

// FileFollows reports whether later is a later file of the same series as earlier.
func FileFollows(later, earlier string) bool {
	return SameSeries(later, earlier) && CompareFileNames(later, earlier) > 0
}

// FileNameFromPath returns the name in a line of a server's index file, which Windows may have written.
func FileNameFromPath(path string) string {
	return path[strings.LastIndexAny(path, `/\`)+1:]
}
