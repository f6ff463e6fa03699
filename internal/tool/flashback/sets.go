package flashback

import "math/bits"

// A hashSet holds hashes in 10 to 15 bytes each, half of what a map takes. It ignores their lowest bit.
type hashSet struct {
	// A free slot is zero. Hashes are spread evenly over the slots, and are in order except after
	// collisions.
	slots []uint64
	used  int
}

// slot returns the slot that holds a hash, or the free slot where it belongs.
func (s *hashSet) slot(hash uint64) *uint64 {
	i, _ := bits.Mul64(hash, uint64(len(s.slots)))
	for s.slots[i] != 0 && s.slots[i] != hash {
		i++
		if i == uint64(len(s.slots)) {
			i = 0
		}
	}
	return &s.slots[i]
}

func (s *hashSet) has(hash uint64) bool { return s.used > 0 && *s.slot(hash | 1) != 0 }

// add reports whether the hash is new.
func (s *hashSet) add(hash uint64) bool {
	s.reserve(s.used + 1)
	slot := s.slot(hash | 1)
	if *slot != 0 {
		return false
	}
	*slot = hash | 1
	s.used++
	return true
}

// reserve makes room for n hashes in all.
func (s *hashSet) reserve(n int) {
	if n*8 < len(s.slots)*7 {
		return
	}
	old := s.slots
	s.slots = make([]uint64, max(n+n/4+16, len(old)+len(old)/2))
	for _, hash := range old {
		if hash != 0 {
			*s.slot(hash) = hash
		}
	}
}
