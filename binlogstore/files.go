package binlogstore

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A FileInfo describes one file. Its sets must not be changed.
type FileInfo struct {
	// Name is the name that replicas use, and Path where the file is stored.
	Name, Path string
	// Size is the plain size up to the end of the last whole transaction, and
	// TornBytes what follows that. StoredSize is the size on disk.
	Size, TornBytes, StoredSize int64
	// ServerVersion is empty if not even the file's head can be read.
	ServerVersion string
	Checksum      bool
	Transactions  int64
	// Earliest and Latest bound the commit times, and are zero without any.
	Earliest, Latest time.Time
	// Previous is the history before the file, and GTIDs are those in it.
	Previous, GTIDs gtid.Set
	// Problems are the gap before the file, if any, and the damage in it.
	Problems []*Problem
	// Origin is where binlogd fetched the file, and zero if it did not.
	Origin Source
	// OriginFile is that server's name for a file that was rewritten.
	OriginFile string
}

// Files describes every file, oldest first. It waits for all to be indexed, and
// reports the damage found so far; Verify looks for more.
func (a *Archive) Files(ctx context.Context) ([]FileInfo, error) {
	files := a.listing.Load().files
	for _, f := range files {
		if _, err := f.whole(ctx); err != nil && !f.removed.Load() {
			return nil, err
		}
	}
	infos := make([]FileInfo, len(files))
	for i, f := range files {
		v := f.view.Load()
		infos[i] = FileInfo{
			Name: f.name, Path: v.stored.path,
			Size: v.End, TornBytes: max(v.size-v.End, 0), StoredSize: v.stored.size,
			ServerVersion: v.Format.ServerVersion, Checksum: v.Format.Checksum,
			Transactions: v.Transactions, Earliest: timeOf(v.Times.Earliest), Latest: timeOf(v.Times.Latest),
			Previous: v.Previous, GTIDs: v.GTIDs, Problems: problemsOf(files, i),
			Origin: a.manifest.Load().originOf(f.number).Source, OriginFile: a.manifest.Load().originOf(f.number).File,
		}
	}
	return infos, nil
}

// problemsOf returns what is known to be wrong before and in files[i].
func problemsOf(files []*file, i int) (problems []*Problem) {
	f, v := files[i], files[i].view.Load()
	if i > 0 {
		if gap, _ := joint(files[i-1], f); gap != nil {
			problems = append(problems, gap)
		}
	}
	var next *file
	if i+1 < len(files) {
		next = files[i+1]
	}
	if next != nil && v.complete && v.End == 0 {
		problems = append(problems, f.resumingIn(next, f.headlessProblem(v)))
	}
	for _, damage := range v.Damage {
		problems = append(problems, f.resumingIn(next, f.damageAt(v, damage.Offset, next)))
	}
	if v.rot != nil {
		problems = append(problems, v.rot)
	}
	if p := f.unreadable.Load(); p != nil {
		problems = append(problems, f.resumingIn(next, p))
	}
	return problems
}

func timeOf(microseconds int64) time.Time {
	if microseconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(microseconds)
}

// FileEnds returns each file's name and size, oldest first, as SHOW BINARY LOGS
// lists them. It waits only for compressed files to be indexed.
func (a *Archive) FileEnds(ctx context.Context) ([]binlog.Position, error) {
	var ends []binlog.Position
	for _, f := range a.listing.Load().files {
		v, err := f.until(ctx, readStep, func(v *view) bool { return !v.stored.compressed() })
		switch {
		case f.removed.Load():
		case err != nil:
			return nil, err
		case f.newest.Load() && v.End == 0: // its server is just creating it
		case v.complete || f.newest.Load():
			ends = append(ends, f.at(v.End))
		default:
			ends = append(ends, f.at(v.stored.size))
		}
	}
	return ends, nil
}
