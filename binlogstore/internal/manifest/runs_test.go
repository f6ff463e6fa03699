package manifest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/vfs"
)

func TestRunsOfOriginsAreStoredAsOneEntryAndReadBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "manifest")
	for seed := range uint64(20) {
		random, m, runs := rand.New(rand.NewPCG(seed, 0)), Manifest{Version: FormatVersion}, 1
		for own, theirs := 999_500, 1; own < 1_000_500; own, theirs = own+1, theirs+1 {
			if random.IntN(300) == 0 {
				theirs, runs = theirs+1, runs+1
			}
			m.Origins = append(m.Origins, Origin{fmt.Sprintf("binlog.%06d", own), Source{Address: "db2:3306"}, fmt.Sprintf("db2.%06d", theirs)})
		}
		if err := m.Write(vfs.OS{}, path); err != nil {
			t.Fatal(err)
		}
		read, err := Read(vfs.OS{}, path)
		if err != nil || !slices.Equal(read.Origins, m.Origins) || read.Version != extendedVersion {
			t.Fatalf("seed %d: the origins or the version differ, with error %v", seed, err)
		}
		if stored, _ := os.ReadFile(path); len(stored) > runs*minRun*200 {
			t.Errorf("seed %d: %d runs take %d bytes", seed, runs, len(stored))
		}
	}
	if _, err := Parse(path, []byte(`{"version":2,"origins":[{"first_file":"a.1","file":"b.1","files":9000000000}]}`)); err == nil {
		t.Error("an impossible count is accepted")
	}
}
