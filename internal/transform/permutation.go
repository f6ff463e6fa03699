package transform

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math/bits"
)

// A permutation is a keyed one of the numbers below any limit. It is a Feistel network on AES, which is
// applied again until the result is in range, as in Black and Rogaway's "Ciphers with Arbitrary Finite Domains".
type permutation struct {
	block  cipher.Block
	buffer [aes.BlockSize]byte
}

// apply takes a number below count, where 0 stands for 2⁶⁴. Each tweak gives another permutation.
func (p *permutation) apply(n, count, tweak uint64) uint64 {
	const rounds = 10
	half := (bits.Len64(count-1) + 1) / 2
	low := uint64(1)<<half - 1
	for {
		left, right := n>>half, n&low
		for round := range uint64(rounds) {
			binary.LittleEndian.PutUint64(p.buffer[:], tweak)
			binary.LittleEndian.PutUint64(p.buffer[8:], round<<32|right)
			p.block.Encrypt(p.buffer[:], p.buffer[:])
			left, right = right, (left+binary.LittleEndian.Uint64(p.buffer[:]))&low
		}
		if n = left<<half | right; n <= count-1 {
			return n
		}
	}
}
