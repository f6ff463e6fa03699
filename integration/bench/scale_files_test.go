package bench

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// followedSteps is how many appends there are in a round, and then how many rotations.
const followedSteps = 100

func tenTimesTheFiles(b *testing.B) []figure {
	const files = 2000
	return compareCases(b, "20,000 files", "2,000", newShelf(b, growth*files).measure, newShelf(b, files).measure)
}

// A shelf is an indexed directory of files with one transaction each, in which the benchmark
// plays the server. Each round adds to it.
type shelf struct {
	*testing.B
	dir, stateDir string
	builder       *binlogtest.Builder
	transactions  int
	// stored counts the files that are on disk, and storedBytes what the last of them has there.
	stored, storedBytes int
}

func newShelf(b *testing.B, files int, purged ...gtid.GTID) *shelf {
	s := &shelf{B: b, dir: b.TempDir(), stateDir: b.TempDir(), builder: binlogtest.NewBuilder(binlogtest.Options{}, purged...), stored: 1}
	for s.commit(); s.transactions < files; s.commit() {
		s.builder.Rotate()
	}
	s.store()
	harness.MustRun(b, harness.BinlogdCommand(b, "ls", s.dir, "--state-dir", s.stateDir))
	return s
}

func (s *shelf) commit() {
	s.transactions++
	s.builder.Rows(syntheticGTID(s.transactions), "t", 100)
}

// store writes out what has been logged since the last call.
func (s *shelf) store() {
	files := s.builder.Files()
	from := s.storedBytes
	for _, f := range files[s.stored-1:] {
		file, err := os.OpenFile(filepath.Join(s.dir, f.Name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		harness.Check(s, err)
		_, err = file.Write(f.Data[from:])
		harness.Check(s, cmp.Or(err, file.Close()))
		from, s.storedBytes = 0, len(f.Data)
	}
	s.stored = len(files)
}

func (s *shelf) measure(note meter) {
	binlogd := harness.NewBinlogd(s, s.dir)
	binlogd.StateDir = s.stateDir
	binlogd.Start(s)
	defer binlogd.Stop(s)
	follower := logIn(s.B, binlogd.Endpoint)
	defer follower.close()
	newest := s.builder.Files()[s.stored-1]
	harness.Check(s, follower.attach(byPosition(harness.Position{File: newest.Name, Offset: uint64(len(newest.Data))}, 1)))
	serving := processorTime(s.B, binlogd.PID())
	note(cost{"a restart, for each file", microseconds, inStep}, serving/float64(s.stored))
	binlogd.Query(s, "SHOW DATABASES") // which waits for what is being read in the background
	note(cost{"reading table definitions after it, for each file", microseconds, inStep}, (processorTime(s.B, binlogd.PID())-serving)/float64(s.stored))

	follow := func(rotate bool) float64 {
		return costOfEach(s.B, binlogd, followedSteps, func(int) {
			if rotate {
				s.builder.Rotate()
			}
			s.commit()
			s.store()
			_, err := follower.readTransaction(int64(s.transactions))
			harness.Check(s, err)
		})
	}
	note(cost{"following an append", microseconds, steady}, follow(false))
	note(cost{"following a rotation", microseconds, steady}, follow(true))
	note(cost{"a seek by GTID", milliseconds, steady}, seekDelay(s.B, binlogd, syntheticHistory(s.transactions)))

	address := binlogd.HTTPAddr(s)
	requests := costOfEach(s.B, binlogd, 20, func(i int) { fetch(s.B, "http://"+address+[]string{"/status.json", "/metrics"}[i%2]) })
	note(cost{"a request for status or metrics, for each thousand files", microseconds, inStep}, requests*1000/float64(s.stored))
	idle := costOfEach(s.B, binlogd, 4, func(int) { time.Sleep(time.Second) })
	note(cost{"an idle second, for each thousand files", microseconds, inStep}, idle*1000/float64(s.stored))
	note(cost{"peak memory, for each file", kilobytes, inStep}, peakMemory(s.B, binlogd.PID())/1000/float64(s.stored))
}

func fetch(b *testing.B, url string) {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	harness.Check(b, err)
	response, err := http.DefaultClient.Do(request)
	harness.Check(b, err)
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s, %v", url, response.Status, err)
	}
}
