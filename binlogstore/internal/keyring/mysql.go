package keyring

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha512"
	"errors"
	"io"
	"math"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// MySQL puts a header before the binlog, which it encrypts with AES-256-CTR under a password for that file.
//
//	magic:4  1  1 size:1 key ID  2 password:32  3 IV:16  zeros
const (
	mysqlHeaderSize = 512
	passwordSize    = 32
)

func (k *Keyring) openMySQL(stored io.ReaderAt, start []byte) (io.ReaderAt, error) {
	if len(start) < mysqlHeaderSize { // its server has only just created it
		return bytes.NewReader(nil), nil
	}
	id, rest := string(start[7:][:start[6]]), start[7+int(start[6]):]
	if start[4] != 1 || start[5] != 1 || rest[0] != 2 || rest[1+passwordSize] != 3 {
		return nil, errors.New("its encryption header is corrupt, or of a version that binlogd does not know")
	}
	key, err := k.find(id)
	if err != nil {
		return nil, err
	}
	master, err := aes.NewCipher(key)
	if err != nil {
		return nil, errWrongKey(id)
	}
	password := make([]byte, passwordSize)
	cipher.NewCBCDecrypter(master, rest[2+passwordSize:][:aes.BlockSize]).CryptBlocks(password, rest[1:][:passwordSize])
	derived := sha512.Sum512(password)
	block, _ := aes.NewCipher(derived[:32]) // the size is valid
	plain := mysqlFile{io.NewSectionReader(stored, mysqlHeaderSize, math.MaxInt64-mysqlHeaderSize), vfs.CTR{Block: block, Nonce: [8]byte(derived[32:])}}

	magic := make([]byte, len(binlog.Magic))
	if n, _ := plain.ReadAt(magic, 0); n == len(magic) && string(magic) != binlog.Magic {
		return nil, errWrongKey(id)
	}
	return plain, nil
}

type mysqlFile struct {
	stored io.ReaderAt
	cipher vfs.CTR
}

func (f mysqlFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.stored.ReadAt(p, offset)
	f.cipher.XORAt(p[:n], p[:n], offset)
	return n, err
}
