package hashmap

import (
	"math/rand/v2"
	"testing"
)

func TestAMapBehavesAsGosOwn(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		var m Map[int]
		want, distinct, factor := map[uint64]int{}, 1+r.Uint64N(3000), max(r.Uint64()*(seed%2), 1)
		for step := range 20_000 {
			hash := r.Uint64N(distinct) * factor
			value, found := want[hash]
			if got, has := m.Get(hash); got != value || has != found || m.Len() != len(want) {
				t.Fatalf("seed %d, step %d: got %d, %t among %d; want %d, %t among %d", seed, step, got, has, m.Len(), value, found, len(want))
			}
			if r.IntN(3) == 0 {
				m.Delete(hash)
				delete(want, hash)
			} else if want[hash] = step; m.Put(hash, step) == found {
				t.Fatalf("seed %d, step %d: Put reports %t", seed, step, found)
			}
		}
	}
}
