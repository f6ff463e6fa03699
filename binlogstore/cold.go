package binlogstore

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/compressor"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A ColdPolicy says when closed files leave their plain form, or the disk.
type ColdPolicy struct {
	// CompressAfter is the age at which a file is compressed, or zero for never.
	CompressAfter time.Duration
	// KeepLocal is the size down to which the directory is freed of files that the
	// bucket has, or zero to keep them all.
	KeepLocal int64
}

// A ColdStatus describes compression and the bucket.
type ColdStatus struct {
	// ColdPolicy is the one in force.
	ColdPolicy
	// Bucket is the URL, or empty. Uploads is whether this archive is to fill it.
	Bucket  string
	Uploads bool
	// Files and Bytes are what the bucket holds, End how far that reaches, and LastHeard
	// when this was last confirmed.
	Files     int
	Bytes     int64
	End       binlog.Position
	LastHeard time.Time
	// Reads counts the ranges of objects that readers have asked for, and ReadBytes their bytes.
	Reads, ReadBytes int64
	// Faults are the present reasons for which some work is not getting done.
	Faults []string
}

// SetColdPolicy replaces the policy that RunCold follows, within a second.
func (a *Archive) SetColdPolicy(policy ColdPolicy) {
	a.coldPolicy.Store(&policy)
	if u := a.bucket.Uploader(); u != nil {
		u.SetKeepLocal(policy.KeepLocal)
	}
}

func (a *Archive) policy() ColdPolicy { return *cmp.Or(a.coldPolicy.Load(), &ColdPolicy{}) }

// RunCold compresses, encrypts, uploads and frees the files of an archive that is open for
// writing, until ctx ends. It never holds up the Writer or a reader, and tries again
// after every failure; ColdStatus reports those. Before it returns it spends a few
// seconds on what the bucket still lacks.
//
// Files that callers keep in StateDir under the names identity.json, replicas.json,
// schema.json and source.json go to the bucket too, and come back when the archive is taken over.
func (a *Archive) RunCold(ctx context.Context) error {
	if a.writer == nil {
		return errors.New("only an archive that is open for writing can be compressed or uploaded")
	}
	var uploading sync.WaitGroup
	defer uploading.Wait()
	if u := a.bucket.Uploader(); u != nil {
		uploading.Go(func() { u.Run(ctx) })
	}
	if a.bucket != nil {
		uploading.Go(func() {
			jobs.Repeat(ctx, jobs.Period, new(jobs.Signal), func() bool {
				a.writer.RepairFrom(ctx, a.bucket.HasFile, a.bucket.Fetch)
				return true
			})
		})
	}
	compressor.RemoveLeftovers(a.files)
	jobs.Repeat(ctx, jobs.Period, &a.files.Relisted, func() bool {
		var err error
		if age := a.policy().CompressAfter; age > 0 {
			err = compressor.CompressOld(ctx, a.files, time.Now().Add(-age))
		}
		err = cmp.Or(err, a.encryptInPlace(ctx, time.Now().Add(-closedFor)))
		return ctx.Err() != nil || a.coldFaults.Note(jobs.Compress, err)
	})
	return nil
}

// ColdStatus says how far compression and the bucket have come. It reads neither disk nor bucket.
func (a *Archive) ColdStatus() ColdStatus {
	s := ColdStatus{ColdPolicy: a.policy(), Uploads: a.bucket.Uploader() != nil, Faults: a.coldFaults.List()}
	if a.bucket != nil {
		b := a.bucket.Status()
		s.Bucket, s.End, s.LastHeard = b.URL, a.bucket.End(), b.LastHeard
		s.Files, s.Bytes, s.Reads, s.ReadBytes = b.Files, b.Bytes, b.Reads, b.ReadBytes
	}
	return s
}
