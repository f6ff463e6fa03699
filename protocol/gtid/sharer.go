package gtid

import (
	"slices"
	"sync"
)

// minShared is the least number of intervals that are worth sharing.
const minShared = 8

// A Sharer lets many large MySQL sets share the memory of the intervals that they have in common, such
// as those of retired servers in the Previous_gtids of each file. The zero value is ready for concurrent use.
type Sharer struct {
	mu           sync.Mutex
	common, last intervals
}

// Share returns a set that equals s. Like any copy, it must be cloned before it is added to.
func (h *Sharer) Share(s Set) Set {
	all := s.intervals()
	if len(all) < minShared {
		return s
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.last
	h.last = all
	common, own := all.partition(h.common)
	if len(common) < len(h.common) || len(own) > len(all)/minShared {
		common, own = all.partition(last)
		h.common = slices.Clone(common)
	}
	return Set{mysql: own, shared: h.common, mariadb: s.mariadb}
}

// partition separates the intervals that other has too from the rest.
func (s intervals) partition(other intervals) (common, own intervals) {
	for _, v := range s {
		if i := other.search(v.origin, v.last); i < len(other) && other[i] == v {
			common = append(common, v)
		} else {
			own = append(own, v)
		}
	}
	return common, own
}

// intervals returns the MySQL part of s, which the caller must not change.
func (s Set) intervals() intervals {
	if len(s.shared) == 0 {
		return s.mysql
	}
	all, rest := make(intervals, 0, len(s.shared)+len(s.mysql)), s.shared
	for _, v := range s.mysql {
		before := rest.search(v.origin, v.first)
		all, rest = append(append(all, rest[:before]...), v), rest[before:]
	}
	return append(all, rest...)
}

// unshare prepares s for a change.
func (s *Set) unshare() { s.mysql, s.shared = s.intervals(), nil }
