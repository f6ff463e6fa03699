package describe

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/internal/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// inflate reads MariaDB's compressed field: 0x80 plus the width of the unpacked
// size, that size with its high byte first, and a zlib stream.
func inflate(packed []byte) ([]byte, error) {
	r := codec.NewReader(packed)
	header := r.Uint8()
	size := int64(bigEndian(r.Bytes(uint64(header & 0x07))))
	if r.Err() != nil || header&0xf8 != 0x80 || size > binlog.MaxEventSize {
		return nil, errors.New("its compressed statement has a bad header")
	}
	stream, err := zlib.NewReader(bytes.NewReader(r.Rest()))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(stream, size+1))
	if err == nil && int64(len(plain)) != size {
		err = fmt.Errorf("its statement does not unpack to the %d bytes stated", size)
	}
	return plain, err
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// readDecimal reads precision:1 scale:1 and then groups of nine digits, outwards
// from the point. The first bit is the sign, and a negative number is inverted.
func readDecimal(r *codec.Reader) []byte {
	precision, scale, data := int(r.Uint8()), int(r.Uint8()), bytes.Clone(r.Rest())
	if len(data) == 0 || scale > precision {
		r.Fail(errors.New("bad decimal"))
		return nil
	}
	var text []byte
	if data[0] ^= 0x80; data[0]&0x80 != 0 {
		text = append(text, '-')
		for i := range data {
			data[i] = ^data[i]
		}
	}
	groups := codec.NewReader(data)
	digits := func(first, count int) (all []byte) {
		for width := first; count > 0; count, width = count-width, 9 {
			if width = min(width, count); width > 0 {
				all = fmt.Appendf(all, "%0*d", width, bigEndian(groups.Bytes(uint64("\x00\x01\x01\x02\x02\x03\x03\x04\x04\x04"[width]))))
			}
		}
		return all
	}
	whole := bytes.TrimLeft(digits((precision-scale)%9, precision-scale), "0")
	if text = append(text, whole...); len(whole) == 0 {
		text = append(text, '0')
	}
	if scale > 0 {
		text = append(append(text, '.'), digits(9, scale)...)
	}
	if groups.Err() != nil {
		r.Fail(groups.Err())
	}
	return text
}
