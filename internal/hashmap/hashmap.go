// Package hashmap has a map and a set for millions of 64-bit hashes. They take half to two thirds
// of the memory of Go's own maps.
package hashmap

import "math/bits"

// A Map has a value for each of some hashes. The zero Map is empty.
type Map[V any] struct {
	// keys has the spread hashes, with 0 in a free slot. They are in order except after collisions,
	// so growing reads and writes memory in sequence.
	keys   []uint64
	values []V
	used   int
	// The hash 0 has no slot.
	zero    V
	hasZero bool
}

// spread is a permutation that moves consecutive numbers far apart.
func spread(hash uint64) uint64 { return hash * 0x9e3779b97f4a7c15 }

func (m *Map[V]) home(key uint64) int {
	i, _ := bits.Mul64(key, uint64(len(m.keys)))
	return int(i)
}

func (m *Map[V]) next(i int) int {
	if i++; i == len(m.keys) {
		return 0
	}
	return i
}

// slot returns the one that holds a key, or the free one where it belongs.
func (m *Map[V]) slot(key uint64) int {
	i := m.home(key)
	for m.keys[i] != 0 && m.keys[i] != key {
		i = m.next(i)
	}
	return i
}

// Len returns the number of hashes.
func (m *Map[V]) Len() int {
	if m.hasZero {
		return m.used + 1
	}
	return m.used
}

// Get returns the zero value for a hash that is not found.
func (m *Map[V]) Get(hash uint64) (value V, found bool) {
	if hash == 0 {
		return m.zero, m.hasZero
	} else if m.used == 0 {
		return value, false
	}
	i := m.slot(spread(hash))
	return m.values[i], m.keys[i] != 0
}

// Has reports whether a hash has a value.
func (m *Map[V]) Has(hash uint64) bool {
	_, found := m.Get(hash)
	return found
}

// Put sets a hash's value, and reports whether the hash is new.
func (m *Map[V]) Put(hash uint64, value V) (added bool) {
	if hash == 0 {
		added, m.zero, m.hasZero = !m.hasZero, value, true
		return added
	}
	m.Reserve(m.used + 1)
	i := m.slot(spread(hash))
	if added = m.keys[i] == 0; added {
		m.used++
	}
	m.keys[i], m.values[i] = spread(hash), value
	return added
}

// Delete does nothing if the hash is not there.
func (m *Map[V]) Delete(hash uint64) {
	var none V
	if hash == 0 {
		m.zero, m.hasZero = none, false
	}
	if hash == 0 || !m.Has(hash) {
		return
	}
	// A later key moves into the freed slot if a search for it passes through there.
	free, size := m.slot(spread(hash)), len(m.keys)
	for i := m.next(free); m.keys[i] != 0; i = m.next(i) {
		if (i-m.home(m.keys[i])+size)%size >= (i-free+size)%size {
			m.keys[free], m.values[free], free = m.keys[i], m.values[i], i
		}
	}
	m.keys[free], m.values[free] = 0, none
	m.used--
}

// Reserve makes room for n hashes in all.
func (m *Map[V]) Reserve(n int) {
	if n*8 < len(m.keys)*7 {
		return
	}
	keys, values := m.keys, m.values
	size := max(n+n/4+16, len(keys)+len(keys)/2)
	m.keys, m.values = make([]uint64, size), make([]V, size)
	for i, key := range keys {
		if key != 0 {
			to := m.slot(key)
			m.keys[to], m.values[to] = key, values[i]
		}
	}
}

// A Set holds hashes in 10 to 15 bytes each. The zero Set is empty.
type Set struct{ Map[struct{}] }

// Add reports whether the hash is new.
func (s *Set) Add(hash uint64) bool { return s.Put(hash, struct{}{}) }
