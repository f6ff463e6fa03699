package vfs

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
)

// A CTR is AES in counter mode for a file that is read at any offset. It does not authenticate.
type CTR struct {
	Block cipher.Block
	Nonce [8]byte
}

// XORAt encrypts or decrypts bytes that belong at an offset. dst may be src.
func (c CTR) XORAt(dst, src []byte, offset int64) {
	var iv, skipped [aes.BlockSize]byte
	copy(iv[:], c.Nonce[:])
	binary.BigEndian.PutUint64(iv[len(c.Nonce):], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(c.Block, iv[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(dst, src)
}
