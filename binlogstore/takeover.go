package binlogstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/disk"
	"github.com/binlogd/binlogd/binlogstore/internal/objects"
)

// firstLook bounds what a start waits for a bucket that it can do without.
const firstLook = 5 * time.Second

// joinBucket readies a folder, which is locked and has yet to be recovered, to fill
// the bucket that opts name. An empty one takes over the archive that is there.
func (a *Archive) joinBucket(ctx context.Context, opts Options) error {
	former := a.bucket
	if opts.Bucket == "" {
		if former != nil && former.bound().TakingOver {
			return fmt.Errorf("%s has yet to finish taking over its archive; start binlogd serve with --bucket %s", a.folder.dir, former.url)
		}
		return nil
	}
	url, err := CheckBucketURL(opts.Bucket)
	if err != nil {
		return err
	}
	if former == nil || former.url != url {
		b, err := newBucket(binding{URL: url, Owner: catalog.Owner{Archive: catalog.NewID(), Writer: catalog.NewID()}}, opts)
		if err != nil {
			return err
		}
		if a.bucket = b; former != nil {
			defer former.close()
		}
	}
	if err := a.settleBinding(ctx, former, opts); err != nil {
		return fmt.Errorf("cannot use %s: %w", url, err)
	}
	if a.cold.uploader == nil {
		a.cold.uploader = a.newUploader(opts.UploadEvery)
	}
	return nil
}

func (a *Archive) settleBinding(ctx context.Context, former *bucket, opts Options) error {
	b := a.bucket
	local, _, err := a.folder.list()
	if err != nil {
		return err
	}
	looking, cancel := context.WithTimeout(ctx, firstLook)
	defer cancel()
	head, _, err := catalog.ReadHead(looking, b.store)
	vacant := errors.Is(err, catalog.ErrNoArchive)
	isOurs := former != nil && err == nil && former.bound().Check(head) == nil
	hasFreed := former != nil && len(former.completed(slices.Clone(local), former.catalog.Load())) > len(local)
	if isOurs && former != b { // a copy of the prefix
		b.binding.Owner, b.binding.Pages = former.binding.Owner, former.binding.Pages
		b.purgedBefore.Store(former.purgedBefore.Load())
		b.catalog.Store(former.catalog.Load())
	}
	switch unfinished := b.binding.TakingOver; {
	case err == nil && (unfinished || len(local) == 0 && (!isOurs || len(head.Pages)+len(head.Open) > 0)):
		return a.takeOver(ctx, opts, isOurs)
	case err == nil:
		err = b.binding.Check(head)
	case unfinished:
	case former == b:
		// What has worked before may be down or refusing, and must not stop the rest.
		if !vacant {
			a.noteColdFault(jobClaim, fmt.Errorf("cannot upload to %s: %w", b.url, err))
		}
		return nil
	case hasFreed:
		err = fmt.Errorf("some of this archive's files are only in %s; keep that --bucket, or first copy all that is under it (%w)", former.url, err)
	case vacant:
		err = catalog.CheckVacant(looking, b.store)
	case len(local) == 0 && !errors.Is(err, objects.ErrRefused):
		err = fmt.Errorf("%w; an empty folder cannot start until it is known whether there is an archive to take over", err)
	case !errors.Is(err, objects.ErrRefused) && !errors.Is(err, catalog.ErrBadHead):
		a.noteColdFault(jobClaim, fmt.Errorf("cannot upload to %s: %w", b.url, err))
		err = nil
	}
	if err != nil {
		return err
	}
	if stored, _ := a.readBinding(); stored != nil && stored.URL == b.url && stored.Endpoint == b.binding.Endpoint {
		return nil // a restart needs no space
	}
	return a.rebind(func(*binding) {})
}

// takeOver makes an empty folder the archive's. It can be stopped at any step, and is
// done again at the next start.
func (a *Archive) takeOver(ctx context.Context, opts Options, isOurs bool) error {
	b := a.bucket
	c, tag, err := catalog.Read(ctx, b.store, nil)
	if err != nil {
		return err
	}
	m, err := parseManifest(b.url, []byte(c.State[manifestName]))
	if err != nil {
		m = &manifest{Version: formatVersion}
	}
	if last := m.Source.Address; !isOurs && last != "" && !slices.ContainsFunc(opts.Sources, func(s string) bool { return strings.EqualFold(s, last) }) {
		return fmt.Errorf("it holds an archive of another source, %.200q; choose another prefix or, to take that archive over, name that address in a --source too", last)
	}
	if !c.Released {
		a.log.WithField("bucket", b.url).Info("the bucket holds an archive; waiting to see that its writer has gone")
	}
	if err := catalog.AwaitSilence(ctx, b.store, &c.Head, tag); err != nil {
		return err
	}
	err = a.rebind(func(next *binding) {
		next.Archive, next.TakingOver, next.Pages = c.Archive, true, nil
		if !isOurs {
			next.Writer = catalog.NewID()
		}
	})
	if err != nil {
		return err
	}
	b.remembered = &catalog.Catalog{}
	u := a.newUploader(opts.UploadEvery)
	if err := u.publisher.TakeOver(ctx, c, tag); err != nil {
		return err
	}
	u.noteCommit()
	if err := u.restore(ctx, m); err != nil {
		return err
	}
	a.cold.uploader = u
	a.log.WithField("bucket", b.url).WithField("end", a.ColdStatus().End.String()).Info("took the archive over")
	return a.rebind(func(next *binding) { next.TakingOver = false })
}

// restore fetches what cannot stay in the bucket alone: the state, the newest file,
// which is to be continued, and any other that is there only in pieces.
func (u *uploader) restore(ctx context.Context, m *manifest) error {
	// A mark from before would vouch for more than the bucket has.
	if err := errors.Join(disk.Replace(u.fs, u.ownPath(markName), bytes.NewReader(nil)), u.restoreNewest(ctx)); err != nil {
		return err
	}
	c := u.bucket.catalog.Load()
	name, newest := c.Newest()
	for _, open := range c.Open {
		if open.Number == newest {
			continue
		}
		if _, err := u.download(ctx, open.Name, open.End()); isMismatch(err) {
			u.log.WithError(err).WithField("file", open.Name).Error("a file cannot be restored, and leaves a gap; import a copy of it")
		} else if err != nil {
			return err
		}
	}
	if c.State == nil {
		u.log.Warn("the bucket has lost the archive's state, so binlogd gets a new identity, and the files' origins are unknown")
	}
	for _, name := range carriedState[1:] {
		if content, ok := c.State[name]; ok {
			if err := disk.ReplacePrivate(u.fs, u.ownPath(name), content); err != nil {
				return err
			}
		}
	}
	// The state may tell of files that never reached the bucket.
	isLater := func(file string) bool {
		parsed, _ := parseFileName(file)
		return name == "" || parsed.number > newest
	}
	m.Origins = slices.DeleteFunc(m.Origins, func(o origin) bool { return isLater(o.FirstFile) })
	m.AcceptedGaps = slices.DeleteFunc(m.AcceptedGaps, isLater)
	parsed, _ := parseFileName(name)
	m.BaseName, u.folder.base = parsed.base, parsed.base
	if err := u.save(m); err != nil {
		return err
	}
	return u.remember(c)
}

// restoreNewest gives up the pieces from a lost one on, since the source is asked for
// all that follows the restored end.
func (u *uploader) restoreNewest(ctx context.Context) error {
	for {
		c := u.bucket.catalog.Load()
		name, number := c.Newest()
		if name == "" {
			return nil
		}
		sound, err := u.download(ctx, name, c.End(number))
		open := c.InPieces(number)
		if !isMismatch(err) {
			return err
		} else if open == nil {
			return fmt.Errorf("the newest file, %s, cannot be restored: %w; put a good copy of that object in its place", name, err)
		}
		kept := slices.IndexFunc(open.Pieces, func(p catalog.Piece) bool { return p.End > sound })
		next := &catalog.Open{Name: name, Number: number, Pieces: open.Pieces[:max(kept, 0)]}
		u.log.WithError(err).WithField("from", fmt.Sprintf("%s:%d", name, next.End())).Warn("the end of the archive is lost from the bucket, and will be fetched again")
		if err := u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog { return c.WithPieces(next) }); err != nil {
			return err
		}
		if err := u.commit(ctx); err != nil {
			return err
		}
	}
}

// download puts a file into the folder. If that fails, it returns how much was sound.
func (u *uploader) download(ctx context.Context, name string, end int64) (sound int64, err error) {
	parsed, _ := parseFileName(name)
	content := (&file{fileName: parsed, archive: u.Archive}).openInBucket(ctx)
	defer content.Close()
	verified := &verifier{from: io.NewSectionReader(content, 0, end), end: end}
	err = disk.Replace(u.fs, u.folder.path(name), verified)
	if errors.Is(err, errInputChanged) {
		err = lostError{"its events are unsound"}
	}
	if err == nil && !verified.Format().Checksum {
		err = disk.Replace(u.fs, u.ownPath(name+sumsSuffix), bytes.NewReader(sumsSince(verified.Index(), 0)))
	}
	return verified.End(), err
}
