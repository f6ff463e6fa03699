package status

import (
	"fmt"
	"time"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// Cold describes compression and the bucket.
type Cold struct {
	CompressAfterSeconds float64 `json:"compress_after_seconds,omitzero"`
	KeepLocal            int64   `json:"keep_local_bytes,omitzero"`
	Bucket               *Bucket `json:"bucket,omitempty"`
	// Faults are the current errors of cold storage.
	Faults []string `json:"faults"`
}

// A Bucket is the bucket that the daemon uploads to or reads from.
type Bucket struct {
	URL     string `json:"url"`
	Uploads bool   `json:"uploads"`
	Files   int    `json:"files"`
	Bytes   int64  `json:"stored_bytes"`
	// End is the end of the archive in the bucket, as of LastHeard.
	End       binlog.Position `json:"end"`
	LastHeard time.Time       `json:"last_heard,omitzero"`
	// LagBytes counts the archive's bytes after End, and LagSeconds is the age of the oldest.
	LagBytes   int64   `json:"lag_bytes"`
	LagSeconds float64 `json:"lag_seconds"`
	// Reads and ReadBytes count, since the start, the ranges of objects fetched for readers.
	Reads     int64 `json:"reads"`
	ReadBytes int64 `json:"read_bytes"`
}

// describeCold returns nil for an archive that is neither compressed nor in a bucket.
func (m *Monitor) describeCold(now time.Time) *Cold {
	s := m.archive.ColdStatus()
	if s.Bucket == "" && s.CompressAfter == 0 && len(s.Faults) == 0 {
		return nil
	}
	c := &Cold{
		CompressAfterSeconds: s.CompressAfter.Seconds(), KeepLocal: s.KeepLocal,
		Faults: append([]string{}, s.Faults...),
	}
	if s.Bucket != "" {
		c.Bucket = &Bucket{
			URL: s.Bucket, Uploads: s.Uploads, Files: s.Files, Bytes: s.Bytes, End: s.End,
			LastHeard: s.LastHeard.UTC(), Reads: s.Reads, ReadBytes: s.ReadBytes,
		}
		var since time.Time
		c.Bucket.LagBytes, since = m.archive.Backlog(s.End)
		if !since.IsZero() {
			c.Bucket.LagSeconds = max(0, now.Sub(since).Seconds())
		}
	}
	return c
}

// bucketTimeout is how long a bucket may fail to answer before the verdict is degraded.
const bucketTimeout = 20 * time.Second

func (c *Cold) warning(now time.Time) string {
	switch {
	case c == nil:
		return ""
	case len(c.Faults) > 0:
		return c.Faults[0]
	case c.Bucket != nil && !c.Bucket.LastHeard.IsZero() && now.Sub(c.Bucket.LastHeard) > bucketTimeout:
		return fmt.Sprintf("%s has not answered for %s", c.Bucket.URL, duration(now.Sub(c.Bucket.LastHeard).Seconds()))
	}
	return ""
}

// stopsGrowth reports whether --keep-local starts deleting local copies before the disk would be full.
func (c *Cold) stopsGrowth(disk *Disk, archive Archive) bool {
	return c != nil && c.KeepLocal > 0 && len(c.Faults) == 0 && c.KeepLocal-archive.LocalBytes < disk.FreeBytes
}

func (c *Cold) rows() [][]string {
	if c == nil || c.Bucket == nil {
		return nil
	}
	b := c.Bucket
	text := fmt.Sprintf("%s, %s in %s", b.URL, size(b.Bytes), count(b.Files, "file"))
	switch {
	case b.End.File == "":
	case b.LagBytes > 0:
		lag := joinNonEmpty(" and ", size(b.LagBytes), onlyIf(b.LagSeconds > 0, duration(b.LagSeconds)))
		text += fmt.Sprintf("; ends at %s, %s behind", b.End, lag)
	default:
		text += fmt.Sprintf("; ends at %s, up to date", b.End)
	}
	return [][]string{{text}}
}
