package integration

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// These tests put a proxy before MinIO that behaves as other stores document it.

func serveThrough(t *testing.T, link *harness.BucketLink, bucket harness.Bucket, binlogs string) *harness.Binlogd {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "archive")
	harness.MustRun(t, harness.BinlogdCommand(t, "import", archive, binlogs))
	writer := harness.NewBinlogd(t, archive, "--bucket", bucket.URL, "--upload-every", "100ms")
	writer.StateDir, writer.Env = "", []string{link.Variable}
	writer.Start(t)
	return writer
}

func TestR2GetsPartsOfOneSize(t *testing.T) {
	harness.Parallel(t)
	primary, bucket := borrowWithTable(t, harness.MySQL84), harness.NewBucket(t)
	primary.Exec(t, "SET group_concat_max_len = 1000000000", "CREATE TABLE d.noise (b BLOB)",
		"INSERT INTO d.noise WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 170) SELECT RANDOM_BYTES(1000) FROM n a, n b")
	rotate(t, primary)
	link, sizes := bucket.NewLink(t), map[string][]int64{}
	link.Misbehave(func(r *http.Request) harness.Mishap {
		id := r.URL.Query().Get("uploadId")
		if parts := sizes[id]; id != "" && r.Method == http.MethodPut {
			sizes[id] = append(parts, r.ContentLength)
		} else if len(parts) > 1 && len(slices.Compact(slices.Clone(parts[:len(parts)-1]))) > 1 {
			return harness.UnevenParts
		}
		return harness.NoMishap
	})
	serveThrough(t, link, bucket, primary.DataDir).WaitUploaded(t)
	if link.Requests("partNumber=3") == 0 {
		t.Error("no upload had three parts")
	}
	requireExit(t, runCommand(t, "verify", bucket.URL), 0)
}

func TestAStoreThatComparesTheQuotesOfIfMatch(t *testing.T) {
	harness.Parallel(t)
	primary := borrowWithTable(t, harness.MySQL84)
	rotate(t, primary)
	for prefix, works := range map[string]bool{`"`: true, "": false} {
		bucket := harness.NewBucket(t)
		link := bucket.NewLink(t)
		link.Misbehave(func(r *http.Request) harness.Mishap {
			if tag := r.Header.Get("If-Match"); tag != "" && strings.HasPrefix(tag, prefix) {
				return harness.Unmatched
			}
			return harness.NoMishap
		})
		writer := serveThrough(t, link, bucket, primary.DataDir)
		if !works {
			writer.WaitCold(t, func(s harness.ColdStatus) bool {
				return strings.Contains(s.Cause, "refuses a write whose If-Match holds")
			})
			continue
		}
		writer.WaitUploaded(t)
		writer.Restart(t)
		writer.WaitUploaded(t)
		requireMentions(t, runCommand(t, "ls", bucket.URL).Stdout, primary.End(t).File)
	}
}

func TestAStoresRefusalsAreNamed(t *testing.T) {
	harness.Parallel(t)
	bucket := harness.NewBucket(t)
	link := bucket.NewLink(t)
	for mishap, want := range map[harness.Mishap]string{harness.Skewed: "clock", harness.Archived: "archived storage class"} {
		link.Misbehave(func(*http.Request) harness.Mishap { return mishap })
		cmd := harness.BinlogdCommand(t, "ls", bucket.URL)
		cmd.Env = append(cmd.Env, link.Variable)
		requireMentions(t, harness.Run(t, cmd).Stderr, want)
	}
}
