package decode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/vfs/decompress"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// File opens one file, and reads it as [Reader] does. It may be compressed, or encrypted with a key that options have.
func File(ctx context.Context, path string, options binlogstore.Options) (*Iterator, error) {
	f, err := binlogstore.OpenFile(path, options)
	if err != nil {
		return nil, err
	}
	content, err := decompress.NewReader(f)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot decompress %s: %w", path, err), f.Close())
	}
	name, _ := decompress.TrimSuffix(filepath.Base(path))
	it := Reader(ctx, name, content)
	it.release = func() { _, _ = content.Close(), f.Close() } // read-only, so nothing is lost
	return it, nil
}

// Reader reads one file from its start, with no index, and verifies each event.
// It also reads what an archive does not accept: a relay log, or a copy that
// starts in mid-file.
//
// A transaction may therefore lack its end, because the file ends or, in a relay log,
// the next one begins. Events that are in no transaction may come in the middle of one.
func Reader(ctx context.Context, name string, r io.Reader) *Iterator {
	it := newIterator()
	it.at, it.unindexed = binlog.Position{File: name, Offset: binlog.FirstOffset}, true
	var format decompress.Format
	started := false
	chunks := chunksOf(r, make([]byte, chunkSize))
	it.in.next = func() ([]byte, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		chunk, err := chunks()
		if !started {
			format, started = decompress.Detect(chunk), true
		}
		if errors.Is(err, decompress.ErrUnsupported) {
			err = fmt.Errorf("cannot read %s: %w", name, err)
		} else if err != nil && !errors.Is(err, io.EOF) {
			err = corrupt(fmt.Errorf("cannot read %s past %d: %w", name, it.at.Offset, err))
		}
		return chunk, err
	}
	magic := it.in.magic()
	switch {
	case it.in.err != nil:
		it.err = it.in.err
	case magic == binlog.EncryptedMagic:
		it.err = fmt.Errorf("%s: %w", name, errEncrypted)
	case magic == binlog.InnoDBMagic:
		it.err = fmt.Errorf("%s: %w", name, errInnoDB)
	case magic == "binl":
		it.err = fmt.Errorf("%s is encrypted; give --encryption-key-file", name)
	case magic == "age-":
		it.err = fmt.Errorf("%s is encrypted; give --encryption-key-file if binlogd wrote it, or else decrypt it with age -d", name)
	case format != "":
		it.err = fmt.Errorf("%s is %s; unpack it first", name, format)
	case magic != binlog.Magic:
		it.err = fmt.Errorf("%s does not begin like a binlog; give a binlog file or a directory of binlogs", name)
	}
	return it
}

var (
	errEncrypted = errors.New("the log is encrypted by its server; give that server's key file as --keyring, or else " +
		"mysqlbinlog --read-from-remote-server --raw fetches a plain copy from there")
	errInnoDB = errors.New("the log is InnoDB-based (binlog_storage_engine=innodb, MariaDB 12.3 and later), " +
		"a format that binlogd does not read; use mariadb-binlog for it")
	errVersion3 = errors.New("the log has the format of MySQL 4.1 or older; read it with the mysqlbinlog of MySQL 5.7")
)

// verifyAndScan verifies the current event and sets its Step, allowing for relay logs.
func (it *Iterator) verifyAndScan() (err error) {
	e := &it.event
	switch kind := e.Data.Type(); {
	case kind == binlog.TypeFormatDescription:
		err = it.readFormat()
	case e.Position.Offset == binlog.FirstOffset && kind == binlog.TypeStartV3:
		return errVersion3
	case e.Position.Offset == binlog.FirstOffset:
		err = fmt.Errorf("the first event is a %s, not a Format_description", kind)
	case len(e.Data) == e.Data.Size() && it.format.Verify(e.Data) != nil: // finishPayload verifies a large payload
		err = binlog.ErrChecksum
	case kind == binlog.TypeStartEncryption || kind == binlog.TypePerconaStartEncryption:
		return errEncrypted
	case kind.DescribesLog():
		e.Step = binlog.Outside
	default:
		if kind.IsGTID() || it.scanner.Format().Checksum != it.format.Checksum {
			it.scanner = binlog.NewScanner(it.format) // a replica that reconnects receives the transaction again
		}
		e.Step, err = it.scanner.Scan(e.Data)
	}
	if err != nil {
		return corrupt(err)
	}
	return nil
}

func (it *Iterator) readFormat() (err error) {
	it.event.Step = binlog.Outside
	it.format, err = binlog.ParseFormat(it.event.Data)
	if !it.scanner.InTransaction() {
		it.scanner = binlog.NewScanner(it.format)
	}
	return err
}
