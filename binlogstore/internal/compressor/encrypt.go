package compressor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
)

// EncryptClosed turns closed files into age files: those that are not encrypted, and those
// that consist of records and were last written before a time.
func EncryptClosed(ctx context.Context, a *fileset.Set, before time.Time) (failure error) {
	files := a.List().Files
	for _, f := range files[:max(len(files)-1, 0)] {
		v := f.View()
		stored := v.Disk()
		if a.Keys == nil || ctx.Err() != nil {
			break
		} else if v.InBucket() || stored.Form.Kind == encryption.Age || stored.Form.Kind == encryption.Records && stored.Modified > before.UnixNano() {
			continue
		}
		if err := encrypt(ctx, a, f); err != nil && !f.Removed() && !f.View().InBucket() {
			failure = cmp.Or(failure, fmt.Errorf("cannot encrypt %s: %w", f.Name, err))
		}
	}
	return cmp.Or(failure, ctx.Err())
}

func encrypt(ctx context.Context, a *fileset.Set, f *logfile.File) error {
	v, err := f.Whole(ctx)
	if err != nil || !v.Usable() || v.Damaged() && v.Disk().Form.Kind == encryption.Records {
		return err // it stays as it is until it has been repaired
	}
	original, staged := v.Disk(), a.Dir.Join(compressingName)
	if err = stageEncrypted(ctx, a, original.Path, staged); err == nil {
		err = swapIn(a, f, original, staged, original.Path)
	}
	_ = a.FS.Remove(staged) // there only if something has failed
	if err == nil && original.Form.Kind == encryption.Plain {
		a.Log.WithField("file", f.Name).Info("encrypted a file that was stored in plain text")
	}
	return err
}

// stageEncrypted copies a file whatever it holds, and reads the copy back.
func stageEncrypted(ctx context.Context, a *fileset.Set, from, staged string) error {
	var want []byte
	err := vfs.Stage(a.FS, staged, func(to io.Writer) error {
		_, _, err := a.Keys.Encrypt(to, func(to io.Writer) (err error) {
			want, err = copyFile(ctx, a, to, from)
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	got, err := copyFile(ctx, a, io.Discard, staged)
	if localdir.IsMismatch(err) || err == nil && !bytes.Equal(got, want) {
		return errors.New("the copy does not read back as it was written; check the disk")
	}
	return err
}

// copyFile returns the checksum of what it has copied.
func copyFile(ctx context.Context, a *fileset.Set, to io.Writer, path string) ([]byte, error) {
	f, err := a.FS.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buf := localdir.TakeBuffer()
	defer localdir.Buffers.Put(buf)
	sum, from := crc32.NewIEEE(), vfs.Reader(f, 0)
	for copied := int64(1); copied > 0 && err == nil; {
		copied, err = io.CopyBuffer(io.MultiWriter(to, sum), io.LimitReader(from, 16*localdir.BufferSize), buf[:])
		err = cmp.Or(err, context.Cause(ctx))
	}
	return sum.Sum(nil), err
}

// EncryptState encrypts what the state directory has kept of binlogs from before the archive was encrypted.
func EncryptState(ctx context.Context, a *fileset.Set) error {
	names, err := a.FS.List(a.Dir.StatePath(""))
	for _, name := range names {
		path, staged := a.Dir.StatePath(name), a.Dir.StatePath(compressingName)
		if suffix := filepath.Ext(name); err != nil || suffix != localdir.TornSuffix && suffix != localdir.ForeignSuffix {
			continue
		}
		if stored, errStat := localdir.Stat(a.FS, path); errStat != nil || stored.Form.Kind != encryption.Plain {
			continue
		}
		if err = stageEncrypted(ctx, a, path, staged); err == nil {
			err = vfs.Install(a.FS, staged, path)
		}
	}
	if err = cmp.Or(err, a.Sidecars.Encrypt(ctx)); err != nil {
		return fmt.Errorf("cannot encrypt the state directory: %w", err)
	}
	return nil
}

// RemoveUnfinished removes the copies of binlogs that a crash has left, and that may be in plain text.
// Nothing may be writing to the archive.
func RemoveUnfinished(a *fileset.Set) {
	for _, dir := range []string{a.Dir.Path, a.Dir.StatePath("")} {
		names, _ := a.FS.List(dir) // recovery reports a failure
		for _, name := range names {
			if _, _, numbered := localdir.SplitStoredName(name); numbered && strings.HasSuffix(name, vfs.TemporarySuffix) {
				_ = a.FS.Remove(filepath.Join(dir, name))
			}
		}
	}
}
