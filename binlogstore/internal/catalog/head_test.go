package catalog

import (
	"errors"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
)

// As format version 1 has it.
const storedHead = `{"version":1,"archive":"a","writer":"w","run":"r","sequence":9,"beat_ms":2000,
"state":"catalog/aaaaaaaaaaaaaaaa.json.zst","pages":[{"key":"catalog/bbbbbbbbbbbbbbbb.json.zst","first":0}],
"open":[{"name":"binlog.000042","number":42,"last":{"start":0,"end":900,"checksum":1},
"pieces":[{"key":"open/binlog.000042.000000000000000.cccccccccccccccc.zst","start":0,"end":900,"size":400,"trailer":25}]}]}`

func TestHeadsThatCouldLeadAstrayAreRefused(t *testing.T) {
	if _, err := parseHead([]byte(storedHead)); err != nil {
		t.Fatal(err)
	}
	for _, change := range [][2]string{
		{`"version":1`, `"version":3`}, {`"name":"binlog`, `"name":"../binlog`}, {`"number":42`, `"number":43`},
		{`catalog/bbbb`, `catalog/../b`}, {`"start":0,"end":900,"size"`, `"start":4,"end":900,"size"`},
		{`"trailer":25`, `"trailer":401`}, {`"open":[`, `"open":[null,`}, {`}]}]}`, ``},
	} {
		if _, err := parseHead([]byte(strings.Replace(storedHead, change[0], change[1], 1))); !errors.Is(err, ErrBadHead) {
			t.Errorf("with %s: %v", change[1], err)
		}
	}
}

func FuzzHead(f *testing.F) {
	f.Add([]byte(storedHead), []byte(`[{"name":"binlog.000001","number":1,"object":{"key":"files/binlog.000001.zst"},"summary":""}]`))
	f.Fuzz(func(t *testing.T, head, page []byte) {
		h, err := parseHead(head)
		if err != nil {
			return
		}
		c := &Catalog{Head: *h}
		for i := range c.Pages {
			_ = c.Pages[i].decode(seekable.Pack(page), "", nil)
		}
		_, number := c.Newest()
		if end := c.End(number); end > 0 {
			if piece, found := c.Locate(number, end-1); !found || piece.End != end {
				t.Fatalf("the last byte of %d is in %+v", end, piece)
			}
		}
		if c.WithoutBefore(number).hasBefore(number) {
			t.Fatal("a purge has left older files")
		}
	})
}
