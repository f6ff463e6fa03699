package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/internal/retry"
)

// leaseBeats without a new head mean that its writer has gone. Too hasty a verdict
// harms nothing in the bucket: the other writer is shut out from then on.
const leaseBeats = 5

var (
	// ErrTaken matches the errors for a prefix that is not this writer's.
	ErrTaken = errors.New("nothing is written to it")
	// ErrUnclaimed is the error for a change before a Claim, or after it has been lost.
	ErrUnclaimed = errors.New("the prefix has not been claimed")
)

func taken(why, hint string) error { return fmt.Errorf("%s, so %w; %s", why, ErrTaken, hint) }

// An Owner is a directory that may write to a prefix.
type Owner struct {
	Archive string `json:"archive"`
	Writer  string `json:"writer"`
}

// Check refuses a head that is another owner's.
func (o Owner) Check(h *Head) error {
	switch {
	case h.Archive != o.Archive:
		return taken("the prefix holds another archive", "choose another prefix or, to take that archive over, start with an empty directory")
	case h.Writer != o.Writer:
		return taken("another binlogd has taken the archive over", "retire this directory or, to take the archive back, stop that one and start with an empty directory")
	}
	return nil
}

// A Publisher is the one writer of a prefix. It is safe for concurrent use.
type Publisher struct {
	store Store
	owner Owner
	run   string
	beat  time.Duration
	// prepare has the last word on each catalog.
	prepare func(*Catalog) *Catalog

	// committed is in the bucket, and wanted is to be. A change stays wanted after a
	// failure, since a head whose answer was lost may have been seen by readers. Both
	// are nil while the prefix is unclaimed.
	committed, wanted atomic.Pointer[Catalog]
	committedAt       atomic.Pointer[time.Time]

	mu      sync.Mutex
	tag     string
	garbage []string
}

// NewPublisher returns a Publisher that promises a head every beat, once it has claimed the prefix.
func NewPublisher(store Store, owner Owner, beat time.Duration, prepare func(*Catalog) *Catalog) *Publisher {
	p := &Publisher{store: store, owner: owner, run: NewID(), beat: min(beat, maxBeat), prepare: prepare}
	p.committedAt.Store(&time.Time{})
	return p
}

// Committed returns what the bucket is known to hold, and since when, or nil without a claim.
func (p *Publisher) Committed() (*Catalog, time.Time) {
	return p.committed.Load(), *p.committedAt.Load()
}

// Wanted returns Committed with the changes that are staged.
func (p *Publisher) Wanted() *Catalog { return p.wanted.Load() }

// Beat returns how often Commit must be called.
func (p *Publisher) Beat() time.Duration { return p.beat }

// AwaitSilence returns once the writer of h, whose tag is given, is taken to have gone.
func AwaitSilence(ctx context.Context, store objstore.Store, h *Head, tag string) error {
	for beats := 0; beats < 2*leaseBeats && !h.Released; beats++ {
		if retry.Sleep(ctx, h.Beat()/2) != nil {
			return context.Cause(ctx)
		}
		now, nowTag, err := ReadHead(ctx, store)
		if err != nil || now.Released {
			return err
		}
		if nowTag != tag {
			return taken("another binlogd is writing to the prefix", "stop that one, or choose another prefix")
		}
	}
	return nil
}

// Claim makes the prefix this process's, if it is its owner's or vacant. known is
// what the owner remembers of it, and stands in for a head that has been deleted.
//
// An older head, as in a copy of the prefix that was made too early, is completed from
// known. Its files may be nowhere else, and are then missed instead of forgotten.
func (p *Publisher) Claim(ctx context.Context, known *Catalog) error {
	c, tag, err := Read(ctx, p.store, nil) // all of it, so that a damaged page is found
	switch {
	case errors.Is(err, ErrNoArchive):
		if c, err = known, nil; len(known.Pages) == 0 {
			err = checkEmpty(ctx, p.store, filesPrefix) // any pieces may be its own
		}
	case err == nil:
		if err = p.owner.Check(&c.Head); err == nil && c.Run != p.run {
			err = AwaitSilence(ctx, p.store, &c.Head, tag)
		}
	}
	if err != nil {
		return err
	}
	return p.TakeOver(ctx, c.withFilesOf(known), tag)
}

// CheckVacant refuses a prefix without a head that holds binlogs all the same.
func CheckVacant(ctx context.Context, store objstore.Store) error {
	return cmp.Or(checkEmpty(ctx, store, filesPrefix), checkEmpty(ctx, store, openPrefix))
}

func checkEmpty(ctx context.Context, store objstore.Store, prefix string) error {
	found, err := store.List(ctx, prefix)
	if err == nil && len(found) > 0 {
		err = taken(fmt.Sprintf("the prefix has no %s, yet holds %.100q", headKey, found[0].Key), "choose another prefix; docs/bucket.md shows how to recover such files")
	}
	return err
}

// TakeOver claims the prefix whoever owns it, provided that its head still has the tag.
func (p *Publisher) TakeOver(ctx context.Context, c *Catalog, tag string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	c = c.clone()
	for i, page := range c.Pages {
		if page.rebuilt {
			c.rewritePage(i, page.files)
		}
	}
	c.Pages = slices.DeleteFunc(c.Pages, func(page Page) bool { return len(page.files) == 0 })
	p.tag, p.garbage = tag, nil
	p.wanted.Store(c)
	err := p.commit(ctx, false)
	if err == nil {
		err = p.checkConditions(ctx)
	}
	if err != nil {
		p.disclaim()
	}
	return err
}

// checkConditions offers the head again on a condition that holds, and then on two that do not. Some stores
// refuse the first, and would never advance. Others ignore them all, and would let two writers mix their files.
func (p *Publisher) checkConditions(ctx context.Context) error {
	content, err := json.Marshal(p.committed.Load().Head)
	if err != nil {
		return err
	}
	tag, err := objstore.PutBytes(ctx, p.store, headKey, p.tag, content)
	if errors.Is(err, objstore.ErrConflict) {
		if _, now, errHead := ReadHead(ctx, p.store); errHead == nil && now == p.tag {
			return taken("the server refuses a write whose If-Match holds", "use one that has conditional writes")
		}
	}
	if err != nil {
		return err
	}
	p.tag = tag
	for _, replaces := range []string{"", "00000000000000000000000000000000"} {
		if _, err := objstore.PutBytes(ctx, p.store, headKey, replaces, content); err == nil {
			return taken("the server ignores If-Match or If-None-Match on a write, and cannot keep a second writer out", "use one that has conditional writes")
		} else if !errors.Is(err, objstore.ErrConflict) {
			return err
		}
	}
	return nil
}

func (p *Publisher) disclaim() {
	p.committed.Store(nil)
	p.wanted.Store(nil)
	p.garbage = nil
}

// Stage makes a change that the next Commit publishes.
func (p *Publisher) Stage(change func(*Catalog) *Catalog) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.wanted.Load()
	if c == nil {
		return ErrUnclaimed
	}
	p.wanted.Store(change(c))
	return nil
}

// Commit stores a new head. Its success proves that the prefix was still this writer's.
func (p *Publisher) Commit(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.commit(ctx, false)
}

// Release is a last Commit, after which the next writer need not wait.
func (p *Publisher) Release(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.disclaim()
	return p.commit(ctx, true)
}

func (p *Publisher) commit(ctx context.Context, released bool) error {
	c := p.wanted.Load()
	if c == nil {
		return ErrUnclaimed
	}
	c = p.prepare(c).clone()
	c.Version, c.Archive, c.Writer, c.Run = formatVersion, p.owner.Archive, p.owner.Writer, p.run
	if p.store.Keys != nil {
		c.Version = encryptedVersion
	}
	if c.State != nil && c.stateKeyID != p.store.Keys.ID() {
		c.drop(c.StateKey)
		c.StateKey = ""
	}
	c.Sequence, c.BeatMillis, c.Released = c.Sequence+1, p.beat.Milliseconds(), released
	err := p.storePages(ctx, c)
	if err == nil {
		err = p.storeHead(ctx, c)
	}
	if errors.Is(err, ErrTaken) {
		p.disclaim()
		return err
	}
	if err == nil {
		p.garbage, c.dropped = append(p.garbage, c.dropped...), nil
		p.committed.Store(c)
		p.committedAt.Store(new(time.Now()))
	}
	p.wanted.Store(c)
	return err
}

func (p *Publisher) storePages(ctx context.Context, c *Catalog) error {
	store := func(key *string, content any, keys *encryption.Keys) error {
		stored, err := encode(content)
		if err != nil {
			return err
		}
		fresh := newPageKey()
		if _, err := objstore.PutBytes(ctx, p.store, fresh, "", keys.Seal(stored)); err != nil {
			c.drop(fresh)
			return err
		}
		*key = fresh
		return nil
	}
	for i := range c.Pages {
		if page := &c.Pages[i]; page.Key == "" {
			if err := store(&page.Key, page.files, nil); err != nil {
				return err
			}
		}
	}
	if c.StateKey == "" && c.State != nil {
		c.stateKeyID = p.store.Keys.ID()
		return store(&c.StateKey, c.State, p.store.Keys)
	}
	return nil
}

func (p *Publisher) storeHead(ctx context.Context, c *Catalog) error {
	content, err := json.Marshal(c.Head)
	for attempt := 0; err == nil; attempt++ {
		var tag string
		if tag, err = objstore.PutBytes(ctx, p.store, headKey, p.tag, content); err == nil {
			p.tag = tag
			return nil
		} else if !errors.Is(err, objstore.ErrConflict) || attempt == 2 {
			break
		}
		err = p.explainConflict(ctx)
	}
	return err
}

// explainConflict returns nil if the head in the way is this process's own, whose answer was lost.
func (p *Publisher) explainConflict(ctx context.Context) error {
	h, tag, err := ReadHead(ctx, p.store)
	switch {
	case errors.Is(err, ErrNoArchive), err == nil && h.Run == p.run:
		p.tag = tag
		return nil
	case err != nil:
		return err
	}
	if err := p.owner.Check(h); err != nil && p.committed.Load() != nil {
		return err
	}
	return taken("another binlogd is writing to the prefix", "stop that one, or choose another prefix")
}
