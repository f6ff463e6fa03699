package binlogstore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func TestMain(m *testing.M) {
	check(os.Setenv("AWS_EC2_METADATA_DISABLED", "true"))
	goleak.VerifyTestMain(m)
}

// patience bounds a wait for something that is sure to happen.
const patience = time.Minute

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func put(dir, name string, data []byte) { check(os.WriteFile(filepath.Join(dir, name), data, 0o600)) }

func flipped(data []byte, offset int64) []byte {
	data = bytes.Clone(data)
	data[offset] ^= 1 << (offset % 8)
	return data
}

// openPrefix opens an archive for the rest of the test.
func openPrefix(t *testing.T, dir string, options binlogstore.Options) *binlogstore.Archive {
	t.Helper()
	if options.StateDir == "" {
		options.StateDir = t.TempDir()
	}
	archive, err := binlogstore.Open(t.Context(), dir, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(archive.Close()) })
	return archive
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}

func isSame(found binlogstore.Transaction, tx binlogtest.Transaction) bool {
	return found.Position == tx.Position() && found.End == tx.End && found.GTID == tx.GTID && found.Time.Equal(tx.Time)
}

// A byteRange is bytes of one file that were delivered without a break.
type byteRange struct {
	binlog.Position
	data []byte
}

func (s byteRange) end() int64 { return s.Offset + int64(len(s.data)) }

// A reading is all that a cursor has delivered and reported.
type reading struct {
	cursor *binlogstore.Cursor
	// split has every run cut up, so that transactions lists them all.
	split bool

	ranges       []byteRange
	transactions []binlogstore.Transaction
	problems     []*binlogstore.Problem
}

var start = binlog.Position{Offset: 4}

func beginReading(t *testing.T, archive *binlogstore.Archive, from binlog.Position) *reading {
	t.Helper()
	cursor, err := archive.OpenCursor(t.Context(), from)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cursor.Close)
	return &reading{cursor: cursor}
}

func readAll(t *testing.T, archive *binlogstore.Archive, from binlog.Position) *reading {
	t.Helper()
	r := beginReading(t, archive, from)
	if err := r.toEnd(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r
}

// toEnd reads on, past any problem, to the archive's present end.
func (r *reading) toEnd(ctx context.Context) error {
	for {
		err := r.step(ctx)
		if problem, ok := errors.AsType[*binlogstore.Problem](err); ok {
			r.problems = append(r.problems, problem)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *reading) step(ctx context.Context) error {
	span, err := r.cursor.Next(ctx)
	switch {
	case err != nil:
		return err
	case span.Kind == binlogstore.SpanHead && span.Position.Offset == 4:
		r.keep(binlog.Position{File: span.Position.File}, append([]byte(binlog.Magic), span.Head.Description...))
		return nil
	case span.Kind == binlogstore.SpanRun && r.split:
		return r.cursor.Split(ctx)
	}
	var data bytes.Buffer
	err = r.cursor.Send(ctx, &data)
	r.keep(span.Position, data.Bytes())
	if span.Begins {
		r.transactions = append(r.transactions, binlogstore.Transaction{GTID: span.GTID, Position: span.Position})
	}
	if n := len(r.transactions); span.Ends && n > 0 {
		r.transactions[n-1].End = span.End
	}
	return err
}

func (r *reading) keep(at binlog.Position, data []byte) {
	if n := len(r.ranges) - 1; n >= 0 && r.ranges[n].File == at.File && r.ranges[n].end() == at.Offset {
		r.ranges[n].data = append(r.ranges[n].data, data...)
	} else if len(data) > 0 {
		r.ranges = append(r.ranges, byteRange{at, data})
	}
}

// isExactly reports whether the given files were delivered, whole and in order.
func (r *reading) isExactly(files ...binlogtest.File) bool {
	if len(r.ranges) != len(files) {
		return false
	}
	for i, s := range r.ranges {
		if s.Position != (binlog.Position{File: files[i].Name}) || !bytes.Equal(s.data, files[i].Data) {
			return false
		}
	}
	return true
}

func (r *reading) wantExactly(t *testing.T, files ...binlogtest.File) {
	t.Helper()
	if !r.isExactly(files...) || len(r.problems) > 0 {
		for _, s := range r.ranges {
			t.Logf("got %s to %d", s.Position, s.end())
		}
		t.Fatalf("want %d files as they were written; the problems are %v", len(files), r.problems)
	}
}

func (r *reading) has(tx binlogtest.Transaction) bool {
	for _, s := range r.ranges {
		if s.File == tx.File && s.Offset <= tx.Offset && tx.End <= s.end() {
			return true
		}
	}
	return false
}
