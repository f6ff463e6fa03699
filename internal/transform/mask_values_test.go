package transform

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
	"unicode/utf8"
)

// Replicas store these, so they may never change. They were computed with Python's hmac and openssl's AES.
func TestMaskedValuesStayTheSame(t *testing.T) {
	got, err := rewritten(testTransform(t), "INSERT INTO users VALUES (4711, 'Ann.Smith@mail.org', '+47', '555', 'Oslo')")
	if want := "INSERT INTO users VALUES (2432, 'jifl7jf3f3u3yb@example.com', '+54', NULL, 'Oslo')"; got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func TestAPermutationHasEachNumberOnce(t *testing.T) {
	p := newMasker([]byte(testKey)).permutation
	for _, count := range []uint64{1, 2, 3, 10, 26, 127, 128, 1000, 4097} {
		seen := map[uint64]bool{}
		for n := range count {
			if image := p.apply(n, count, count); image < count {
				seen[image] = true
			}
		}
		if len(seen) != int(count) {
			t.Errorf("%d numbers have %d images in range", count, len(seen))
		}
	}
}

// A join or an ALTER TABLE may compare a value with the same one in another integer type.
func TestAnIntegerIsMaskedAlikeInEveryTypeThatHoldsIt(t *testing.T) {
	m, random := newMasker([]byte(testKey)), rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		n := int64(random.Uint64()) >> random.IntN(64)
		want := int64(m.integer(uint64(n), 64, true))
		for _, width := range []int{8, 16, 24, 32} {
			unused := 64 - width
			if n<<unused>>unused == n {
				if got := int64(m.integer(uint64(n)<<unused>>unused, width, true)) << unused >> unused; got != want {
					t.Fatalf("%d is %d in %d bits, and %d in 64", n, got, width, want)
				}
			}
			if n>>width == 0 && (m.integer(uint64(n), width, false) != uint64(want) || want>>width != 0) {
				t.Fatalf("%d is masked as %d, which differs in or does not fit %d unsigned bits", n, want, width)
			}
		}
	}
}

func TestShortTextsStayDistinctAndKeepTheirForm(t *testing.T) {
	m, seen, form := newMasker([]byte(testKey)), map[string]bool{}, regexp.MustCompile(`^[a-z]-\d\d$`)
	for n := range 2600 {
		m.key, m.text = fmt.Appendf(nil, "%c-%02d", 'a'+n/100, n%100), nil
		if !m.maskShortText() || !form.Match(m.text) || seen[string(m.text)] {
			t.Fatalf("%s is masked as %q", m.key, m.text)
		}
		seen[string(m.text)] = true
	}
}

func TestLowerASCII(t *testing.T) {
	text := make([]byte, 131)
	for i := range text {
		text[i] = byte(i+65) % utf8.RuneSelf
	}
	want := bytes.ToLower(text)
	if lowerASCII(text); !bytes.Equal(text, want) {
		t.Errorf("got %q, want %q", text, want)
	}
}
