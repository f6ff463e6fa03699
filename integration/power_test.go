package integration

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/checkout"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

var powerCuts = flag.Int("power-cuts", 0, "cut the power this many times in each case of TestPowerCut")

func powerCutsOnly(t *testing.T) {
	t.Helper()
	if *powerCuts == 0 {
		t.Skip("`make power-cut` runs it")
	}
	binlogdOnly(t)
}

var powerScenarios = map[string]powerScenario{
	"copying":      {},
	"no checksums": {serverOptions: []string{"--binlog-checksum=NONE", "--loose-gtid-mode=OFF"}},
	"rewriting":    {rewrites: true},
	"compressing":  {args: []string{"--compress-after", "0"}, compresses: true},
	"encrypting":   {encrypts: true},
	"purging":      {args: []string{"--max-size", "100KB"}, serverOptions: []string{"--binlog-checksum=NONE"}, purges: true},
}

func TestPowerCut(t *testing.T) {
	powerCutsOnly(t)
	for name, scenario := range powerScenarios {
		t.Run(name, func(t *testing.T) {
			harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
				r := newPowerFixture(t, v, scenario)
				moments := r.moments()
				for i := range *powerCuts {
					r.cut(t, moments[i%len(moments)])
					if err := r.check(t); err != nil {
						t.Fatalf("cut %d: %v", i+1, err)
					}
				}
				r.requireResumes(t)
				torn, _ := filepath.Glob(filepath.Join(r.relay.Dir, ".binlogd", "*.torn"))
				t.Logf("%d cuts, %d confirmed commits, %d torn tails; the archive ends at %v", *powerCuts, r.load.count(), len(torn), r.relay.End(t))
			})
		})
	}
}

// requireResumes lets the relay catch up, after which it must have each of the source's rows once.
func (r *powerFixture) requireResumes(t *testing.T) {
	t.Helper()
	r.amidCommits(t)
	r.load.stop()
	const lastID = 1 << 30
	r.primary.Exec(t, insertRow(lastID))
	r.load.confirmed = append(r.load.confirmed, lastID)
	harness.Check(t, r.check(t))
	if status := r.primary.SemiSyncStatus(t); status["source_status"] != "ON" || status["source_no_tx"] != "0" {
		t.Errorf("the primary has confirmed commits without an acknowledgement: %v", status)
	}
	r.relay.Stop(t)
	harness.MustRun(t, harness.BinlogdCommand(t, append([]string{"verify", r.relay.Dir}, r.keyFlags...)...))
	r.relay.Start(t)
	switch compressed, _ := filepath.Glob(filepath.Join(r.relay.Dir, "*.zst")); {
	case r.compresses && len(compressed) == 0:
		t.Error("nothing was compressed")
	case r.purges && slices.Contains(harness.BinlogNames(t, r.relay.Dir), firstPosition.File):
		t.Error("nothing was purged")
	case r.rewrites:
		requireEachOnce(t, r.primary.Version, r.relay.Dir)
	case !r.compresses && !r.purges && !r.encrypts:
		requireMirror(t, r.relay, r.primary)
	}
}

func TestPowerCutCatchesABuildThatNeverSyncs(t *testing.T) {
	powerCutsOnly(t)
	r := newPowerFixture(t, harness.MariaDB, powerScenario{})
	r.relay.Program = buildWithoutSync(t)
	r.relay.Restart(t)
	r.relay.Program = ""
	r.cut(t, (*powerFixture).amidCommits)
	err := r.check(t)
	if t.Log(err); !errors.Is(err, errServedIsLost) || !errors.Is(err, errConfirmedIsLost) {
		t.Error("the fixture has not noticed both losses")
	}
}

// buildWithoutSync returns a binlogd in whose archive no file and no directory is ever synced.
func buildWithoutSync(t *testing.T) (program string) {
	t.Helper()
	const opened, wrapped = "return f, nil", "return unsynced{f}, nil"
	original, dir := checkout.Path("internal", "vfs", "disk.go"), t.TempDir()
	source, err := os.ReadFile(original)
	if err != nil || strings.Count(string(source), opened) != 1 {
		t.Fatalf("%s no longer has %q once: %v", original, opened, err)
	}
	changed, overlay, program := filepath.Join(dir, "disk.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "binlogd")
	source = fmt.Appendln(nil, strings.Replace(string(source), opened, wrapped, 1),
		"type unsynced struct{ *os.File }; func (unsynced) Sync() error { return nil }")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	harness.Check(t, errors.Join(err, os.WriteFile(changed, source, 0o600), os.WriteFile(overlay, replacements, 0o600)))
	build := exec.Command("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", program, "./cmd/binlogd")
	build.Dir = checkout.Path()
	harness.MustRun(t, build)
	return program
}
