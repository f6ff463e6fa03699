package remote

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/internal/vfs"
)

const (
	defaultUploadEvery = 2 * time.Second
	// sweepEvery is how often the bucket is listed, and sweepAgain how often while it
	// lacks an object.
	sweepEvery = time.Hour
	sweepAgain = time.Minute
	// probeEvery is how often the oldest object is looked for in between.
	probeEvery = 10 * time.Second
	// stateEvery is how often the state is read again though the manifest has not changed.
	stateEvery = time.Minute
	// shutdownTimeout bounds what a stop waits for the bucket.
	shutdownTimeout = 5 * time.Second
)

// uploadedState are the files in the state directory that cannot be derived. The sums
// are not among them, since a file's index in the bucket has the same checksums.
var uploadedState = []string{localdir.ManifestName, localdir.IdentityName, "replicas.json", "source.json", localdir.SchemaName}

// An Uploader keeps a bucket in step with a directory. Three jobs run side by side, so
// that a large file holds up neither new transactions nor the proof of life.
type Uploader struct {
	archive   *fileset.Set
	bucket    *Bucket
	publisher *catalog.Publisher
	every     time.Duration
	// keepLocal is the size down to which the directory is freed, or zero to keep all files.
	keepLocal atomic.Int64

	// stateChanged makes the next commit read the state.
	stateChanged atomic.Bool
	// sendingPieces is held from a piece's upload until it is staged.
	sendingPieces sync.Mutex
	// movedOrphans counts the manifest's orphans that are known not to be among the bucket's files.
	movedOrphans atomic.Int64
	// lost has the keys of the objects that the catalog lists and the bucket lacks.
	lost sync.Map
	// newSidecars has the names of the files whose sidecars may have to be uploaded.
	newSidecars    sync.Map
	listedSidecars bool
	// Of the job that sends whole files: when it is to list and to probe the bucket,
	// and the head after which it last freed the disk in the midst of a backlog.
	SweepAt, ProbeAt time.Time
	cleanedUpAt      int64

	// Of the last reading of the state, which happens within a commit:
	stateAt       time.Time
	stateManifest *manifest.Manifest
}

// prepare reads the state after the files have been chosen, so that no file is in the
// bucket without its origin.
func (u *Uploader) prepare(c *catalog.Catalog) *catalog.Catalog {
	c = c.WithoutBefore(u.bucket.purgedBefore.Load())
	m := u.archive.Manifest()
	if !u.hasMovedOrphans(m) && len(c.State) > 0 {
		return c // its manifest must agree with its files
	}
	if u.bucket.bound().TakingOver || !u.stateChanged.Swap(false) && m == u.stateManifest && len(c.State) > 1 && time.Since(u.stateAt) < stateEvery {
		return c
	}
	state := map[string]string{}
	maps.Copy(state, c.State)
	for _, name := range uploadedState {
		if content, err := vfs.ReadFile(u.archive.FS, u.archive.Dir.StatePath(name)); err == nil {
			state[name] = string(content)
		} else if !errors.Is(err, fs.ErrNotExist) {
			m = nil // so that the next commit reads again
		}
	}
	u.stateAt, u.stateManifest = time.Now(), m
	return c.WithState(state)
}

// Run keeps the bucket in step until ctx ends, and then spends a few seconds on what it still lacks.
func (u *Uploader) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() {
		jobs.Repeat(ctx, u.publisher.Beat()/2, new(jobs.Signal), func() bool { return u.attempt(ctx, jobs.Claim, u.KeepClaim) })
	})
	running.Go(func() {
		jobs.Repeat(ctx, u.every, &u.archive.Relisted, func() bool { return u.attempt(ctx, jobs.UploadPieces, u.SendPieces) })
	})
	jobs.Repeat(ctx, min(u.every, jobs.Period), &u.archive.Relisted, func() bool {
		sent, freed := u.attempt(ctx, jobs.UploadFiles, u.SendFiles), u.attempt(ctx, jobs.Free, u.Free)
		encrypted := u.attempt(ctx, jobs.Encrypt, u.EncryptObjects)
		return u.attempt(ctx, jobs.CleanUp, u.CleanUp) && sent && freed && encrypted
	})
	running.Wait()

	if err := u.Finish(context.WithoutCancel(ctx)); err != nil {
		u.archive.Log.WithError(err).WithField("reaches", u.bucket.End().String()).Warn("the bucket may lack the newest transactions until the next start")
	}
}

// Claimed reports whether this process may write to the bucket's prefix.
func (u *Uploader) Claimed() bool { return u.publisher.Wanted() != nil }

// attempt leaves it to KeepClaim to say why the prefix is not claimed.
func (u *Uploader) attempt(ctx context.Context, job jobs.Job, work func(context.Context) error) bool {
	if job != jobs.Claim && !u.Claimed() {
		return u.bucket.faults.Note(job, nil)
	}
	err := work(ctx)
	return ctx.Err() != nil || errors.Is(err, catalog.ErrUnclaimed) || u.bucket.faults.Note(job, err)
}

// Finish keeps a fifth of its time for the head, without which nothing that it has sent counts.
func (u *Uploader) Finish(ctx context.Context) error {
	if !u.Claimed() {
		return catalog.ErrUnclaimed
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	sending, stop := context.WithTimeout(ctx, shutdownTimeout*4/5)
	defer stop()
	u.stateAt = time.Time{}
	_ = u.SendPieces(sending) // first, since a large file may take all the time; a failure comes again below
	errFiles, errPieces := u.SendFiles(sending), u.SendPieces(sending)
	_ = u.publisher.Collect(sending) // the next start sweeps
	return cmp.Or(errFiles, errPieces, u.publisher.Release(ctx))
}

// KeepClaim claims the prefix, or else stores a head if no other job has lately.
func (u *Uploader) KeepClaim(ctx context.Context) error {
	c, at := u.publisher.Committed()
	if c == nil {
		if err := u.publisher.Claim(ctx, u.bucket.catalog.Load()); err != nil {
			return u.bucket.errUpload(err)
		}
		u.noteCommit()
		u.archive.Relisted.Raise()
		return nil
	}
	if u.publisher.Wanted() == c && !u.stateChanged.Load() && time.Since(at) <= u.publisher.Beat() {
		return nil
	}
	return u.Commit(ctx)
}

// Commit makes all that is staged visible to readers of the bucket.
func (u *Uploader) Commit(ctx context.Context) error {
	if err := u.publisher.Commit(ctx); err != nil {
		return u.bucket.errUpload(err)
	}
	u.noteCommit()
	return nil
}

func (u *Uploader) noteCommit() {
	u.bucket.mu.Lock()
	defer u.bucket.mu.Unlock()
	if c, at := u.publisher.Committed(); c != nil {
		u.bucket.catalog.Store(c)
		u.bucket.contact.Store(&at)
	}
}

func (b *Bucket) newUploader(every time.Duration) *Uploader {
	u := &Uploader{archive: b.archive, bucket: b, every: cmp.Or(every, defaultUploadEvery)}
	u.publisher = catalog.NewPublisher(b.store, b.bound().Owner, u.every, u.prepare)
	return u
}

// NoteStateChange has the state uploaded with the next commit.
func (u *Uploader) NoteStateChange() { u.stateChanged.Store(true) }

// SetKeepLocal sets the size down to which the directory is freed of files that the bucket has. Zero keeps them all.
func (u *Uploader) SetKeepLocal(size int64) { u.keepLocal.Store(size) }
