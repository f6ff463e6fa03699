package binlogstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/vfstest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const archiveDir = "/data/archive"

// A simSource plays a primary's logs into a Writer, and knows what must come out.
type simSource struct {
	name  string
	files []rigFile
	// keys, unless nil, encrypt the archive.
	keys *Keys
}

type rigFile struct {
	name string
	data []byte
	// boundaries are found without the scanner: from MySQL 5.7 on, whatever is not
	// inside a transaction is one of a few types.
	boundaries []int64
}

func newRigFile(name string, data []byte) rigFile {
	f := rigFile{name: name, data: data}
	data[21] &^= 1 // a primary sends the in-use flag clear
	for at := 4; at < len(data); at += int(binary.LittleEndian.Uint32(data[at+9:])) {
		if slices.Contains([]byte{3, 4, 33, 34, 42}, data[at+4]) {
			f.boundaries = append(f.boundaries, int64(at))
		}
	}
	f.boundaries = append(f.boundaries, int64(len(data)))
	return f
}

func recordedSource(t *testing.T, recording string, names ...string) simSource {
	t.Helper()
	s := simSource{name: recording}
	for _, name := range names {
		data, err := os.ReadFile("../testdata/recorded/" + recording + "/logs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		s.files = append(s.files, newRigFile(name, data))
	}
	return s
}

// simSources have a file that a crash ended, one that a Rotate or Stop did, and
// no checksums.
func simSources(t *testing.T) []simSource {
	t.Helper()
	return []simSource{
		recordedSource(t, "mysql-8.4-compressed", "binlog.000003", "binlog.000004"),
		recordedSource(t, "mysql-5.7-statement", "mysql-bin.000003", "mysql-bin.000004"),
	}
}

func (s simSource) end() binlog.Position {
	last := s.files[len(s.files)-1]
	return binlog.Position{File: last.name, Offset: int64(len(last.data))}
}

// fetch sends all that w lacks, in pieces that end inside events, and tells
// served of each position that readers or the source could have seen.
func (s simSource) fetch(w *Writer, served func(binlog.Position)) error {
	w.FlushSize = 100
	if err := errors.Join(w.Rewind(), w.SetSource(Source{Address: "primary:3306"})); err != nil {
		return err
	}
	for i, f := range s.files {
		rest := f.data[4:]
		switch end := w.End(); {
		case f.name < end.File:
			continue
		case f.name == end.File:
			rest = f.data[end.Offset:]
		default:
			if err := w.Begin(f.name, BeginOptions{}); err != nil {
				return err
			}
		}
		if i+1 < len(s.files) && f.data[f.boundaries[len(f.boundaries)-2]+4] > 4 {
			// The primary crashed here, having sent a part of one more transaction.
			rest = append(slices.Clone(rest), f.data[f.boundaries[0]:f.boundaries[1]-1]...)
		}
		for piece := range slices.Chunk(rest, 700) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
			err := w.Sync()
			served(w.archive.State().End)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func before(a, b binlog.Position) bool {
	return a.File < b.File || a.File == b.File && a.Offset < b.Offset
}

// readAllFiles returns each file as a cursor delivers it, up to the first error.
func readAllFiles(a *Archive) (map[string][]byte, error) {
	ctx, files := context.Background(), map[string][]byte{}
	c, err := a.OpenCursor(ctx, binlog.Position{Offset: 4})
	if errors.Is(err, ErrEmpty) {
		return files, nil
	} else if err != nil {
		return files, err
	}
	defer c.Close()
	for {
		span, err := c.Next(ctx)
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return files, err
		}
		out := bytes.NewBuffer(files[span.Position.File])
		if span.Head != nil {
			out.WriteString(binlog.Magic + string(span.Head.Description))
		}
		err = c.Send(ctx, out)
		files[span.Position.File] = out.Bytes()
		if err != nil {
			return files, err
		}
	}
}

// checkServes is the check that all simulations share: what was served is still there,
// and what is there is a prefix of whole transactions of what was sent.
func (s simSource) checkServes(a *Archive, served binlog.Position) error {
	end := a.State().End
	if before(end, served) {
		return fmt.Errorf("%s was served, and the archive ends at %q", served, end)
	}
	got, err := readAllFiles(a)
	if err != nil {
		return err
	}
	for _, f := range s.files {
		want := f.data
		switch {
		case f.name > end.File:
			want = nil
		case f.name == end.File && !slices.Contains(f.boundaries, end.Offset):
			return fmt.Errorf("the archive ends at %s, inside a transaction", end)
		case f.name == end.File:
			want = want[:end.Offset]
		}
		if !bytes.Equal(got[f.name], want) {
			return fmt.Errorf("%s reads as %d bytes that are not the %d sent", f.name, len(got[f.name]), len(want))
		}
	}
	return nil
}

// checkResumes fetches the rest, and compares the files on the disk.
func (s simSource) checkResumes(d *vfstest.Disk, a *Archive, w *Writer) error {
	if err := s.fetch(w, func(binlog.Position) {}); err != nil {
		return fmt.Errorf("resuming: %w", err)
	}
	for _, f := range s.files {
		if stored, err := vfs.ReadFile(encryption.NewFS(d, s.keys, nil), archiveDir+"/"+f.name); err != nil || !bytes.Equal(stored, f.data) {
			return errors.Join(fmt.Errorf("%s is stored as %d bytes that are not the source's %d", f.name, len(stored), len(f.data)), err)
		}
	}
	infos, err := a.Files(context.Background())
	for _, info := range infos {
		if info.Origin.Address != "primary:3306" {
			return fmt.Errorf("%s has lost its origin", info.Name)
		}
	}
	return errors.Join(err, s.checkServes(a, s.end()))
}
