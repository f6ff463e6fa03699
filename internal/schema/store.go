package schema

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	storeName    = "schema.json"
	storeVersion = 1
)

// A store is the content of schema.json.
type store struct {
	Version   int         `json:"version"`
	Snapshots []*snapshot `json:"snapshots"`
}

// errStore matches the error for a schema.json that cannot be parsed.
var errStore = errors.New(storeName + " in the archive's state directory is invalid")

func readStore(archive *binlogstore.Archive) (store, error) {
	return parseStore(archive.ReadState(storeName))
}

func parseStore(content []byte, errRead error) (s store, err error) {
	if errors.Is(errRead, fs.ErrNotExist) {
		return s, nil
	} else if errRead != nil {
		return s, errRead
	}
	if err := json.Unmarshal(content, &s); err != nil || slices.Contains(s.Snapshots, nil) {
		return store{}, fmt.Errorf("%w; restore it from a backup, or delete it to do without its snapshots", errStore)
	}
	if s.Version != storeVersion {
		return store{}, fmt.Errorf("%s has format version %d; use the newer binlogd that wrote it", storeName, s.Version)
	}
	return s, nil
}

// addSnapshots stores snapshots, and drops those from files that have been purged.
func addSnapshots(archive *binlogstore.Archive, added ...*snapshot) error {
	archive.UpdatingState.Lock()
	defer archive.UpdatingState.Unlock()
	s, err := readStore(archive)
	if err != nil {
		return err
	}
	oldest := archive.Overview().Start.File
	s.Snapshots = slices.DeleteFunc(s.Snapshots, func(old *snapshot) bool {
		return binlog.CompareFileNames(old.At.Position.File, oldest) < 0 || slices.ContainsFunc(added, func(s *snapshot) bool {
			return s.Kind == ofHistory && old.Kind == ofHistory && s.At.Position == old.At.Position
		})
	})
	s.Version, s.Snapshots = storeVersion, append(s.Snapshots, added...)
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return archive.WriteState(storeName, string(content)+"\n")
}

// KeepFrom stores what is known at the start of a file, so that the files before it can be purged.
func (h *History) KeepFrom(ctx context.Context, file string) error {
	start := binlog.Position{File: file, Offset: binlog.FirstOffset}
	if err := h.Extend(ctx, start); err != nil {
		return err
	}
	at, err := markAt(ctx, h.archive, start)
	if err != nil {
		return err
	}
	h.mu.RLock()
	s := h.snapshotAt(at)
	h.mu.RUnlock()
	if len(s.Databases) > 0 {
		err = addSnapshots(h.archive, s)
	}
	return cmp.Or(err, h.Failure())
}

// CopyTo stores what is known at a position in another archive, which begins with the transaction there.
func (t *Tracker) CopyTo(ctx context.Context, at binlog.Position, into *binlogstore.Archive) error {
	h, err := t.History(ctx, t.archive.State().End)
	if err != nil {
		return err
	}
	h.mu.RLock()
	s := h.snapshotAt(mark{Position: at})
	h.mu.RUnlock()
	s.At.Position = into.Overview().Start
	s.Basis = s.At.Position
	return addSnapshots(into, s)
}

func (c *catalog) snapshotAt(at mark) *snapshot {
	s := &snapshot{
		Kind: ofHistory, Time: time.Now().UTC(), ServerVersion: c.serverVersion.String(), ServerCollation: c.serverCollation.String(),
		At: at, Basis: at.Position, Complete: c.unseen.at(at.Position).complete,
	}
	if c.lowerCase >= 0 {
		s.LowerCaseTableNames = new(c.lowerCase)
	}
	for d := range c.allDatabases() {
		if v := d.at(at.Position); v.presence == Present {
			s.Databases = append(s.Databases, snapshotDatabase{Name: d.name, Collation: v.collation.String(), Complete: v.complete})
			s.Complete = s.Complete && v.complete
		}
	}
	for e := range c.allEntries() {
		v := e.at(at.Position)
		if v.presence != Present {
			continue
		}
		t := snapshotTable{Database: e.name.Database, Name: e.name.Name, View: v.view, Triggers: v.triggers, Ancestry: c.ancestry(e, v, at.Position)}
		// Of two alternative definitions the older is kept, so that the later snapshot contradicts it again.
		if v.definition != nil && (v.uncertainty == nil || v.uncertainty.alternative != nil) {
			t.setDefinition(v.definition, c.serverVersion)
		} else if v.uncertainty != nil {
			t.Unknown = v.uncertainty.reason
		}
		s.Tables = append(s.Tables, t)
	}
	slices.SortFunc(s.Tables, func(a, b snapshotTable) int { return compareNames(a.name(), b.name()) })
	return s
}

// Import adds the snapshots of the archive in dir, if it is one, whose files have been imported into another.
func Import(ctx context.Context, into *binlogstore.Archive, dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return err
	}
	theirs, err := parseStore(into.ReadStateOf(dir, storeName))
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	ours, err := readStore(into)
	if err != nil {
		return err
	}
	var added []*snapshot
	for _, s := range theirs.Snapshots {
		s.At.Rewritten = s.At.Rewritten || !s.At.GTIDs.IsEmpty() // so that its GTIDs are compared
		if s, err = placeAgain(ctx, into, s); err != nil {
			return err
		}
		if s != nil && !slices.ContainsFunc(ours.Snapshots, func(old *snapshot) bool { return old.Kind == s.Kind && old.Time.Equal(s.Time) }) {
			added = append(added, s)
		}
	}
	if len(added) == 0 {
		return nil
	}
	return addSnapshots(into, added...)
}
