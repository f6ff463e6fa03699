package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/bucketurl"
)

func bindCold(flags *pflag.FlagSet, archive *binlogstore.Options, policy *binlogstore.ColdPolicy) {
	flags.Var(leastAtZero(&policy.CompressAfter, ageValue), "compress-after", "compress files that were closed this long ago, such as 1h; 0 is at once (default: off)")
	flags.Var(bucketValue(&archive.Bucket), "bucket", "upload the archive to `s3://BUCKET/PREFIX`, or take over the one that is there")
	flags.Var(durationValue(&archive.UploadEvery), "upload-every", "how often new transactions follow to the bucket (default 2s)")
	flags.Var(leastAtZero(&policy.KeepLocal, spaceValue), "keep-local", "free the disk of the oldest uploaded files beyond this size, such as 20GB; 0 is all (default: off)")
}

// leastAtZero is for a setting where 0 means as little as can be, and only "off" none.
func leastAtZero[T ~int64](target *T, value func(*T) pflag.Value) pflag.Value {
	return &parsedValue[T]{target: target, kind: value(target).Type(), parse: func(text string) (parsed T, err error) {
		if text == "0" || text == "0s" {
			return 1, nil
		}
		if err := value(&parsed).Set(text); err != nil {
			wanted, _, _ := strings.Cut(err.Error(), "; or 0")
			return 0, errors.New(wanted + "; or 0, or off")
		}
		return parsed, nil
	}}
}

// bucketValue leaves the check for later, since pflag would echo a URL with a secret in it.
func bucketValue(target *string) pflag.Value {
	return &parsedValue[string]{target: target, kind: "url", parse: func(text string) (string, error) { return text, nil }}
}

func (s *serveSettings) checkCold(dir string) error {
	const leastPeriod = 10 * time.Millisecond
	switch bucket := s.archive.Bucket; {
	case bucketurl.Is(dir) && (s.follower != nil || bucket != "" || s.cold != binlogstore.ColdPolicy{}):
		return errors.New("a node that serves an s3:// URL only reads it; to fill a bucket, serve a folder with --source and --bucket")
	case bucket == "" && s.cold.KeepLocal > 0:
		return errors.New("--keep-local frees only what is in a bucket; name one with --bucket, or use --max-size to delete old files")
	case s.archive.UploadEvery != 0 && s.archive.UploadEvery < leastPeriod:
		return fmt.Errorf("--upload-every must be %v or more", leastPeriod)
	case bucket != "":
		at, err := bucketurl.Parse(bucket)
		if err != nil {
			return fmt.Errorf("--bucket: %w", err)
		}
		s.archive.Bucket = at.String()
	}
	return nil
}
