package binlogstore

import (
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Storage is the form in which a file is kept.
type Storage string

// The forms of storage.
const (
	StoragePlain      Storage = "plain"
	StorageCompressed Storage = "compressed"
	// StorageBucket is for a file that is not on the disk.
	StorageBucket Storage = "bucket"
)

// A Stretch is consecutive files that came from one server and are stored alike.
type Stretch struct {
	Start   binlog.Position
	Files   int
	Storage Storage
	// Origin is zero unless binlogd fetched the files. NewOrigin is whether those
	// before them came from another server.
	Origin    Source
	NewOrigin bool
	// Earliest and Latest bound the commit times, and are zero without any.
	Earliest, Latest time.Time
}

// Stretches divides the archive, oldest first, and also at each gap. Like Overview,
// it reads no disk and waits for nothing.
func (a *Archive) Stretches() (stretches []Stretch) {
	files, m := a.listing.Load().files, a.manifest.Load()
	var times index.Times
	for i, f := range files {
		v := f.view.Load()
		next := Stretch{Start: f.at(binlog.FirstOffset), Storage: v.stored.storage(), Origin: m.originOf(f.number).Source}
		next.NewOrigin = i > 0 && !next.Origin.isServer(stretches[len(stretches)-1].Origin)
		problems := problemsOf(files, i)
		if i == 0 || next.NewOrigin || next.Storage != stretches[len(stretches)-1].Storage || len(problems) > 0 && problems[0].Kind == ProblemGap {
			stretches, times = append(stretches, next), index.Times{}
		}
		times.Add(v.Times)
		s := &stretches[len(stretches)-1]
		s.Files, s.Earliest, s.Latest = s.Files+1, timeOf(times.Earliest), timeOf(times.Latest)
	}
	return stretches
}

func (s storedFile) storage() Storage {
	switch {
	case s.inBucket():
		return StorageBucket
	case s.compressed():
		return StorageCompressed
	default:
		return StoragePlain
	}
}
