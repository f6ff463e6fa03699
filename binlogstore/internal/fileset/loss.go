package fileset

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Loss is history that another program removed or replaced on disk while the archive
// was being served. At either end of the archive that leaves no gap to show it. The
// oldest files of a read-only directory are its server's to purge, and are no Loss.
type Loss struct {
	// Time is when it was noticed.
	Time time.Time
	// From and To bound the history, and Missing are its transactions.
	From, To binlog.Position
	Missing  gtid.Set
	// Restored is whether all of it has been put back or fetched again.
	Restored bool
}

// String describes the loss in one sentence.
func (l Loss) String() string {
	text := fmt.Sprintf("history was cut back: %s to %s was removed or replaced on disk", l.From, l.To)
	if l.Restored {
		return text + ", and has been restored"
	}
	if !l.Missing.IsEmpty() {
		text += fmt.Sprintf(", with the transactions %.300s", l.Missing.Describe())
	}
	return text + "; unless that was intended, restore the files from the source or a backup"
}

const keptLosses = 10

// A LostFile is what was known of a file that has left the disk.
type LostFile struct {
	binlog.FileName
	*index.Summary
}

// IsIn reports whether a file with this summary has all that the lost one had.
func (l LostFile) IsIn(s *index.Summary) bool {
	if l.Closed && len(l.Damage) == 0 && (s.End != l.End || s.Transactions != l.Transactions) || !s.GTIDs.Covers(l.GTIDs) {
		return false
	}
	return bytes.Equal(s.Description, l.Description) && len(s.Damage) == 0 && s.End >= logfile.ValidEnd(l.Summary)
}

type recordedLoss struct {
	Loss
	// pending are the files that are not back yet.
	pending []LostFile
}

type lossLog struct {
	mu     sync.Mutex
	recent []recordedLoss
	count  int64
}

// LostFiles returns the files of the latest losses that are not back, by number.
func (s *Set) LostFiles() map[uint64]LostFile {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	s.losses.update(s.List())
	files := map[uint64]LostFile{}
	for _, r := range s.losses.recent {
		for _, lost := range r.pending {
			files[lost.Number] = lost
		}
	}
	return files
}

func (log *lossLog) update(l *logfile.List) {
	for i := range log.recent {
		r := &log.recent[i]
		r.pending = slices.DeleteFunc(r.pending, func(lost LostFile) bool {
			f := l.Named(lost.Name)
			return f != nil && lost.IsIn(f.View().Summary)
		})
		r.Restored = len(r.pending) == 0
	}
}

// noteLosses records each run of files that a refresh is about to drop.
func (s *Set) noteLosses(old, next *logfile.List) {
	if !s.HasDirectory() || s.Writer == nil && !s.Follow {
		return
	}
	var pending map[uint64]LostFile
	if s.Writer != nil {
		pending = s.LostFiles()
	}
	var run []*logfile.File
	for _, f := range old.Files {
		v, successor := f.View(), next.Named(f.Name)
		_, known := pending[f.Number] // then this is the file that had taken the lost one's place
		switch {
		case successor == f, known, s.heldOrphans(f), v.InBucket(), successor != nil && successor.View().InBucket():
			if s.Writer != nil {
				s.recordLoss(run, next)
			}
			run = nil
		case v.Usable():
			run = append(run, f)
		}
	}
	// A newer file shows that a server has rotated and purged in one go.
	if newest := next.Newest(); len(run) > 0 && (newest == nil || newest.Number <= run[len(run)-1].Number) {
		s.recordLoss(run, next)
	}
}

// noteEarlierLoss finds files that were removed from the end while no server was running.
// Their stored indexes are still there, and continue the newest file.
func (s *Set) noteEarlierLoss() {
	l := s.List()
	var lost []*logfile.File
	for last := l.Newest(); last != nil && s.Dir.Only == ""; {
		name, _ := binlog.ParseFileName(last.WithNumber(last.Number + 1))
		summary, _, err := s.ReadSummary(name.Name)
		if _, arrived := s.Dir.Locate(name.Name); err != nil || arrived || !summary.Previous.Equal(last.View().After()) {
			break
		}
		f := s.Describe(name, summary)
		f.Drop(false)
		lost, last = append(lost, f), f
	}
	s.recordLoss(lost, l)
}

func (s *Set) recordLoss(files []*logfile.File, next *logfile.List) {
	if len(files) == 0 {
		return
	}
	r := recordedLoss{Loss: Loss{Time: time.Now(), From: files[0].At(binlog.FirstOffset)}}
	for _, f := range files {
		v := f.View()
		r.pending = append(r.pending, LostFile{f.FileName, new(*v.Summary)})
		r.To = f.At(v.End)
		r.Missing.AddSet(v.GTIDs)
	}
	if rest := next.Named(files[0].Name); rest != nil {
		if v := rest.View(); bytes.Equal(v.Description, r.pending[0].Description) && v.End < r.pending[0].End {
			r.From, r.Missing = rest.At(v.End), r.Missing.Subtract(v.GTIDs)
		}
	}
	s.Log.Error(r.String())
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	s.losses.recent = append(s.losses.recent[max(len(s.losses.recent)+1-keptLosses, 0):], r)
	s.losses.count++
}

// Losses returns the latest losses, oldest first, and their number since the set was opened.
func (s *Set) Losses() (recent []Loss, count int64) {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	s.losses.update(s.List())
	for _, r := range s.losses.recent {
		recent = append(recent, r.Loss)
	}
	return recent, s.losses.count
}
