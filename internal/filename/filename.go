// Package filename takes apart and orders the names that servers give their binlogs: BASE.NUMBER.
package filename

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// digits is the width to which a server pads a file's number.
const digits = 6

// Split takes BASE.NUMBER apart. Any other name is number 0 of a series of its own.
func Split(name string) (base string, number uint64, numbered bool) {
	dot := strings.LastIndexByte(name, '.')
	number, err := strconv.ParseUint(name[dot+1:], 10, 63)
	if dot < 1 || err != nil {
		return name, 0, false
	}
	return name[:dot], number, true
}

// WithNumber returns the name of another file of the series, padded as name is.
func WithNumber(name string, number uint64) string {
	base, _, _ := Split(name)
	return fmt.Sprintf("%s.%0*d", base, min(len(name)-len(base)-1, digits), number)
}

// Next returns the name that a server gives to the file after the named one.
func Next(name string) string {
	base, number, _ := Split(name)
	return fmt.Sprintf("%s.%0*d", base, digits, number+1)
}

// Compare orders two files of one series by their numbers.
func Compare(a, b string) int {
	_, numberOfA, _ := Split(a)
	_, numberOfB, _ := Split(b)
	return cmp.Compare(numberOfA, numberOfB)
}

// SameSeries reports whether two names have one base.
func SameSeries(a, b string) bool {
	baseOfA, _, _ := Split(a)
	baseOfB, _, _ := Split(b)
	return baseOfA == baseOfB
}

// Follows reports whether later is a later file of the same series as earlier.
func Follows(later, earlier string) bool {
	return SameSeries(later, earlier) && Compare(later, earlier) > 0
}

// FromPath returns the name in a line of a server's index file, which Windows may have written.
func FromPath(path string) string {
	return path[strings.LastIndexAny(path, `/\`)+1:]
}
