package binlogstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/binlogd/binlogd/internal/pause"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// relistInterval is how often the folder is looked at unasked. Network file
	// systems do not tell of changes that other machines make.
	relistInterval = 2 * time.Second
	// filesPerInterval bounds what that costs: a folder with more is listed whole less often.
	filesPerInterval = 2000
)

// relistPause is the time from one look at every file to the next.
func (a *Archive) relistPause() time.Duration {
	return relistInterval * time.Duration(1+max(len(a.listing.Load().files)-1, 0)/filesPerInterval)
}

func (a *Archive) startFollowing(ctx context.Context) error {
	watcher, err := fsnotify.NewBufferedWatcher(256)
	if err == nil {
		if err = watcher.Add(a.folder.dir); err != nil {
			_ = watcher.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("cannot watch %s for changes: %w; on Linux, raise fs.inotify.max_user_instances", a.folder.dir, err)
	}
	a.workers.Go(func() {
		defer watcher.Close()
		a.watch(ctx, watcher)
	})
	a.workers.Go(func() { a.indexAll(ctx) })
	// Whatever changed before the watch began has raised no event.
	return a.refreshNewest(ctx)
}

func (a *Archive) watch(ctx context.Context, watcher *fsnotify.Watcher) {
	relist := time.NewTicker(relistInterval)
	defer relist.Stop()
	var failing string
	var unlisted time.Duration
	for ctx.Err() == nil {
		var err error
		select {
		case <-ctx.Done():
		case <-relist.C:
			if unlisted += relistInterval; unlisted < a.relistPause() {
				err = a.refreshNewest(ctx)
			} else {
				unlisted, err = 0, a.refresh(ctx)
			}
		case <-watcher.Errors: // events were lost
			err = a.refresh(ctx)
		case event := <-watcher.Events:
			refresh := a.refreshFor(event, watcher.Events)
			if refresh == nil {
				continue
			}
			err = refresh(ctx)
		}
		if err != nil && ctx.Err() == nil && err.Error() != failing {
			a.log.WithError(err).Error("cannot follow the folder; what is known is still served")
			failing = err.Error()
		} else if err == nil {
			failing = ""
		}
	}
}

// refreshFor returns the least refresh that covers an event and those queued
// behind it, or nil: most writes in a data directory are to other files.
func (a *Archive) refreshFor(event fsnotify.Event, queued <-chan fsnotify.Event) (refresh func(context.Context) error) {
	newest, relist := a.listing.Load().newest(), false
	for remaining := len(queued); ; remaining-- {
		name, numbered := parseFileName(plainName(filepath.Base(event.Name)))
		switch {
		case newest != nil && name.name == newest.name && event.Op == fsnotify.Write,
			newest != nil && event.Op == fsnotify.Create && newest.isOrPrecedes(filepath.Base(event.Name)):
			refresh = a.refreshNewest
		case numbered && (newest == nil || name.base == newest.base && event.Op != fsnotify.Write):
			relist = true
		}
		if remaining == 0 {
			break
		}
		event = <-queued
	}
	if relist {
		return a.refresh
	}
	return refresh
}

// isOrPrecedes reports whether name is the file's or the next one's. A rotation may have
// been taken in before the event that tells of it.
func (f *file) isOrPrecedes(name string) bool {
	return name == f.name || name == f.withNumber(f.number+1)
}

// indexAll indexes, oldest first, the files that no reader has needed yet, and
// logs each gap or unreadable file as it comes to light.
func (a *Archive) indexAll(ctx context.Context) {
	a.removeOrphanIndexes()
	logged := map[string]bool{}
	for {
		for _, problem := range a.indexOnce(ctx) {
			if text := problem.Error(); !logged[text] {
				logged[text] = true
				a.log.Error(text)
			}
		}
		if pause.For(ctx, a.relistPause()) != nil {
			return
		}
		// Nothing watches a folder that we write, yet its files may be mended or
		// removed by hand.
		if a.writer != nil {
			if err := a.refresh(ctx); err != nil && ctx.Err() == nil {
				a.log.WithError(err).Warn("cannot list the folder")
			}
		}
	}
}

func (a *Archive) indexOnce(ctx context.Context) (problems []*Problem) {
	files := a.listing.Load().files
	for i, f := range files {
		problem := f.probe(ctx)
		if f.unreadable.Store(problem); problem != nil {
			problems = append(problems, problem)
		}
		if i > 0 {
			if gap, _ := joint(files[i-1], f); gap != nil {
				problems = append(problems, gap)
			}
		}
	}
	return problems
}

// probe indexes the file, and returns what keeps it from being read, if anything.
func (f *file) probe(ctx context.Context) *Problem {
	v, err := f.whole(ctx)
	if err == nil && f.active.Load() {
		// Writing goes on through the open file, and would never notice.
		_, err = f.archive.fs.Stat(v.stored.path)
	}
	problem := &Problem{Kind: ProblemDamage, Position: f.at(binlog.FirstOffset), Resume: f.at(f.view.Load().stored.size)}
	switch gone := errors.Is(err, fs.ErrNotExist); {
	case err == nil, ctx.Err() != nil, f.removed.Load(), gone && !f.active.Load():
		return nil //nolint:nilerr // a file that is purged, or an archive that is closing, is no problem
	case gone:
		problem.what = f.name + " has been removed from the folder while binlogd writes to it"
		problem.cure = "rotate the source's binlogs, and then copy this one from there"
	default:
		problem.what, problem.cure = err.Error(), "check the file's permissions and the disk"
	}
	return problem
}

// removeOrphanIndexes drops the indexes of files that were purged while the
// archive was closed.
func (a *Archive) removeOrphanIndexes() {
	names, _ := a.fs.List(a.indexDir()) // without the folder there is nothing to drop
	l := a.listing.Load()
	for _, stored := range names {
		name, _ := parseFileName(strings.TrimSuffix(stored, indexSuffix))
		if len(l.files) > 0 && name.base == l.files[0].base && name.number < l.files[0].number {
			_ = a.fs.Remove(filepath.Join(a.indexDir(), stored)) // only wastes space if it stays
		}
	}
}
