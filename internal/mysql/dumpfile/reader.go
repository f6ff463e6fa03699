// Package dumpfile reads the SQL files that mysqldump and mariadb-dump write, one statement at
// a time and in the memory of the longest.
package dumpfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/vfs/decompress"
)

const (
	readSize = 1 << 20
	// maxStatement is the servers' largest max_allowed_packet.
	maxStatement = 1 << 30
)

// lexing reads the executable comments of both flavors.
var lexing = sqlparse.Session{MariaDB: true}

// A Statement is valid until the next one is read.
type Statement struct {
	// Comments are the lines before it.
	Comments []byte
	// Text lacks the delimiter. It is empty for the comments at the end of the file.
	Text []byte
	// Raw is what follows Comments in the file: Text with its delimiter, or a DELIMITER command.
	Raw []byte
	// Line is where Text begins, counted from 1.
	Line int
	// Unfinished is whether the file ends before its delimiter.
	Unfinished bool
}

// A Reader reads a dump.
type Reader struct {
	in        io.Reader
	closer    io.Closer
	buffer    []byte
	rest      []byte
	ended     bool
	delimiter []byte
	lines     int
}

// NewReader reads a dump that is plain or compressed, and may begin with a byte order mark.
func NewReader(file io.Reader) (*Reader, error) {
	content, err := decompress.NewReader(file)
	if err != nil {
		return nil, err
	}
	text := transform.NewReader(content, unicode.BOMOverride(transform.Nop))
	return &Reader{in: text, closer: content, delimiter: []byte(";")}, nil
}

// Close releases the decompressor. It does not close the file.
func (r *Reader) Close() error { return r.closer.Close() }

// Next returns the next statement, or io.EOF. It carries out DELIMITER commands itself.
func (r *Reader) Next() (Statement, error) {
	for {
		start, end, next := r.cut()
		switch {
		case next > 0:
		case !r.ended:
			if err := r.fill(); err != nil {
				return Statement{}, fmt.Errorf("after line %d: %w", r.lines, err)
			}
			continue
		case len(r.rest) == 0:
			return Statement{}, io.EOF
		default:
			end, next = len(r.rest), len(r.rest)
		}
		s := Statement{Comments: r.rest[:start], Text: r.rest[start:end], Raw: r.rest[start:next], Unfinished: start < end && end == next}
		s.Line = r.lines + 1 + bytes.Count(s.Comments, []byte("\n"))
		r.lines += bytes.Count(r.rest[:next], []byte("\n"))
		r.rest = r.rest[next:]
		if words := bytes.Fields(s.Text[:min(len(s.Text), 64)]); len(words) >= 2 && bytes.EqualFold(words[0], []byte("DELIMITER")) {
			r.delimiter, s.Text = bytes.Clone(words[1]), nil
		}
		return s, nil
	}
}

// cut finds the first statement of what has been read. next is 0 if its end has not been.
func (r *Reader) cut() (start, end, next int) {
	lexer := sqlparse.NewLexer(r.rest, lexing)
	t := lexer.Next()
	start = t.Offset
	if opening := bytes.LastIndex(r.rest[:start], []byte("/*")); lexer.InExecutableComment() && opening >= 0 {
		start = opening
	}
	if t.Is("DELIMITER") {
		if length := bytes.IndexByte(r.rest[start:], '\n'); length >= 0 {
			return start, start + length, start + length + 1
		}
		return start, 0, 0
	}
	for ; t.Kind != sqlparse.EOF; t = lexer.Next() {
		if t.Kind == sqlparse.String || t.Kind == sqlparse.QuotedName || t.Kind == sqlparse.Unterminated {
			continue
		}
		// A delimiter may have several symbols, or end a word as in END$$.
		if i := bytes.Index(r.rest[t.Offset:min(t.End()+len(r.delimiter)-1, len(r.rest))], r.delimiter); i >= 0 {
			return start, t.Offset + i, t.Offset + i + len(r.delimiter)
		}
	}
	return start, 0, 0
}

// fill at least doubles what has been read of a statement, so that cutting it again and again takes linear time.
func (r *Reader) fill() error {
	if len(r.rest) >= maxStatement {
		return errors.New("a statement is longer than 1 GiB, or a quote is never closed")
	}
	held := len(r.rest)
	r.buffer = slices.Grow(append(r.buffer[:0], r.rest...), max(held, readSize))
	r.buffer = r.buffer[:cap(r.buffer)]
	var err error
	for held < len(r.buffer) && err == nil {
		var n int
		n, err = r.in.Read(r.buffer[held:])
		held += n
	}
	if r.rest, r.ended = r.buffer[:held], errors.Is(err, io.EOF); r.ended {
		return nil
	}
	return err
}
