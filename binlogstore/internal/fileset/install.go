package fileset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A verifyingReader indexes what it reads, and ends well only at the end of a file.
type verifyingReader struct {
	index.Builder
	from io.Reader
	end  int64
}

func (v *verifyingReader) Read(p []byte) (int, error) {
	n, err := v.from.Read(p)
	if v.Add(p[:n]) != nil || errors.Is(err, io.EOF) && v.End() != v.end {
		return 0, ErrSourceChanged
	}
	return n, err
}

// InstallFile puts a whole file of end bytes into the directory in one step, if all of it is
// valid. It returns how much was.
func (s *Set) InstallFile(name string, plain io.Reader, end int64) (valid int64, err error) {
	verified := &verifyingReader{from: plain, end: end}
	err = vfs.Replace(s.Logs, s.Dir.Join(name), verified)
	// The log comes first: sums that ran ahead of it would invalidate it.
	if err == nil && !verified.Format().Checksum {
		err = vfs.Replace(s.FS, s.Dir.SumsPath(name), bytes.NewReader(logfile.SumsSince(verified.Index(), 0)))
	}
	return verified.End(), err
}

// SetAside keeps a foreign file, which has the name of a binlog and another
// Format_description, from being overwritten by that binlog.
func (s *Set) SetAside(name string, description binlog.Event) error {
	path := s.Dir.Join(name)
	if info, err := s.FS.Stat(path); localdir.IsNoSuchFile(err) || err == nil && info.Size() == 0 || s.IsCopyOf(path, description) {
		return nil
	}
	return s.MoveAside(name)
}

// MoveAside renames a file that is not the binlog of its name into the state directory.
func (s *Set) MoveAside(name string) error {
	path := s.Dir.Join(name)
	aside := s.Dir.StatePath(fmt.Sprintf("%s.%d%s", name, time.Now().UnixMilli(), localdir.ForeignSuffix))
	s.Log.WithField("to", aside).Warnf("moving %s away, since it is not the binlog of that name", path)
	return s.FS.Rename(path, aside)
}

// IsCopyOf reports whether the plain file at path begins with a Format_description.
func (s *Set) IsCopyOf(path string, description binlog.Event) bool {
	if _, err := localdir.Stat(s.FS, path); err != nil {
		return false
	}
	stored, err := s.FS.Open(path)
	if err != nil {
		return false
	}
	defer stored.Close()
	head := make([]byte, len(description))
	_, err = stored.ReadAt(head, binlog.FirstOffset)
	index.ClearInUse(head, binlog.FirstOffset)
	return err == nil && bytes.Equal(head, description)
}
