package status

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/binlogd/binlogd/internal/bucketurl"
)

// hasDisk is false for an archive that is read from a bucket alone.
func (a Archive) hasDisk() bool { return !bucketurl.Is(a.Folder) }

// measureDisk returns nil if the file system does not answer, as when the folder is gone.
func measureDisk(folder string) *Disk {
	var fs unix.Statfs_t
	if unix.Statfs(folder, &fs) != nil {
		return nil
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(fs.Bsize)) }
	return &Disk{SizeBytes: bytes(fs.Blocks), FreeBytes: bytes(fs.Bavail)}
}

// estimateFilling supposes that the archive goes on growing as it has on average.
// Less than an hour of history says too little, and so does a partial index.
func (d *Disk) estimateFilling(archive Archive, now time.Time) {
	age := now.Sub(archive.Earliest)
	if archive.Earliest.IsZero() || age < time.Hour || archive.UnindexedFiles > 0 || archive.StoredBytes == 0 {
		return
	}
	d.FullInSeconds = max(1, math.Round(age.Seconds()*float64(d.FreeBytes)/float64(archive.StoredBytes)))
}
