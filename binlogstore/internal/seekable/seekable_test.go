package seekable

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func packed(t testing.TB, annex []byte, writes ...[]byte) (stored []byte, trailer int64) {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	for _, p := range writes {
		if _, err := w.Write(p); err != nil {
			t.Fatal(err)
		}
	}
	size, trailer, err := w.Finish(annex)
	if err != nil || size != int64(out.Len()) {
		t.Fatalf("%d bytes are said to be %d: %v", out.Len(), size, err)
	}
	return out.Bytes(), trailer
}

func TestAnyRangeReadsAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var writes [][]byte
	for range 40 {
		p := make([]byte, random.IntN(frameSize/2))
		for i := range p {
			p[i] = byte(random.IntN(7))
		}
		writes = append(writes, p)
	}
	plain := bytes.Join(writes, nil)
	content, trailer := packed(t, []byte("annex"), writes...)
	stored := bytes.NewReader(content)
	table, err := ReadTable(stored, stored.Size())
	if err != nil {
		t.Fatal(err)
	}
	if annex, err := table.Annex(stored); string(annex) != "annex" || table.ContentSize()+trailer != stored.Size() {
		t.Fatalf("the annex is %q (%v), after %d bytes", annex, err, table.ContentSize())
	}
	r := NewReader(stored, table)
	defer r.Release()
	for offset, i := 0, 0; i < 200; i++ {
		if offset >= len(plain) || random.IntN(8) == 0 {
			offset = random.IntN(len(plain))
		}
		got := make([]byte, 1+random.IntN(frameSize))
		want := plain[offset:min(offset+len(got), len(plain))]
		n, err := r.ReadAt(got, int64(offset))
		if !bytes.Equal(got[:n], want) || (n < len(got)) != errors.Is(err, io.EOF) {
			t.Fatalf("at %d: %d of %d bytes, %v", offset, n, len(want), err)
		}
		offset += n
	}
}

func FuzzReader(f *testing.F) {
	seed, _ := packed(f, []byte("annex"), []byte("some plain bytes"))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		stored := bytes.NewReader(content)
		table, err := ReadTable(stored, stored.Size())
		if err != nil {
			return
		}
		_, _ = table.Annex(stored)
		r := NewReader(stored, table)
		defer r.Release()
		if _, err := r.ReadAt(make([]byte, min(table.Size(), 1<<16)), 0); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
