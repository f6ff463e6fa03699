package filename

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestNamesAreOrderedByNumberBeyondSixDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.StringMatching(`[a-z][a-z0-9.-]{0,12}`).Draw(t, "base")
		number := rapid.OneOf(rapid.Uint64Range(999_997, 1_000_002), rapid.Uint64Max(1<<31)).Draw(t, "number")
		name, next := fmt.Sprintf("%s.%06d", base, number), fmt.Sprintf("%s.%06d", base, number+1)

		if Next(name) != next || WithNumber(next, number) != name {
			t.Fatalf("%s is followed by %s, and %s is preceded by %s", name, Next(name), next, WithNumber(next, number))
		}
		if !Follows(next, name) || Follows(name, next) || Follows(name, name) || Follows("x"+next, name) {
			t.Fatalf("%s and %s are out of order", name, next)
		}
		for _, folder := range []string{"", "./", "/var/lib/mysql/", `.\`, `C:\data\`} {
			if got := FromPath(folder + name); got != name {
				t.Fatalf("%s%s names %s", folder, name, got)
			}
		}
	})
}

func FuzzSplit(f *testing.F) {
	for _, name := range []string{"binlog.000001", "a.b.1000000", "binlog.index", ".000001", "17", "b.", "b.-1", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		base, number, numbered := Split(name)
		if !numbered && (base != name || number != 0) {
			t.Fatalf("%q has no number, yet splits into %q and %d", name, base, number)
		}
		if other := WithNumber(name, number); numbered && (!SameSeries(other, name) || Compare(other, name) != 0) {
			t.Fatalf("%q with its own number is %q", name, other)
		}
	})
}
