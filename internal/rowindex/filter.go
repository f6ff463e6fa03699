package rowindex

import (
	"math"
	"math/bits"
)

// A filter is a Bloom filter: the number of bits that each hash sets, in one byte, and then the bits.
// An empty one may have any hash.
type filter []byte

const (
	// bitsPerKey gives one false match in 2,000.
	bitsPerKey = 16
	// bytesPerFilterByte keeps the index of a log of tiny rows below 3% of it.
	bytesPerFilterByte = 40
)

// newFilter returns one for the distinct hashes in so many bytes of a log.
func newFilter(hashes []uint64, logBytes int64) filter {
	size := min(int64(len(hashes))*bitsPerKey/8, logBytes/bytesPerFilterByte)
	if size < 1 {
		return nil
	}
	f := make(filter, 1+size)
	f[0] = byte(max(1, math.Round(math.Ln2*float64(8*size)/float64(len(hashes)))))
	for _, hash := range hashes {
		for i := range uint64(f[0]) {
			at, bit := f.place(hash, i)
			f[at] |= bit
		}
	}
	return f
}

func (f filter) place(hash, i uint64) (at uint64, bit byte) {
	mixed := (hash + i*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	n, _ := bits.Mul64((mixed^mixed>>31)*0x94d049bb133111eb, 8*uint64(len(f)-1))
	return 1 + n/8, 1 << (n % 8)
}

func (f filter) mayHave(hash uint64) bool {
	for i := uint64(0); len(f) > 1 && i < uint64(f[0]); i++ {
		if at, bit := f.place(hash, i); f[at]&bit == 0 {
			return false
		}
	}
	return true
}
