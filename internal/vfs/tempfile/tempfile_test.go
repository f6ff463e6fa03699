package tempfile

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
)

func TestAFileReadsAsItWasWritten(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	var f File
	for range 3 {
		var want []byte
		for range 40 {
			data := make([]byte, random.IntN(1<<random.IntN(22)))
			_, _ = source.Read(data)
			if _, err := f.Write(data); err != nil {
				t.Fatal(err)
			}
			want = append(want, data...)
			at, got := random.IntN(len(want)+1), make([]byte, random.IntN(1<<random.IntN(23)))
			n, err := f.ReadAt(got, int64(at))
			if rest := want[at:]; !bytes.Equal(got[:n], rest[:min(len(rest), len(got))]) || errors.Is(err, io.EOF) != (len(rest) < len(got)) {
				t.Fatalf("reading %d bytes at %d of %d gives %d, %v", len(got), at, len(want), n, err)
			}
		}
		if names, _ := os.ReadDir(dir); len(names) > 0 || f.Size() != int64(len(want)) {
			t.Errorf("the size is %d for %d bytes, and TMPDIR has %v", f.Size(), len(want), names)
		}
		f.Reset()
	}
}
