package follower

import (
	"fmt"
	"strconv"
	"strings"
)

// splitName takes BASE.NUMBER apart. Any other name is all base.
func splitName(name string) (base string, number uint64) {
	dot := strings.LastIndexByte(name, '.')
	number, err := strconv.ParseUint(name[dot+1:], 10, 63)
	if dot < 0 || err != nil {
		return name, 0
	}
	return name[:dot], number
}

func sameSeries(a, b string) bool {
	baseA, _ := splitName(a)
	baseB, _ := splitName(b)
	return baseA == baseB
}

// follows reports whether later is a later file of the same series as earlier.
func follows(later, earlier string) bool {
	_, high := splitName(later)
	_, low := splitName(earlier)
	return sameSeries(later, earlier) && high > low
}

// successor returns the name that a server gives to the file after the named one.
func successor(name string) string {
	base, number := splitName(name)
	return fmt.Sprintf("%s.%06d", base, number+1)
}
