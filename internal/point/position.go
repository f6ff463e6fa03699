package point

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Compare orders two positions of one archive, in which file 1000000 follows 999999.
func Compare(a, b binlog.Position) int {
	if a.File == b.File {
		return cmp.Compare(a.Offset, b.Offset)
	}
	return CompareFiles(a.File, b.File)
}

// CompareFiles orders the names of two files of one archive by their numbers.
func CompareFiles(a, b string) int {
	_, numberOfA := splitName(a)
	_, numberOfB := splitName(b)
	return cmp.Compare(numberOfA, numberOfB)
}

func splitName(file string) (base string, number uint64) {
	dot := strings.LastIndexByte(file, '.')
	number, _ = strconv.ParseUint(file[dot+1:], 10, 64) // a file without a number is alone in its archive
	return file[:max(dot, 0)], number
}

// sameSeries reports whether the server that wrote known could have written file.
func sameSeries(file, known string) bool {
	const leastDigits = 6
	base, number := splitName(file)
	knownBase, _ := splitName(known)
	width := max(len(strconv.FormatUint(number, 10)), min(len(known)-len(knownBase)-1, leastDigits))
	return base == knownBase && len(file)-len(base)-1 == width
}

// EndOf returns the position after a transaction's last event.
func EndOf(t binlogstore.Transaction) binlog.Position {
	return binlog.Position{File: t.Position.File, Offset: t.End}
}
