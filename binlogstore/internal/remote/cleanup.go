package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
)

// CleanUp carries a purge over to the bucket, deletes what is no longer needed, and now
// and then checks that nothing has been lost.
func (u *Uploader) CleanUp(ctx context.Context) error {
	if err := u.finishPurge(ctx); err != nil {
		return err
	}
	if time.Now().After(u.SweepAt) || u.probeFindsLoss(ctx) {
		if err := u.sweep(ctx); err != nil {
			return err
		}
	}
	return u.publisher.Collect(ctx)
}

// probeFindsLoss looks for the oldest object, which is the first to go if the prefix is
// emptied or expires. Writing would continue as if nothing had happened.
func (u *Uploader) probeFindsLoss(ctx context.Context) bool {
	c, _ := u.publisher.Committed()
	if c == nil || time.Now().Before(u.ProbeAt) {
		return false
	}
	u.ProbeAt = time.Now().Add(probeEvery)
	key := c.OldestKey()
	if key == "" || u.isLost(key) {
		return false
	}
	_, err := u.bucket.store.Stat(ctx, key)
	return errors.Is(err, objstore.ErrMissing) // the other jobs report a bucket that fails
}

// sweep finds the objects that have gone, and those of freed files that are back.
func (u *Uploader) sweep(ctx context.Context) error {
	lost, err := u.publisher.Sweep(ctx, &u.sendingPieces)
	if err != nil {
		return err
	}
	u.ProbeAt = time.Now().Add(probeEvery)
	if u.SweepAt = time.Now().Add(sweepEvery); len(lost) > 0 {
		u.SweepAt = time.Now().Add(sweepAgain)
	}
	u.noteCommit()
	slices.Sort(lost)
	for _, key := range lost {
		u.noteLostObject(key)
	}
	for whole := range u.bucket.catalog.Load().Files() {
		key, f := whole.Object.Key, u.archive.List().Named(whole.Name)
		if !u.isLost(key) || f == nil || !f.View().InBucket() {
			continue
		}
		if _, stillLost := slices.BinarySearch(lost, key); stillLost {
			f.NoteLost(errors.New("its object is missing from the bucket, or has changed"))
		} else {
			u.lost.Delete(key)
			f.SetCorruption(nil)
		}
	}
	return nil
}

func (u *Uploader) finishPurge(ctx context.Context) error {
	before := u.bucket.purgedBefore.Load()
	if before == 0 {
		return nil
	}
	if err := u.Commit(ctx); err != nil {
		return err
	}
	// From here on an import may bring older files. The lock waits for the purge of a file to end.
	u.archive.Refreshing.Lock()
	u.bucket.purgedBefore.CompareAndSwap(before, 0)
	u.archive.Refreshing.Unlock()
	return u.bucket.saveCatalog(u.bucket.catalog.Load())
}

func (u *Uploader) noteLostObject(key string) {
	if _, known := u.lost.LoadOrStore(key, true); !known {
		u.archive.Log.WithField("key", key).Error("an object is missing from the bucket, or has changed; it is uploaded again if the directory still has its bytes")
	}
}

func (u *Uploader) isLost(key string) bool {
	_, lost := u.lost.Load(key)
	return lost
}

// Purge carries a purge over to the bucket, for a caller that holds the directory's
// lock and has no uploader.
func (b *Bucket) Purge(ctx context.Context) error {
	u := b.newUploader(0)
	err := u.KeepClaim(ctx)
	if err == nil {
		err = errors.Join(u.finishPurge(ctx), u.publisher.Collect(ctx), u.publisher.Release(ctx))
	}
	if err != nil {
		return fmt.Errorf("the files are purged from the archive, but stay in the bucket until serve next runs with --bucket: %w", err)
	}
	return nil
}
