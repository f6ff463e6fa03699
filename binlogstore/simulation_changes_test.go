package binlogstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/compressor"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/vfs/vfstest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A change is something done to an archive that must survive a stop at any step,
// and then be finished by doing it again.
type change struct {
	name   string
	before *vfstest.Disk
	do     func(a *Archive, w *Writer, served func(binlog.Position)) error
	// check is given the archive as recovered, and once the change is done.
	check func(a *Archive, done bool) error
}

func (c change) crashEverywhere(r simulation, fail func(int, vfstest.Op) error) (changes int, err error) {
	p := r.start(crashPoint{disk: c.before.AfterKill(r.seed)}, fail)
	if a, w, err := openForWriting(context.Background(), p.disk, archiveDir, Options{}); err == nil {
		err = c.do(a, w, p.serve)
		p.note("at the end")
		if _ = a.Close(); err != nil && fail == nil {
			return 0, err
		}
	}
	if fail == nil {
		if err := c.checkStaysDone(p.moments[len(p.moments)-1].afterPowerLoss(r.seed)); err != nil {
			return 0, err
		}
	}
	for i, m := range p.moments {
		if fail != nil && i < len(p.moments)-1 {
			continue
		}
		if err := errors.Join(c.restart(m.afterPowerLoss(r.seed<<16+uint64(i))), c.restart(m)); err != nil {
			return 0, err
		}
	}
	return p.changes, nil
}

func (c change) checkStaysDone(m crashPoint) error {
	a, _, err := openForWriting(context.Background(), m.disk, archiveDir, Options{})
	if err != nil {
		return err
	}
	defer a.Close()
	if err := c.check(a, true); err != nil {
		return fmt.Errorf("%s: %w", m.when, err)
	}
	return nil
}

func (c change) restart(m crashPoint) error {
	a, w, err := openForWriting(context.Background(), m.disk, archiveDir, Options{})
	if err != nil {
		return fmt.Errorf("%s: %w", m.when, err)
	}
	defer a.Close()
	if end := a.State().End; before(end, m.served) {
		return fmt.Errorf("%s: %s was served, and the archive ends at %s", m.when, m.served, end)
	}
	if err = c.check(a, false); err == nil {
		err = errors.Join(c.do(a, w, func(binlog.Position) {}), c.check(a, true))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.when, err)
	}
	return nil
}

func (h history) checkProgress(a *Archive, done bool) error {
	n, err := h.checkHolds(a)
	if err == nil && done && n != len(h.ids) {
		err = fmt.Errorf("the archive has %d transactions of %d", n, len(h.ids))
	}
	return err
}

// follow plays a server's files into a Rewriter, from the checkpoint if there is one.
func follow(w *Writer, source Source, log binlogtest.Log, served func(binlog.Position)) error {
	if err := errors.Join(w.Rewind(), w.SetSource(source)); err != nil {
		return err
	}
	r, err := w.NewRewriter(context.Background())
	start := w.Checkpoint()
	for _, f := range log.Files {
		from, events := binlog.Position{File: f.Name, Offset: 4}, f.Data[4:]
		if f.Name < start.File || err != nil {
			continue
		} else if f.Name == start.File {
			from, events = start, slices.Concat(f.Data[4:f.Events[1]], f.Data[start.Offset:])
		}
		err = r.Begin(from, BeginOptions{})
		for piece := range slices.Chunk(events, 333) {
			if err == nil {
				if _, err = r.Write(piece); err == nil {
					err = r.Sync()
				}
				served(w.archive.State().End)
			}
		}
	}
	if last := log.Files[len(log.Files)-1]; err == nil && r.End() != (binlog.Position{File: last.Name, Offset: int64(len(last.Data))}) {
		err = fmt.Errorf("the source would be told %s, not the end of %s", r.End(), last.Name)
	}
	return err
}

func changes(t *testing.T, seed uint64) []change {
	t.Helper()
	h := newHistory(rand.New(rand.NewPCG(seed, 0)), gtidServers[seed%2], 14, false)
	h.options.NoChecksums = seed/2%2 == 1
	base := vfstest.New(seed)
	first := h.log("binlog", 1, 0, 6, 1, 2, 4).Files
	paths := store(t, base, "/a", first...)
	_, err := importInto(t, base, paths...)
	must(t, err)
	promoted, back := h.log("binlog", 2, 1, 11, 3, 8), h.log("binlog", 4, 4, 14, 12)
	paths = slices.Concat(paths, store(t, base, "/b", promoted.Files...), store(t, base, "/c", back.Files...))
	gapped := base.AfterKill(seed)
	must(t, gapped.Remove(archiveDir+"/"+first[1].Name))

	return []change{{
		name: "a change of source, and back", before: base, check: h.checkProgress,
		do: func(_ *Archive, w *Writer, served func(binlog.Position)) error {
			if w.Source().ServerID != 3 {
				if err := follow(w, Source{ServerID: 2}, promoted, served); err != nil {
					return err
				}
			}
			return follow(w, Source{ServerID: 3}, back, served)
		},
	}, {
		name: "an import", before: gapped,
		do: func(a *Archive, w *Writer, served func(binlog.Position)) error {
			_, err := w.Import(t.Context(), slices.Clone(paths), func(string, int64, int64) { served(a.State().End) })
			return err
		},
		check: func(a *Archive, done bool) error {
			if !done && a.files.List().Named(first[1].Name) == nil {
				return nil
			}
			return h.checkProgress(a, done)
		},
	}, {
		name: "a purge", before: base,
		do: func(a *Archive, _ *Writer, _ func(binlog.Position)) error {
			_, err := a.Purge(t.Context(), first[3].Name)
			return err
		},
		check: func(a *Archive, done bool) error {
			files, err := readAllFiles(a) // fails at a hole
			if err == nil && (string(files[first[3].Name]) != string(first[3].Data) || done && len(files) != 1) {
				err = fmt.Errorf("%d files are left", len(files))
			}
			return err
		},
	}, mending(t, h, seed), settingAside(t, h, seed)}
}

// mending is an import over a damaged file, and over short copies of one in the
// middle and of the newest.
func mending(t *testing.T, h history, seed uint64) change {
	t.Helper()
	d, files := vfstest.New(seed), h.log("binlog", 1, 0, len(h.ids), 3, 8).Files
	a, w, err := openForWriting(context.Background(), d, archiveDir, Options{})
	must(t, err)
	for i, f := range files {
		must(t, w.Begin(f.Name, BeginOptions{AcceptGap: i == 2}))
		_, err := w.Write(f.Data[binlog.FirstOffset:f.Boundaries[len(f.Boundaries)-1-2*i]])
		must(t, errors.Join(err, w.Sync()))
	}
	must(t, a.Close())
	store(t, d, archiveDir, binlogtest.File{Name: files[0].Name, Data: flipped(files[0].Data, 500)})
	paths := store(t, d, "/good", files...)
	return change{
		name: "an import that replaces files", before: d,
		do: func(a *Archive, w *Writer, served func(binlog.Position)) error {
			_, err := w.Import(t.Context(), paths, func(string, int64, int64) { served(a.State().End) })
			return err
		},
		check: func(a *Archive, done bool) error {
			if !done {
				return nil
			}
			return h.checkProgress(a, done)
		},
	}
}

func TestChangesSurviveACrashOrFailureAtEveryStep(t *testing.T) {
	for seed := range uint64(4) {
		for _, c := range changes(t, seed) {
			steps, err := c.crashEverywhere(simulation{seed: seed}, nil)
			for n := 1; n <= steps && err == nil; n++ {
				_, err = c.crashEverywhere(simulation{seed: seed}, func(i int, _ vfstest.Op) error {
					if i == n {
						return syscall.EIO
					}
					return nil
				})
			}
			if err != nil {
				t.Errorf("%s, seed %d: %v", c.name, seed, err)
			}
		}
	}
}

// settingAside cuts an archive inside a compressed file, for a server that has only the first transactions.
func settingAside(t *testing.T, h history, seed uint64) change {
	t.Helper()
	const kept = 5
	d, has := vfstest.New(seed), gtid.SetOf(h.ids[:kept]...)
	a, w, err := openForWriting(context.Background(), d, archiveDir, Options{})
	must(t, err)
	must(t, follow(w, Source{ServerID: 1}, h.log("binlog", 1, 0, len(h.ids), 3, 8, 11), func(binlog.Position) {}))
	must(t, errors.Join(compressor.CompressOld(t.Context(), a.files, time.Now().Add(time.Hour)), a.Close()))
	if names, _ := d.List(archiveDir); !slices.Contains(names, "binlog.000002.zst") {
		t.Fatalf("the file to be cut has not been compressed: %v", names)
	}
	return change{
		name: "setting orphans aside", before: d,
		do: func(a *Archive, w *Writer, _ func(binlog.Position)) (err error) {
			if len(a.Orphans()) == 0 {
				_, err = w.SetAside(t.Context(), SetAsideRequest{
					Lacks: func(g gtid.GTID) bool { return !has.Reached(g) }, Check: func(gtid.Set) error { return nil },
					HasAll: func(previous gtid.Set) bool { return previous.Unreached(has).IsEmpty() },
				})
			}
			return err
		},
		check: func(a *Archive, done bool) error {
			if len(a.Orphans()) == 0 && !done {
				return h.checkProgress(a, true)
			}
			if n, err := h.checkHolds(a); err != nil || n != kept || len(a.Orphans()) != 1 {
				return errors.Join(fmt.Errorf("%d transactions and %d sets of orphans are left", n, len(a.Orphans())), err)
			}
			if names, _ := a.files.FS.List(archiveDir); slices.Contains(names, a.Orphans()[0].Cut.File+".zst") {
				return errors.New("the compressed form of the cut file is left, with its orphans")
			}
			orphans, _, err := openForWriting(t.Context(), a.files.FS, a.OrphansPath(a.Orphans()[0]), Options{})
			if err != nil {
				return err
			}
			defer orphans.Close()
			var got []gtid.GTID
			for transaction, err := range orphans.Transactions(t.Context(), binlog.Position{File: "binlog.000001", Offset: 4}, nil) {
				if got = append(got, transaction.GTID); err != nil {
					return err
				}
			}
			if !slices.Equal(got, h.ids[kept:]) {
				return fmt.Errorf("the orphans are %v", got)
			}
			return nil
		},
	}
}
