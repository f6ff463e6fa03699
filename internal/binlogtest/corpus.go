package binlogtest

import (
	"os"
	"path/filepath"
	"testing"
)

const corpusVariable = "BINLOGD_TEST_CORPUS"

// Corpus returns the folder of binlogs from other projects' test data, whose licences
// keep them out of this repository. It skips the test if no folder is named.
func Corpus(t testing.TB) string {
	t.Helper()
	dir := os.Getenv(corpusVariable)
	if dir == "" {
		t.Skipf("set %s to the folder of other projects' binlogs", corpusVariable)
	}
	if _, err := os.Stat(filepath.Join(dir, "MANIFEST.tsv")); err != nil {
		t.Fatalf("%s must be the absolute path of a folder with a manifest: %v", corpusVariable, err)
	}
	return dir
}
