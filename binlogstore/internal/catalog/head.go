package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
)

// formatVersion is that of a bucket. A release opens every earlier version, and
// refuses later ones.
const formatVersion = 1

// encryptedVersion is that of a bucket whose writer encrypts.
const encryptedVersion = 2

// A Head is the one object that is ever replaced in the normal course.
type Head struct {
	Version int `json:"version"`
	// Archive names the archive for good, Writer the directory that fills it, and Run
	// the process.
	Archive string `json:"archive"`
	Writer  string `json:"writer"`
	Run     string `json:"run"`
	// Sequence rises with each head. A writer stores one about every BeatMillis,
	// unless it has Released the prefix.
	Sequence   int64 `json:"sequence"`
	BeatMillis int64 `json:"beat_ms"`
	Released   bool  `json:"released,omitempty"`

	StateKey string  `json:"state,omitempty"`
	Pages    []Page  `json:"pages"`
	Open     []*Open `json:"open"`
	// Replacing is the key of a whole file that may not be as its page says.
	Replacing string `json:"replacing,omitempty"`
	// PurgedBefore is a number below which a file that no page lists may be deleted.
	PurgedBefore uint64 `json:"purged_before,omitempty"`
}

// maxBeat is the longest that a writer lets pass between heads.
const maxBeat = 2 * time.Second

// Beat returns how often the head changes while its writer lives.
func (h *Head) Beat() time.Duration {
	return time.Duration(min(max(h.BeatMillis, 10), maxBeat.Milliseconds())) * time.Millisecond
}

// ErrNoArchive matches the error for a prefix that has no head.
var ErrNoArchive = errors.New("it holds no archive of binlogd's (there is no " + headKey + ")")

// ErrBadHead matches the error for a head that cannot be used.
var ErrBadHead = errors.New(headKey)

// ReadHead returns the head, and its tag.
func ReadHead(ctx context.Context, store objstore.Store) (*Head, string, error) {
	content, tag, err := store.Get(ctx, headKey)
	if errors.Is(err, objstore.ErrMissing) {
		return nil, "", ErrNoArchive
	} else if err != nil {
		return nil, "", err
	}
	h, err := parseHead(content)
	return h, tag, err
}

func parseHead(content []byte) (*Head, error) {
	var h Head
	switch err := json.Unmarshal(content, &h); {
	case h.Version > encryptedVersion:
		return nil, fmt.Errorf("%w has format version %d, and this binlogd knows %d; use a newer binlogd", ErrBadHead, h.Version, encryptedVersion)
	case err != nil || h.Version < 1 || h.Archive == "" || !h.IsSound():
		return nil, fmt.Errorf("%w is damaged; restore it, or delete it and let its writer make another, or recover the files as docs/bucket.md shows", ErrBadHead)
	}
	return &h, nil
}

// Keys and names end up in paths, so only those that a writer makes are admitted.
var (
	pageKey  = regexp.MustCompile(`^catalog/[a-z2-7]{16}\.json\.zst$`)
	pieceKey = regexp.MustCompile(`^open/[^/]+\.\d{15}\.[a-z2-7]{16}\.zst(\.age)?$`)
	fileName = regexp.MustCompile(`^[^./\\\pC][^/\\\pC]*\.(\d{1,18})$`)
)

func numberOf(name string) (number uint64, ok bool) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseUint(match[1], 10, 63)
	return number, err == nil
}

// fileOfKey undoes FileKey.
func fileOfKey(key string) (name string, number uint64, ok bool) {
	key = strings.TrimSuffix(key, encryptedSuffix)
	name = strings.TrimSuffix(strings.TrimPrefix(key, filesPrefix), ".zst")
	number, ok = numberOf(name)
	return name, number, ok && key == FileKey(name)
}

// IsSound reports whether the head's lists are in order, and its keys well formed.
func (h *Head) IsSound() bool {
	for i, p := range h.Pages {
		if !pageKey.MatchString(p.Key) || p.First%pageFiles != 0 || i > 0 && p.First <= h.Pages[i-1].First {
			return false
		}
	}
	for i, o := range h.Open {
		if o == nil || !o.isSound() || i > 0 && o.Number <= h.Open[i-1].Number {
			return false
		}
	}
	return h.StateKey == "" || pageKey.MatchString(h.StateKey)
}

func (o *Open) isSound() bool {
	var end int64
	for _, p := range o.Pieces {
		if p.Start != end || p.End <= end || p.Key != "" && (!pieceKey.MatchString(p.Key) || !p.hasSoundSizes()) {
			return false
		}
		end = p.End
	}
	number, ok := numberOf(o.Name)
	return ok && number == o.Number && end > 0 && o.Last.Start >= 0
}

func (p Piece) hasSoundSizes() bool {
	const maxTrailer = 1 << 30
	return p.Trailer > 0 && p.Trailer <= min(p.Size, maxTrailer)
}

func (p Page) isSound() bool {
	for i, f := range p.files {
		if f == nil || f.Summary.Summary == nil || i > 0 && f.Number <= p.files[i-1].Number {
			return false
		}
		name, number, ok := fileOfKey(f.Object.Key)
		if !ok || name != f.Name || number != f.Number || number-number%pageFiles != p.First ||
			!f.Object.hasSoundSizes() || f.Object.Start != 0 || f.Object.End != f.Summary.End {
			return false
		}
	}
	return len(p.files) > 0
}
