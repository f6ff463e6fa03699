package gtid

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// maxNumber is the highest transaction number that MySQL assigns.
const maxNumber = math.MaxInt64 - 1

// An origin is what MySQL counts transactions under.
type origin struct {
	uuid [16]byte
	tag  string
}

func (o origin) compare(other origin) int {
	if o == other {
		return 0
	}
	return cmp.Or(bytes.Compare(o.uuid[:], other.uuid[:]), strings.Compare(o.tag, other.tag))
}

func (o origin) gtid(number uint64) GTID {
	return GTID{Flavor: MySQL, UUID: o.uuid, Tag: o.tag, Number: number}
}

// An interval is the transactions first to last, inclusive, of one origin.
type interval struct {
	origin
	first, last uint64
}

func intervalOf(g GTID) interval { return interval{origin{g.UUID, g.Tag}, g.Number, g.Number} }

// intervals is a MySQL set: sorted, with no two that overlap or adjoin.
type intervals []interval

// normalize turns any list of intervals into a set, in place.
func normalize(list []interval) intervals {
	slices.SortFunc(list, func(a, b interval) int {
		return cmp.Or(a.compare(b.origin), cmp.Compare(a.first, b.first))
	})
	set := intervals(list[:0])
	for _, v := range list {
		if n := len(set) - 1; n >= 0 && set[n].origin == v.origin && v.first <= set[n].last+1 {
			set[n].last = max(set[n].last, v.last)
		} else {
			set = append(set, v)
		}
	}
	return set
}

// search returns the index of the first interval that does not end before
// the given transaction.
func (s intervals) search(o origin, number uint64) int {
	return sort.Search(len(s), func(i int) bool {
		order := s[i].compare(o)
		return order > 0 || order == 0 && s[i].last >= number
	})
}

func (s intervals) cover(v interval) bool {
	i := s.search(v.origin, v.last)
	return i < len(s) && s[i].origin == v.origin && s[i].first <= v.first
}

func (s intervals) touch(v interval) bool {
	i := s.search(v.origin, v.first)
	return i < len(s) && s[i].origin == v.origin && s[i].first <= v.last
}

func (s intervals) add(v interval) intervals {
	from := s.search(v.origin, max(v.first, 1)-1)
	to := from
	for ; to < len(s) && s[to].origin == v.origin && s[to].first <= v.last+1; to++ {
		v.first, v.last = min(v.first, s[to].first), max(v.last, s[to].last)
	}
	return slices.Replace(s, from, to, v)
}

func (s intervals) addAll(other intervals) intervals {
	// Inserting one by one is quickest for the few intervals of a block, but
	// quadratic for two large sets.
	const few = 16
	if len(other) > few {
		return normalize(append(s, other...))
	}
	for _, v := range other {
		s = s.add(v)
	}
	return s
}

func (s intervals) subtract(other intervals) intervals {
	var rest intervals
	for _, v := range s {
		for _, cut := range other[other.search(v.origin, v.first):] {
			if cut.origin != v.origin || cut.first > v.last {
				break
			}
			if cut.first > v.first {
				rest = append(rest, interval{v.origin, v.first, cut.first - 1})
			}
			v.first = cut.last + 1
		}
		if v.first <= v.last {
			rest = append(rest, v)
		}
	}
	return rest
}

// byOrigin splits s into one run of intervals for each origin.
func (s intervals) byOrigin() []intervals {
	var runs []intervals
	for len(s) > 0 {
		n := s.search(s[0].origin, math.MaxUint64)
		runs, s = append(runs, s[:n]), s[n:]
	}
	return runs
}

// texts returns what MySQL prints for each UUID.
func (s intervals) texts() []string {
	var texts []string
	var text []byte
	for i, v := range s {
		if len(text) == 0 {
			text = append(text, uuid.UUID(v.uuid).String()...)
		}
		if v.tag != "" && (i == 0 || s[i-1].origin != v.origin) {
			text = append(append(text, ':'), v.tag...)
		}
		text = strconv.AppendUint(append(text, ':'), v.first, 10)
		if v.last != v.first {
			text = strconv.AppendUint(append(text, '-'), v.last, 10)
		}
		if i+1 == len(s) || s[i+1].uuid != v.uuid {
			texts, text = append(texts, string(text)), text[:0]
		}
	}
	return texts
}

// HasTags reports whether s holds a tagged MySQL GTID.
func (s Set) HasTags() bool {
	return slices.ContainsFunc(s.intervals(), func(v interval) bool { return v.tag != "" })
}

// Intervals yields the first and last GTID of each run of MySQL transactions in s,
// in the order in which they print. For MariaDB, see Tips.
func (s Set) Intervals() iter.Seq2[GTID, GTID] {
	return func(yield func(first, last GTID) bool) {
		for _, v := range s.intervals() {
			if !yield(v.gtid(v.first), v.gtid(v.last)) {
				return
			}
		}
	}
}

// AddInterval adds the MySQL transactions from first up to and including the
// number last. Another kind of GTID, or a last that comes before it, changes nothing.
func (s *Set) AddInterval(first GTID, last uint64) {
	if v := intervalOf(first); first.Flavor == MySQL && last >= v.first {
		v.last = last
		s.unshare()
		s.mysql = s.mysql.add(v)
	}
}
