package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// takeOver makes an empty directory the archive's. It can be stopped at any step, and is
// done again at the next start.
func (b *Bucket) takeOver(ctx context.Context, opts Config, isOurs bool) error {
	c, tag, err := catalog.Read(ctx, b.store, nil)
	if err == nil {
		err = b.checkKeys(c)
	}
	if err != nil {
		return err
	}
	m, err := manifest.Parse(b.url, []byte(c.State[localdir.ManifestName]))
	if err != nil {
		m = &manifest.Manifest{Version: manifest.FormatVersion}
	}
	if last := m.Source.Address; !isOurs && last != "" && !slices.ContainsFunc(opts.Sources, func(s string) bool { return strings.EqualFold(s, last) }) {
		return fmt.Errorf("it holds an archive of another source, %.200q; choose another prefix or, to take that archive over, name that address in a --source too", last)
	}
	if !c.Released {
		b.archive.Log.WithField("bucket", b.url).Info("the bucket holds an archive; waiting to see that its writer has gone")
	}
	if err := catalog.AwaitSilence(ctx, b.store, &c.Head, tag); err != nil {
		return err
	}
	err = b.rebind(func(next *Binding) {
		next.Archive, next.TakingOver, next.Pages = c.Archive, true, nil
		if !isOurs {
			next.Writer = catalog.NewID()
		}
	})
	if err != nil {
		return err
	}
	b.local = &catalog.Catalog{}
	u := b.newUploader(opts.UploadEvery)
	if err := u.publisher.TakeOver(ctx, c, tag); err != nil {
		return err
	}
	u.noteCommit()
	if err := u.restore(ctx, m); err != nil {
		return err
	}
	b.uploader = u
	b.archive.Log.WithField("bucket", b.url).WithField("end", b.End().String()).Info("took the archive over")
	return b.rebind(func(next *Binding) { next.TakingOver = false })
}

// restore fetches what cannot stay in the bucket alone: the state, the newest file,
// which is to be continued, and any other that is there only in pieces.
func (u *Uploader) restore(ctx context.Context, m *manifest.Manifest) error {
	if err := u.clearLeftovers(); err != nil {
		return err
	}
	if err := u.restoreNewest(ctx); err != nil {
		return err
	}
	c := u.bucket.catalog.Load()
	name, newest := c.Newest()
	for _, open := range c.Open {
		if open.Number == newest {
			continue
		}
		if _, err := u.download(ctx, open.Name, open.End()); localdir.IsMismatch(err) {
			u.archive.Log.WithError(err).WithField("file", open.Name).Error("a file cannot be restored, and leaves a gap; import a copy of it")
		} else if err != nil {
			return err
		}
	}
	if c.State == nil {
		u.archive.Log.Warn("the bucket has lost the archive's state, so binlogd gets a new identity, and the files' origins are unknown")
	}
	for _, name := range uploadedState[1:] {
		if content, ok := c.State[name]; ok {
			if err := u.restoreState(name, content); err != nil {
				return err
			}
		}
	}
	// The state may tell of files that never reached the bucket.
	isLater := func(file string) bool {
		parsed, _ := binlog.ParseFileName(file)
		return name == "" || parsed.Number > newest
	}
	m.Origins = slices.DeleteFunc(m.Origins, func(o manifest.Origin) bool { return isLater(o.FirstFile) })
	m.AcceptedGaps = slices.DeleteFunc(m.AcceptedGaps, isLater)
	parsed, _ := binlog.ParseFileName(name)
	m.BaseName, u.archive.Dir.Base = parsed.Base, parsed.Base
	if err := u.archive.Writer.SaveManifest(m); err != nil {
		return err
	}
	return u.bucket.saveCatalog(c)
}

func (u *Uploader) restoreState(name, content string) error {
	path := u.archive.Dir.StatePath(name)
	if name == localdir.SchemaName { // which whoever may read the binlogs needs
		return vfs.Replace(u.archive.FS, path, bytes.NewReader(u.archive.Keys.Seal([]byte(content))))
	}
	return vfs.ReplacePrivate(u.archive.FS, path, content)
}

// clearLeftovers is for a directory that has lost its binlogs and kept its state, or has
// begun a takeover before. Its mark would promise more than the bucket
// has, and a file fetched that time would hide the bucket's longer one.
func (u *Uploader) clearLeftovers() error {
	local, _, err := u.archive.Dir.List()
	for _, e := range local {
		if whole := u.bucket.catalog.Load().Whole(e.Number); err == nil && whole != nil && e.Stored.Size < whole.Object.End {
			err = u.archive.Dir.RemoveUnseen(e.Name)
		}
	}
	return errors.Join(err, vfs.Replace(u.archive.FS, u.archive.Dir.StatePath(localdir.SyncMarkName), bytes.NewReader(nil)))
}

// restoreNewest gives up the pieces from a lost one on, since the source is asked for
// all that follows the restored end.
func (u *Uploader) restoreNewest(ctx context.Context) error {
	for {
		c := u.bucket.catalog.Load()
		name, number := c.Newest()
		if name == "" {
			return nil
		}
		valid, err := u.download(ctx, name, c.End(number))
		open := c.InPieces(number)
		if !localdir.IsMismatch(err) {
			return err
		} else if open == nil {
			return fmt.Errorf("the newest file, %s, cannot be restored: %w; put a good copy of that object in its place", name, err)
		}
		kept := slices.IndexFunc(open.Pieces, func(p catalog.Piece) bool { return p.End > valid })
		next := &catalog.Open{Name: name, Number: number, Pieces: open.Pieces[:max(kept, 0)]}
		u.archive.Log.WithError(err).WithField("from", fmt.Sprintf("%s:%d", name, next.End())).Warn("the end of the archive is lost from the bucket, and will be fetched again")
		if err := u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog { return c.WithPieces(next) }); err != nil {
			return err
		}
		if err := u.Commit(ctx); err != nil {
			return err
		}
	}
}

// download puts a file into the directory. If that fails, it returns how much was valid.
func (u *Uploader) download(ctx context.Context, name string, end int64) (valid int64, err error) {
	parsed, _ := binlog.ParseFileName(name)
	content := u.bucket.open(ctx, parsed)
	defer content.Close()
	if valid, err = u.archive.InstallFile(name, io.NewSectionReader(content, 0, end), end); errors.Is(err, fileset.ErrSourceChanged) {
		err = logfile.LostError{Message: "its events are invalid"}
	}
	return valid, err
}
