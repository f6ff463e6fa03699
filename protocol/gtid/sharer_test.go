package gtid_test

import (
	"math/rand/v2"
	"testing"

	"github.com/binlogd/binlogd/protocol/gtid"
)

func TestASharedSetBehavesLikeTheOriginal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pick := func() gtid.GTID {
		return gtid.GTID{Flavor: gtid.MySQL, UUID: [16]byte{byte(random.IntN(20))}, Number: 1 + random.Uint64N(30)}
	}
	var sharer gtid.Sharer
	var history gtid.Set
	var plain, shared []gtid.Set
	for range 600 {
		history.Add(pick())
		plain, shared = append(plain, history.Clone()), append(shared, sharer.Share(history.Clone()))
	}
	for i, got := range shared {
		j, g, want := random.IntN(len(plain)), pick(), plain[i]
		grown := got.Clone()
		grown.Add(g)
		if got.String() != want.String() || !got.Equal(want) || got.Contains(g) != want.Contains(g) || got.Last() != want.Last() ||
			got.Count() != want.Count() || got.Covers(shared[j]) != (j <= i || want.Equal(plain[j])) ||
			got.Overlaps(gtid.SetOf(g)) != want.Contains(g) || !got.Subtract(shared[j]).Equal(want.Subtract(plain[j])) ||
			!got.Union(shared[j]).Equal(plain[max(i, j)]) || !grown.Equal(want.Union(gtid.SetOf(g))) {
			t.Fatalf("set %d is %s, want %s; the other is %s", i, got, want, plain[j])
		}
	}
}
