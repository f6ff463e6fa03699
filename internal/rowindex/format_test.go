package rowindex

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/schema/table"
)

func randomHashes(random *rand.Rand, n int) []uint64 {
	hashes := make([]uint64, n)
	for i := range hashes {
		hashes[i] = random.Uint64()
	}
	return hashes
}

func TestAFilterHasItsKeysAndFewOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		hashes, logBytes := randomHashes(random, 1+random.IntN(3000)), random.Int64N(1<<random.IntN(20))
		f := newFilter(hashes, logBytes)
		if slices.ContainsFunc(hashes, func(hash uint64) bool { return !f.mayHave(hash) }) || int64(len(f)-1)*100 > 3*logBytes {
			t.Fatalf("a filter of %d bytes for %d keys in %d bytes lacks one, or is too large", len(f), len(hashes), logBytes)
		}
	}
	f := newFilter(randomHashes(random, 1000), 1<<20)
	if others := slices.DeleteFunc(randomHashes(random, 100_000), f.mayHave); len(others) < 99_900 {
		t.Errorf("%d of 100,000 other keys match", 100_000-len(others))
	}
}

func sampleIndex() *index {
	return &index{
		layouts: []layout{{table.Name{Database: "shop", Name: "orders"}, "12345678"}, {table.Name{Database: "shop", Name: "log"}, ""}},
		entries: []entry{{4, 7, false, []byte{1, 0}, newFilter([]uint64{1, 2}, 1000)}, {1 << 33, 9, true, []byte{1}, filter{1, 2}}},
	}
}

func TestADamagedIndexIsEmpty(t *testing.T) {
	data := sampleIndex().encode()
	if got := decodeIndex(data); !reflect.DeepEqual(got, sampleIndex()) {
		t.Fatalf("it reads back as %+v", got)
	}
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1
		if len(decodeIndex(changed).entries) > 0 || len(decodeIndex(data[:i]).entries) > 0 {
			t.Errorf("damage at byte %d is not noticed", i)
		}
	}
}

func FuzzIndex(f *testing.F) {
	data := sampleIndex().encode()
	f.Add(data[len(magic) : len(data)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		data := append([]byte(magic), body...)
		x := decodeIndex(binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
		for _, e := range x.entries {
			e.filter.mayHave(1)
		}
		if again := decodeIndex(x.encode()); len(again.entries) != len(x.entries) || !slices.Equal(again.layouts, x.layouts) {
			t.Errorf("%+v reads back as %+v", x, again)
		}
	})
}
