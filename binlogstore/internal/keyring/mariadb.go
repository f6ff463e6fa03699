package keyring

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// MariaDB encrypts each event after a file's Start_encryption event, whose body is this. The event's size stays readable.
//
//	1  key version:4  nonce:12
const (
	nonceSize = 12
	sizeAt    = 9
	// systemKey is the ID of the key for binlogs.
	systemKey = "1"
	// boundarySpacing is the distance between the starts of events that are remembered.
	boundarySpacing = 256 << 10
)

// mariaDBHead returns a file's format, and its bytes up to the end of the Start_encryption event.
func mariaDBHead(start []byte) (format binlog.Format, head []byte, found bool) {
	if !bytes.HasPrefix(start, []byte(binlog.Magic)) {
		return format, nil, false
	}
	for at, e := range binlog.Events(start[binlog.FirstOffset:]) {
		if at > 0 {
			return format, start[:int(binlog.FirstOffset)+at+len(e)], e.Type() == binlog.TypeStartEncryption && len(e) >= binlog.HeaderSize+5+nonceSize
		}
		var err error
		if format, err = binlog.ParseFormat(e); err != nil {
			break
		}
	}
	return format, nil, false
}

// A mariaDBFile decrypts whole events, and keeps the last one.
type mariaDBFile struct {
	stored io.ReaderAt
	block  cipher.Block
	nonce  []byte
	isCTR  bool
	// head is the decrypted file up to the end of its list of GTIDs.
	head []byte

	mu         sync.Mutex
	boundaries []int64
	event      []byte
	eventAt    int64
}

func (k *Keyring) openMariaDB(stored io.ReaderAt, start []byte) (io.ReaderAt, error) {
	format, head, _ := mariaDBHead(start)
	description := binlog.FirstOffset + int64(binlog.Event(head[binlog.FirstOffset:]).Size())
	key, err := k.find(systemKey)
	if err != nil {
		return nil, err
	}
	f := &mariaDBFile{stored: stored, nonce: head[description+binlog.HeaderSize+5:][:nonceSize]}
	if f.block, err = aes.NewCipher(key); err != nil {
		return nil, errWrongKey(systemKey)
	}
	// The file does not say which file_key_management_encryption_algorithm its server had.
	for _, f.isCTR = range []bool{false, true} {
		at := int64(len(head))
		if err := f.readEvent(vfs.Reader(stored, at), at); errors.Is(err, io.EOF) { // its server has only just created it
			return bytes.NewReader(head[:description]), nil
		} else if err != nil {
			return nil, err
		}
		list := binlog.Event(f.event)
		if end := at + int64(len(list)); list.Type() == binlog.TypeGTIDList && int64(list.EndPosition()) == end {
			f.head = slices.Concat(head[:description], binlog.WithoutEncryption(format, head[description:], list))
			f.boundaries, f.event, f.eventAt = []int64{end}, nil, end
			return f, nil
		}
	}
	return nil, errWrongKey(systemKey)
}

// readEvent decrypts the next event, which is at an offset. It returns io.EOF if the file ends within it.
func (f *mariaDBFile) readEvent(in io.Reader, at int64) error {
	event := bytes.NewBuffer(f.event[:0])
	f.event, f.eventAt = nil, at
	if _, err := io.CopyN(event, in, binlog.HeaderSize); err != nil {
		return err
	}
	// After a size that cannot be, no event can be found. What is decrypted then fails its checks.
	size := binlog.Event(event.Bytes()).Size()
	if size < binlog.HeaderSize || size > binlog.MaxEventSize {
		size = boundarySpacing
	}
	if _, err := io.CopyN(event, in, int64(size-binlog.HeaderSize)); errors.Is(err, io.EOF) && size == boundarySpacing {
		size = event.Len()
	} else if err != nil {
		return err
	}
	f.event = event.Bytes()[:size]
	f.decrypt(f.event, at)
	return nil
}

// decrypt undoes MariaDB's swap of the size with the first four bytes, which lets it encrypt the rest in one piece.
func (f *mariaDBFile) decrypt(e []byte, at int64) {
	size := [4]byte(e[sizeAt:])
	copy(e[sizeAt:], e[:4])
	iv, data := binary.LittleEndian.AppendUint32(slices.Clone(f.nonce), uint32(at)), e[4:]
	if whole := len(data) - len(data)%aes.BlockSize; f.isCTR {
		cipher.NewCTR(f.block, iv).XORKeyStream(data, data)
	} else {
		cipher.NewCBCDecrypter(f.block, iv).CryptBlocks(data[:whole], data[:whole])
		f.block.Encrypt(iv, iv) // which masks the rest, in place of padding
		subtle.XORBytes(data[whole:], data[whole:], iv)
	}
	copy(e, e[sizeAt:][:4])
	copy(e[sizeAt:], size[:])
}

func (f *mariaDBFile) ReadAt(p []byte, offset int64) (n int, _ error) {
	if offset < int64(len(f.head)) {
		n = copy(p, f.head[offset:])
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var in *bufio.Reader
	for n < len(p) {
		at, next := offset+int64(n), f.eventAt+int64(len(f.event))
		if f.eventAt <= at && at < next {
			n += copy(p[n:], f.event[at-f.eventAt:])
			continue
		}
		if in == nil {
			next = f.boundaryBefore(at)
			in = bufio.NewReaderSize(vfs.Reader(f.stored, next), 64<<10)
		}
		if next-f.boundaries[len(f.boundaries)-1] >= boundarySpacing {
			f.boundaries = append(f.boundaries, next)
		}
		if err := f.readEvent(in, next); err != nil {
			return n, err
		}
	}
	return n, nil
}

// boundaryBefore returns the nearest known start of an event.
func (f *mariaDBFile) boundaryBefore(offset int64) int64 {
	i, _ := slices.BinarySearch(f.boundaries, offset+1)
	if next := f.eventAt + int64(len(f.event)); f.boundaries[i-1] < next && next <= offset {
		return next
	}
	return f.boundaries[i-1]
}
