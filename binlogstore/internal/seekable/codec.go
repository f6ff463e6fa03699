package seekable

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The coders are shared, and each works on as many frames at once as there are
// processors. Their options are valid, so making them cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		// On sysbench's rows the fastest level also packs best, and unpacks fastest.
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20))
		return e
	})
	// frameDecoder never writes past the capacity that it is given.
	frameDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
		return d
	})
	wholeDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxAnnex))
		return d
	})
)

// Pack returns plain as one frame, with a checksum.
func Pack(plain []byte) []byte { return encoder().EncodeAll(plain, nil) }

// Unpack undoes Pack. Its error matches ErrDamaged.
func Unpack(frame []byte) ([]byte, error) {
	plain, err := wholeDecoder().DecodeAll(frame, nil)
	return plain, damaged(err)
}

func damaged(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w (%s)", ErrDamaged, cause.Error())
}
