package repair

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Fetcher writes the source's binlog of that name, from its Format_description to its
// present end. It returns to's error unchanged.
type Fetcher func(ctx context.Context, name string, to io.Writer) error

// ErrNoCopy matches the error of a repair for which the source has no good copy.
// A Fetcher's error must match it if the source does not have the file.
var ErrNoCopy = errors.New("the source has no good copy")

// The time before a file is tried again doubles, since an attempt may fetch all of it.
const (
	firstRepairRetry   = 5 * time.Second
	slowestRepairRetry = time.Hour
	// fullDiskMemory is for how long after a full disk the oldest files are taken to have
	// been removed in order to make room.
	fullDiskMemory = time.Hour
)

// A Repairer repairs the files of an archive that is open for writing. It is safe for concurrent use.
type Repairer struct {
	archive *fileset.Set
	// diskFullAt is when the writer last ran out of space, in Unix nanoseconds.
	diskFullAt atomic.Int64

	mu     sync.Mutex // held during a repair
	failed map[attempt]failedRepair
}

// New also removes what a crash during a repair has left.
func New(archive *fileset.Set) *Repairer {
	_ = archive.FS.Remove(archive.Dir.Join(repairingName))
	return &Repairer{archive: archive, failed: map[attempt]failedRepair{}}
}

// NoteDiskFull says that the oldest files may soon be removed on purpose, to make room.
func (r *Repairer) NoteDiskFull() { r.diskFullAt.Store(time.Now().UnixNano()) }

// Fetch puts the source's copy in the place of one file, if it is that very file.
func (r *Repairer) Fetch(ctx context.Context, want Wanted, fetch Fetcher) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fetchAgain(ctx, want, fetch)
}

// RepairClosed fetches again the closed files that are damaged or missing. It logs each failure.
func (r *Repairer) RepairClosed(ctx context.Context, fetch Fetcher) { r.RepairFrom(ctx, nil, fetch) }

// RepairFrom is RepairClosed for the files of which has says that fetch writes the archive's own copy. If has is nil, fetch is the source's.
func (r *Repairer) RepairFrom(ctx context.Context, has func(name string) bool, fetch Fetcher) {
	if !r.archive.NeedsRepair() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for repaired := true; repaired && ctx.Err() == nil; {
		repaired = false
		for _, want := range r.wantedFiles() {
			if want.ownCopy = has != nil; has == nil || has(want.Name) {
				repaired = r.tryRepair(ctx, want, fetch) || repaired
			}
		}
	}
}

// An attempt is one file and one place to fetch it from.
type attempt struct {
	name    string
	ownCopy bool
}

type failedRepair struct {
	retryAt time.Time
	delay   time.Duration
}

func (r *Repairer) tryRepair(ctx context.Context, want Wanted, fetch Fetcher) bool {
	this := attempt{want.Name, want.ownCopy}
	last := r.failed[this]
	if time.Now().Before(last.retryAt) || !r.CanFetch(want) {
		return false
	}
	// A success counts too, so that a copy which does not help is not fetched over and over.
	delay := firstRepairRetry
	if time.Since(last.retryAt) < slowestRepairRetry {
		delay = min(2*last.delay, slowestRepairRetry)
	}
	err := r.fetchAgain(ctx, want, fetch)
	if err == nil {
		err = r.archive.Refresh(ctx)
	}
	if f := r.archive.List().Named(want.Name); err == nil && f != nil {
		_, err = f.Whole(ctx)
	}
	if ctx.Err() != nil {
		return false
	}
	r.failed[this] = failedRepair{time.Now().Add(delay), delay}
	if err != nil {
		r.archive.Log.WithError(err).WithField("file", want.Name).Warn("cannot fetch a damaged or missing file again; import a copy from a backup")
	}
	return err == nil
}

func (r *Repairer) isRewritten(number uint64) bool {
	return r.archive.Manifest().OriginOf(number).File != ""
}

// wantedFiles lists the closed files to fetch again, newest first. Of several missing ones
// in a row it has the last, so that each is fetched next to one that is there.
func (r *Repairer) wantedFiles() (wanted []Wanted) {
	files, lost, m := r.archive.List().Files, r.archive.LostFiles(), r.archive.Manifest()
	madeRoom := time.Since(time.Unix(0, r.diskFullAt.Load())) < fullDiskMemory
	for i, next := range slices.Backward(files) {
		name, _ := binlog.ParseFileName(next.WithNumber(next.Number - 1))
		if i > 0 && files[i-1].View().NextNumber(files[i-1].Number) == next.Number {
			name = files[i-1].FileName
		}
		want := Wanted{FileName: name, Neighbor: next}
		if i > 0 && files[i-1].Number == name.Number {
			want.Existing = files[i-1]
		}
		known, wasLost := lost[name.Number]
		switch {
		case wasLost && (i > 0 || !madeRoom):
			want.lost = &known
		case i == 0, want.Existing == nil && m.AcceptsGapBefore(next.Name):
			continue
		case want.Existing != nil && !r.needsRepair(want.Existing, next):
			continue
		}
		wanted = append(wanted, want)
	}
	return wanted
}

func (r *Repairer) needsRepair(f, next *logfile.File) bool {
	v := f.View()
	if v.InBucket() || !v.Complete {
		return false
	}
	if v.Damaged() || v.Closed {
		return v.Damaged() || v.Size > v.End
	}
	gap, _ := r.archive.Continuity.Between(f, next)
	return gap != nil && !gap.Accepted
}
