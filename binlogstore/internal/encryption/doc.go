// Package encryption stores files encrypted under their usual names, and shows them decrypted.
//
// What is written once is an age file. A binlog that is appended to consists of AES-GCM records,
// under a key of its own that an age file at its start holds. docs/formats.md describes both.
//
// Each header names the key that it needs, with a checksum. That tells a missing key, which is a
// [KeyError], from a file that has been changed, which is a [DamagedError].
package encryption

import (
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
)

// A KeyError says that a key is missing. Nothing is wrong with the file.
type KeyError struct{ Message string }

func (e KeyError) Error() string { return e.Message }

// A DamagedError says that the bytes from a read's end to End fail authentication.
type DamagedError struct{ End int64 }

func (DamagedError) Error() string {
	return "the encrypted bytes fail authentication, so they have been changed or cut short"
}

// Unwrap makes it count wherever a damaged compressed file does.
func (DamagedError) Unwrap() error { return seekable.ErrDamaged }

// Salvage returns a reader that has zeros where r has damage.
func Salvage(r io.ReaderAt) io.ReaderAt { return salvager{r} }

type salvager struct{ from io.ReaderAt }

func (s salvager) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		more, err := s.from.ReadAt(p[n:], offset+int64(n))
		n += more
		damage, damaged := errors.AsType[DamagedError](err)
		if !damaged {
			return n, err
		}
		end := int(min(damage.End-offset, int64(len(p))))
		if end <= n {
			return n, io.EOF
		}
		clear(p[n:end])
		n = end
	}
	return n, nil
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}
