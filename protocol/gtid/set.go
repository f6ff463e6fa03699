package gtid

import (
	"slices"
	"strings"
)

// A Set is a history of transactions. The zero Set is empty and takes GTIDs of
// either flavor.
//
// Add and AddSet change a Set in place: Clone one that may have been copied
// before adding to it. Sets are compared with Equal.
type Set struct {
	// A MySQL set's intervals are in mysql, but for those that a Sharer has put in shared, which never changes.
	mysql, shared intervals
	mariadb       binlogState
}

// SetOf returns the set of the given transactions, in that order.
func SetOf(gtids ...GTID) Set {
	var s Set
	for _, g := range gtids {
		s.Add(g)
	}
	return s
}

// Flavor returns the flavor of the GTIDs in s, or zero if s is empty.
func (s Set) Flavor() Flavor {
	switch {
	case len(s.mariadb) > 0:
		return MariaDB
	case len(s.mysql) > 0 || len(s.shared) > 0:
		return MySQL
	default:
		return 0
	}
}

// IsEmpty reports whether s holds no transaction.
func (s Set) IsEmpty() bool { return s.Flavor() == 0 }

// Clone returns a copy that can be changed without changing s.
func (s Set) Clone() Set {
	return Set{mysql: slices.Clone(s.mysql), shared: s.shared, mariadb: slices.Clone(s.mariadb)}
}

// Add records g as the newest transaction. The zero GTID changes nothing.
func (s *Set) Add(g GTID) {
	switch g.Flavor {
	case MySQL:
		s.unshare()
		s.mysql = s.mysql.add(intervalOf(g))
	case MariaDB:
		s.mariadb = s.mariadb.add(stateEntryOf(g))
	}
}

// AddSet records the transactions of later as following those of s.
func (s *Set) AddSet(later Set) {
	s.unshare()
	s.mysql = s.mysql.addAll(later.intervals())
	for _, t := range later.mariadb {
		s.mariadb = s.mariadb.add(t)
	}
}

// Union returns the transactions of s followed by those of later.
func (s Set) Union(later Set) Set {
	union := s.Clone()
	union.AddSet(later)
	return union
}

// Contains reports whether s holds g. A MariaDB set holds what is at or before
// its last GTID from g's domain and server or, if it names no such server,
// what has a lower number than the last of the domain.
func (s Set) Contains(g GTID) bool {
	switch g.Flavor {
	case MySQL:
		return s.mysql.cover(intervalOf(g)) || s.shared.cover(intervalOf(g))
	case MariaDB:
		return s.mariadb.cover(stateEntryOf(g))
	default:
		return false
	}
}

// Covers reports whether s holds every transaction of other.
func (s Set) Covers(other Set) bool {
	for _, v := range other.intervals() {
		if !s.mysql.cover(v) && !s.shared.cover(v) {
			return false
		}
	}
	return !slices.ContainsFunc(other.mariadb, s.mariadb.lack)
}

// Overlaps reports whether s holds any GTID that other lists: for MySQL any at
// all, for MariaDB any of those that other prints.
func (s Set) Overlaps(other Set) bool {
	return slices.ContainsFunc(other.intervals(), s.intervals().touch) || slices.ContainsFunc(other.mariadb, s.mariadb.cover)
}

// Subtract returns the transactions of s that other lacks. For MariaDB that is
// the last of them from each domain and server.
func (s Set) Subtract(other Set) Set {
	return Set{
		mysql:   s.intervals().subtract(other.intervals()),
		mariadb: slices.DeleteFunc(slices.Clone(s.mariadb), other.mariadb.cover),
	}
}

// Intersect returns s without what Subtract would return: for MySQL, the
// transactions that both sets hold.
func (s Set) Intersect(other Set) Set { return s.Subtract(s.Subtract(other)) }

// Equal reports whether s and other print alike.
func (s Set) Equal(other Set) bool {
	return slices.Equal(s.intervals(), other.intervals()) && slices.Equal(s.mariadb, other.mariadb)
}

// String returns s on one line, in the order in which servers print it.
func (s Set) String() string {
	return strings.Join(append(s.intervals().texts(), s.mariadb.texts()...), ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSet(string(text))
	return err
}

// Last returns the GTID that s prints last, or the zero GTID if s is empty.
func (s Set) Last() GTID {
	switch s.Flavor() {
	case MariaDB:
		return s.mariadb[len(s.mariadb)-1].gtid()
	case MySQL:
		all := s.intervals()
		v := all[len(all)-1]
		return v.gtid(v.last)
	default:
		return GTID{}
	}
}
