package encryption

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"

	"filippo.io/age"
)

// The sizes that age's format fixes.
const (
	ageNonceSize = 16
	ageChunkSize = 64 << 10
	tagSize      = 16
)

// HeaderLimit is how much of a file's start holds any header that binlogd writes.
const HeaderLimit = 512

// A header is the start of an age file, up to its first chunk.
type header struct {
	bytes []byte
	keyID string
}

const keyStanza = "binlogd-key"

var headerPattern = regexp.MustCompile(`^age-encryption\.org/v1\n-> ` + keyStanza + ` ([0-9a-f]{16}) ([0-9a-f]{8})\n\n-> X25519 \S{43}\n\S{43}\n--- \S{43}\n`)

func checksumOf(id string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(id))) }

// parseHeader reports false for anything but a whole header that binlogd has written.
func parseHeader(start []byte) (_ header, ok bool) {
	match := headerPattern.FindSubmatch(start)
	if match == nil || string(match[2]) != checksumOf(string(match[1])) || len(start) < len(match[0])+ageNonceSize {
		return header{}, false
	}
	return header{start[:len(match[0])+ageNonceSize], string(match[1])}, true
}

// Header returns the header with which a file starts and the ID of its key, or nothing if it is not encrypted.
func Header(start []byte) (_ []byte, keyID string) {
	h, _ := parseHeader(start)
	return h.bytes, h.keyID
}

// plainSize returns what an age file of some size holds.
func (h header) plainSize(stored int64) int64 {
	payload := stored - int64(len(h.bytes))
	return max(0, payload-(payload+ageChunkSize+tagSize-1)/(ageChunkSize+tagSize)*tagSize)
}

// ChunkOffset returns where, in a file with this header, the chunk begins that holds a plain offset.
func ChunkOffset(header []byte, plain int64) int64 {
	return int64(len(header)) + plain/ageChunkSize*(ageChunkSize+tagSize)
}

// Wrap implements age.Recipient. Other programs ignore the stanza that it adds.
func (k key) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	stanzas, err := k.identity.Recipient().Wrap(fileKey)
	return append([]*age.Stanza{{Type: keyStanza, Args: []string{k.id, checksumOf(k.id)}}}, stanzas...), err
}

// Encrypt writes an age file with what fill writes, and returns its header and its size. Without keys it only calls fill.
func (k *Keys) Encrypt(to io.Writer, fill func(io.Writer) error) (header []byte, size int64, _ error) {
	if k == nil {
		return nil, 0, fill(to)
	}
	out := &recorder{to: to}
	plain, err := age.Encrypt(out, k.current())
	if err == nil {
		err = fill(plain)
	}
	if err == nil {
		err = plain.Close()
	}
	header, _ = Header(out.start)
	return header, out.size, err
}

// A recorder keeps the start and the size of what passes through it.
type recorder struct {
	to    io.Writer
	start []byte
	size  int64
}

func (r *recorder) Write(p []byte) (int, error) {
	r.start, r.size = append(r.start, p[:min(len(p), HeaderLimit-len(r.start))]...), r.size+int64(len(p))
	return r.to.Write(p)
}

// Seal is Encrypt for content that is at hand.
func (k *Keys) Seal(content []byte) []byte {
	if k == nil {
		return content
	}
	var sealed bytes.Buffer
	_, _, _ = k.Encrypt(&sealed, func(to io.Writer) error { // writing to memory cannot fail
		_, err := to.Write(content)
		return err
	})
	return sealed.Bytes()
}

// Unseal undoes Seal. It returns content that is not encrypted as it is.
func (k *Keys) Unseal(stored []byte) ([]byte, error) {
	header, _ := Header(stored)
	plain, size, err := k.Decrypt(bytes.NewReader(stored), int64(len(stored)), header)
	if err != nil {
		return nil, err
	}
	content := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(plain, 0, size), content)
	return content, err
}

// Decrypt returns the content of an age file and its size, or stored itself for an empty header. Given
// the header, it reads only the chunks that are asked for, and the last.
func (k *Keys) Decrypt(stored io.ReaderAt, size int64, known []byte) (io.ReaderAt, int64, error) {
	if len(known) == 0 {
		return stored, size, nil
	}
	h, ok := parseHeader(known)
	if !ok {
		return nil, size, DamagedError{size}
	}
	plainSize := h.plainSize(size)
	identity, err := k.unlock(h)
	if _, missing := errors.AsType[KeyError](err); missing {
		return nil, plainSize, err
	}
	var plain io.ReaderAt
	if err == nil {
		plain, _, err = age.DecryptReaderAt(ciphertext{stored, h.bytes}, size, identity)
	}
	if err != nil {
		return nil, plainSize, classify(err, max(plainSize, 1))
	}
	return chunks{plain, plainSize}, plainSize, nil
}

// ciphertext marks the errors of reading, which age does not tell from those of authentication.
type ciphertext struct {
	stored io.ReaderAt
	header []byte
}

type readError struct{ error }

func (c ciphertext) ReadAt(p []byte, offset int64) (n int, err error) {
	switch size := int64(len(c.header)); {
	case offset < size: // age buffers this read, and needs no more than the header
		return copy(p, c.header[offset:]), nil
	case offset == size: // the stored header is at hand now, and other programs depend on it
		stored := make([]byte, size)
		if _, err = c.stored.ReadAt(stored, 0); err == nil && !bytes.Equal(stored, c.header) {
			return 0, errors.New("the header has changed")
		}
	}
	if err == nil {
		n, err = c.stored.ReadAt(p, offset)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = readError{err}
	}
	return n, err
}

func classify(err error, end int64) error {
	if failure, ok := errors.AsType[readError](err); ok {
		return failure.error
	}
	return DamagedError{end}
}

type chunks struct {
	plain io.ReaderAt
	size  int64
}

func (c chunks) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= c.size {
		return 0, io.EOF
	}
	n, err := c.plain.ReadAt(p, offset)
	switch at := offset + int64(n); {
	case n == len(p):
		return n, nil
	case at == c.size:
		return n, io.EOF
	default:
		return n, classify(err, min(at-at%ageChunkSize+ageChunkSize, c.size))
	}
}
