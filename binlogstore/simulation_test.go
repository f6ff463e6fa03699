package binlogstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/vfs/vfstest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A simulation runs a source into an archive on a disk that crashes or fails.
type simulation struct {
	simSource
	seed uint64
	// skip, if not nil, is asked whether to leave out the sync being made.
	skip func() bool
}

// A crashPoint is a disk as a kill would leave it, and what had been served by then.
type crashPoint struct {
	disk   *vfstest.Disk
	served binlog.Position
	when   string
}

// A run is one process's life on a disk.
type run struct {
	simulation
	disk *vfstest.Disk
	fail func(n int, op vfstest.Op) error

	mu      sync.Mutex
	served  binlog.Position
	changes int
	moments []crashPoint
}

func (r simulation) start(m crashPoint, fail func(int, vfstest.Op) error) *run {
	p := &run{simulation: r, disk: m.disk, served: m.served, fail: fail}
	m.disk.SetHook(p.hook)
	return p
}

func (p *run) hook(op vfstest.Op, path string) error {
	if strings.Contains(path, "/index") {
		return nil // written in the background, at no fixed turn; the every-byte simulation ruins it
	}
	p.note(fmt.Sprintf("before %s %s", op, path))
	p.changes++
	if op == vfstest.Sync && p.skip != nil && p.skip() {
		return vfstest.ErrSkip
	}
	if p.fail != nil {
		return p.fail(p.changes, op)
	}
	return nil
}

func (p *run) note(when string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moments = append(p.moments, crashPoint{p.disk.AfterKill(p.seed), p.served, when})
}

func (p *run) serve(at binlog.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if before(p.served, at) {
		p.served = at
	}
}

func (m crashPoint) afterPowerLoss(seed uint64) crashPoint {
	return crashPoint{m.disk.AfterPowerLoss(seed), m.served, fmt.Sprintf("%s, power cut %d", m.when, seed)}
}

// restart recovers from a moment and fetches the rest. With depth left, it also
// cuts the power at every step of that recovery.
func (r simulation) restart(m crashPoint, depth int) error {
	p := r.start(m, nil)
	if depth == 0 {
		m.disk.SetHook(nil)
	}
	a, w, err := openForWriting(context.Background(), m.disk, archiveDir, Options{Keys: r.keys})
	if err != nil {
		return fmt.Errorf("%s: %w", m.when, err)
	}
	defer a.Close()
	p.serve(a.State().End)
	p.note("once recovered")
	recovery := slices.Clone(p.moments)
	if err = r.checkServes(a, m.served); err == nil {
		m.disk.SetHook(nil)
		err = r.checkResumes(m.disk, a, w)
	}
	for i, again := range recovery {
		if err == nil && depth > 0 {
			err = r.restart(again.afterPowerLoss(r.seed+uint64(i)), depth-1)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.when, err)
	}
	return nil
}

// restartBothWays tries a moment as a kill and as a power cut.
func (r simulation) restartBothWays(m crashPoint, salt, depth int) error {
	if err := r.restart(m.afterPowerLoss(r.seed<<16+uint64(salt)), depth); err != nil {
		return err
	}
	return r.restart(m, depth)
}

// life opens a new archive and fetches, trying again after a failure.
func (r simulation) life(fail func(int, vfstest.Op) error) (*run, error) {
	p := r.start(crashPoint{disk: vfstest.New(r.seed)}, fail)
	a, w, err := openForWriting(context.Background(), p.disk, archiveDir, Options{Keys: r.keys})
	if err != nil {
		p.note("after a failed start")
		return p, nil
	}
	defer a.Close()
	for range 3 {
		if err = r.fetch(w, p.serve); err == nil {
			break
		}
		if _, blamed := errors.AsType[*Problem](err); blamed {
			return p, fmt.Errorf("the disk's failure became a problem in the archive: %w", err)
		}
		// What is durable continues being served.
		if err := r.checkServes(a, p.served); err != nil {
			return p, err
		}
	}
	p.note("at the end")
	return p, nil
}

func (r simulation) crashEverywhere() error {
	p, err := r.life(nil)
	if err == nil && p.served != r.end() {
		err = fmt.Errorf("fetching ended at %s", p.served)
	}
	for i, m := range p.moments {
		if err == nil {
			err = r.restartBothWays(m, i, 1)
		}
	}
	return err
}

// failEverywhere fails change n for every n, once or from then on.
func (r simulation) failEverywhere(cause error, persistent bool) error {
	valid, err := r.life(nil)
	for n := 1; n <= valid.changes && err == nil; n++ {
		var p *run
		depth := 0
		p, err = r.life(func(i int, op vfstest.Op) error {
			if i == n && op == vfstest.Sync {
				depth = 1 // only a failed sync leaves the cache lying about the disk
			}
			// A full disk can still give space back.
			if i == n || persistent && i > n && (errors.Is(cause, syscall.EIO) || op != vfstest.Truncate && op != vfstest.Remove) {
				return cause
			}
			return nil
		})
		if err == nil && !persistent && p.served.File != "" && p.served != r.end() {
			err = fmt.Errorf("fetching did not resume, and ended at %s", p.served)
		}
		const aftermath = 5
		after := p.moments[min(n, len(p.moments)-1):]
		for i, m := range append(after[:min(aftermath, len(after)-1):min(aftermath, len(after)-1)], after[len(after)-1]) {
			if err == nil {
				err = r.restartBothWays(m, n<<4+i, depth)
			}
		}
		if err != nil {
			err = fmt.Errorf("change %d fails: %w", n, err)
		}
	}
	return err
}

func TestCrashAtEveryStepLosesNothingServed(t *testing.T) {
	for _, source := range simSources(t) {
		for seed := range uint64(2) {
			if err := (simulation{simSource: source, seed: seed}).crashEverywhere(); err != nil {
				t.Errorf("%s, seed %d: %v", source.name, seed, err)
			}
		}
	}
}

func TestFailureAtEveryStepLosesNothingServed(t *testing.T) {
	for _, source := range simSources(t) {
		for seed, cause := range []error{syscall.EIO, syscall.ENOSPC} {
			for _, persistent := range []bool{false, true} {
				if err := (simulation{simSource: source, seed: uint64(seed)}).failEverywhere(cause, persistent); err != nil {
					t.Errorf("%s, %v, persistent %v: %v", source.name, cause, persistent, err)
				}
			}
		}
	}
}

// syncSites returns every line of the writing code that syncs.
func syncSites(t *testing.T) (sites []string) {
	t.Helper()
	syncs := regexp.MustCompile(`\bSync\((\)|\w+[.,])`)
	delegates := regexp.MustCompile(`\b[wr]\.Sync\(`) // to the Writer's own method
	paths := []string{"../internal/vfs/files.go"}
	must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".go" {
			paths = append(paths, path)
		}
		return err
	}))
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(source), "\n") {
			// The indexer's is for directories that others write, and has a test of its own.
			exempt := strings.HasSuffix(path, "_test.go") || path == "internal/logfile/indexer.go" || strings.HasPrefix(line, "func ") || delegates.MatchString(line)
			if !exempt && syncs.MatchString(line) {
				sites = append(sites, fmt.Sprintf("/%s:%d", strings.TrimPrefix(path, "../"), i+1))
			}
		}
	}
	return sites
}

func calledFrom(site string) bool {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(fmt.Sprintf("%s:%d", frame.File, frame.Line), site) {
			return true
		}
	}
	return false
}

// The simulations prove nothing unless they notice a missing sync.
func TestSimulationsNeedEverySync(t *testing.T) {
	sites := syncSites(t)
	if len(sites) < 13 {
		t.Fatalf("found only the syncs at %v", sites)
	}
	for _, site := range sites {
		noticed := false
		for seed := uint64(0); seed < 20 && !noticed; seed++ {
			skip := func() bool { return calledFrom(site) }
			all := changes(t, seed)
			noticed = slices.ContainsFunc([]change{all[2], all[4]}, func(c change) bool {
				_, err := c.crashEverywhere(simulation{seed: seed, skip: skip}, nil)
				return err != nil
			}) ||
				slices.ContainsFunc(simSources(t), func(s simSource) bool { return simulation{s, seed, skip}.crashEverywhere() != nil }) ||
				simulation{simSources(t)[1], seed, skip}.failEverywhere(syscall.EIO, false) != nil
		}
		if !noticed {
			t.Errorf("no rig fails without the sync at %s", site)
		}
	}
}
