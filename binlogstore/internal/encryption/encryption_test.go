package encryption

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/vfstest"
)

func newKeys(t testing.TB) (keys *Keys, text string) {
	t.Helper()
	text, _, err := GenerateKey()
	if err == nil {
		keys, err = ParseKeys(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keys, text
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func TestRecordsBehaveAsAFile(t *testing.T) {
	keys, _ := newKeys(t)
	sizes := rapid.OneOf(rapid.IntRange(1, 100), rapid.IntRange(segmentSize-450, segmentSize), rapid.IntRange(1, 3*segmentSize))
	rapid.Check(t, func(t *rapid.T) {
		disk := vfstest.New(1)
		files := NewFS(disk, keys, nil)
		var want []byte
		var file vfs.File
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		reopen := func(*rapid.T) {
			var err error
			file, err = files.Logs().Create("/log")
			check(err)
		}
		reopen(t)
		t.Repeat(map[string]func(*rapid.T){
			"reopen": reopen,
			"append": func(t *rapid.T) {
				data := noise(rapid.Uint64().Draw(t, "seed"), sizes.Draw(t, "size"))
				_, err := file.WriteAt(data, int64(len(want)))
				want = append(want, data...)
				check(err)
			},
			"truncate": func(t *rapid.T) {
				want = want[:rapid.IntRange(0, len(want)).Draw(t, "size")]
				check(file.Truncate(int64(len(want))))
			},
			"rewrite": func(t *rapid.T) {
				check(vfs.Rewrite(file, int64(rapid.IntRange(0, len(want)).Draw(t, "from")), int64(len(want))))
			},
			"": func(t *rapid.T) {
				fresh := NewFS(disk, keys, nil)
				info, err := fresh.Stat("/log")
				check(err)
				reader, err := fresh.Open("/log")
				check(err)
				from := rapid.IntRange(0, len(want)).Draw(t, "from")
				got, err := io.ReadAll(vfs.Reader(reader, int64(from)))
				if check(err); info.Size() != int64(len(want)) || !bytes.Equal(got, want[from:]) {
					t.Fatalf("it has %d bytes, and %d from %d on; want %d", info.Size(), len(got), from, len(want))
				}
			},
		})
	})
}

// storedForms returns the same content in records and as an age file.
func storedForms(t testing.TB, keys *Keys, content []byte) map[string][]byte {
	t.Helper()
	disk := vfstest.New(1)
	file, err := NewFS(disk, keys, nil).Logs().Create("/log")
	for at := 0; at < len(content) && err == nil; at += 500 {
		_, err = file.WriteAt(content[at:min(at+500, len(content))], int64(at))
	}
	records, errRead := vfs.ReadFile(disk, "/log")
	if err != nil || errRead != nil {
		t.Fatal(err, errRead)
	}
	return map[string][]byte{"records": records, "age": keys.Seal(content)}
}

func readStored(keys *Keys, stored []byte) ([]byte, error) {
	disk := vfstest.New(1)
	if err := vfs.WriteFile(disk, "/log", stored); err != nil {
		return nil, err
	}
	return vfs.ReadFile(NewFS(disk, keys, nil), "/log")
}

func TestAChangedByteIsNeverReadNorBlamedOnTheKey(t *testing.T) {
	keys, _ := newKeys(t)
	content := noise(1, 1200)
	for form, stored := range storedForms(t, keys, content) {
		for at := range stored {
			changed := bytes.Clone(stored)
			changed[at] ^= 1 << (at % 8)
			got, err := readStored(keys, changed)
			_, damaged := errors.AsType[DamagedError](err)
			// A file whose header is not recognized reads as what it is, which is no binlog.
			if unrecognized := err == nil && bytes.Equal(got, changed); !unrecognized &&
				(len(got) == len(content) || !bytes.HasPrefix(content, got) || err != nil && !damaged) {
				t.Fatalf("%s, changed at %d: read %d bytes, and then %v", form, at, len(got), err)
			}
		}
	}
}

func TestDamageCostsOneSegmentOrChunk(t *testing.T) {
	keys, _ := newKeys(t)
	content := noise(2, 400_000)
	for form, stored := range storedForms(t, keys, content) {
		stored[150_000] ^= 1
		disk := vfstest.New(1)
		binlogtest.Check(t, vfs.WriteFile(disk, "/log", stored))
		file, err := NewFS(disk, keys, nil).Open("/log")
		binlogtest.Check(t, err)
		got, err := io.ReadAll(vfs.Reader(Salvage(file), 0))
		if err != nil || len(got) != len(content) || !bytes.Equal(got[:120_000], content[:120_000]) || !bytes.Equal(got[200_000:], content[200_000:]) {
			t.Errorf("%s: salvaged %d bytes, and then %v", form, len(got), err)
		}
	}
}

func TestNoncesDifferAfterATruncation(t *testing.T) {
	keys, _ := newKeys(t)
	disk, seen := vfstest.New(1), map[string]bool{}
	file, err := NewFS(disk, keys, nil).Logs().Create("/log")
	binlogtest.Check(t, err)
	_, err = file.WriteAt([]byte("kept"), 0)
	binlogtest.Check(t, err)
	for range 100 {
		_, err := file.WriteAt([]byte("x"), 4)
		stored, errRead := vfs.ReadFile(disk, "/log")
		binlogtest.Check(t, errors.Join(err, errRead, file.Truncate(4)))
		seen[string(stored[len(stored)-1-tagSize-12:][:12])] = true
	}
	if len(seen) != 100 {
		t.Errorf("100 records have %d nonces", len(seen))
	}
}

func TestAMissingKeyIsNamed(t *testing.T) {
	keys, text := newKeys(t)
	other, otherText := newKeys(t)
	both, err := ParseKeys(strings.ReplaceAll(strings.ToLower(text), "\n", " \r\n") + otherText)
	if err != nil || both.ID() != other.ID() {
		t.Fatalf("the file's last key does not encrypt: %v", err)
	}
	for form, stored := range storedForms(t, keys, []byte("secret")) {
		for _, lacking := range []*Keys{nil, other} {
			if _, err := readStored(lacking, stored); !errors.As(err, new(KeyError)) || !strings.Contains(err.Error(), keys.ID()) {
				t.Errorf("%s: %v", form, err)
			}
		}
		if got, err := readStored(both, stored); err != nil || string(got) != "secret" {
			t.Errorf("%s: read %q, %v", form, got, err)
		}
	}
}

func FuzzStoredFile(f *testing.F) {
	keys, err := ParseKeys("AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX")
	if err != nil {
		f.Fatal(err)
	}
	content := noise(3, 700)
	for _, stored := range storedForms(f, keys, content) {
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		if got, _ := readStored(keys, stored); !bytes.Equal(got, stored) && !bytes.HasPrefix(content, got) {
			t.Errorf("read %d bytes that were never written", len(got))
		}
	})
}
