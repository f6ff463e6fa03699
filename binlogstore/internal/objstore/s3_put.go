package objstore

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

// S3 takes up to 10,000 parts, each but the last of 5 MiB or more.
const (
	minPartSize  = 8 << 20
	plannedParts = 9000
)

// An upload sends what is written to it in parts, once there is more than one. The
// library's own does not put a condition on the request that joins them.
type upload struct {
	*S3
	ctx      context.Context
	relative string
	partSize int
	pending  []byte
	id       string
	parts    []minio.CompletePart
}

// Put implements Store.
func (s *S3) Put(ctx context.Context, key, replaces string, limit int64, fill func(io.Writer) error) (tag string, err error) {
	u := &upload{S3: s, ctx: ctx, relative: key, partSize: int(max(minPartSize, limit/plannedParts))}
	if err = fill(u); err == nil {
		tag, err = u.finish(replaces)
	}
	if err != nil && u.id != "" {
		u.abort()
	}
	return tag, err
}

// Write makes all parts but the last of one size, as Cloudflare R2 requires.
func (u *upload) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		if len(u.pending) == u.partSize {
			if err := u.sendPart(); err != nil {
				return written, err
			}
		}
		n := min(len(p)-written, u.partSize-len(u.pending))
		u.pending, written = append(u.pending, p[written:][:n]...), written+n
	}
	return written, nil
}

// digests lets the server refuse bytes that have changed on the way.
func digests(content []byte) (md5Base64, sha256Hex string) {
	short, long := md5.Sum(content), sha256.Sum256(content)
	return base64.StdEncoding.EncodeToString(short[:]), hex.EncodeToString(long[:])
}

func (u *upload) send(do func(ctx context.Context, key string) error) error {
	return u.request(u.ctx, "write", u.relative, int64(len(u.pending)), func(ctx context.Context) error { return do(ctx, u.Key(u.relative)) })
}

func (u *upload) sendPart() error {
	return u.send(func(ctx context.Context, key string) (err error) {
		if u.id == "" {
			if u.id, err = u.core.NewMultipartUpload(ctx, u.Bucket, key, minio.PutObjectOptions{}); err != nil {
				return err
			}
		}
		opts := minio.PutObjectPartOptions{DisableContentSha256: true}
		opts.Md5Base64, opts.Sha256Hex = digests(u.pending)
		number := len(u.parts) + 1
		part, err := u.core.PutObjectPart(ctx, u.Bucket, key, u.id, number, bytes.NewReader(u.pending), int64(len(u.pending)), opts)
		if err == nil {
			u.parts, u.pending = append(u.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag}), u.pending[:0]
		}
		return err
	})
}

func (u *upload) finish(replaces string) (tag string, err error) {
	if u.id != "" {
		if err := u.sendPart(); err != nil {
			return "", err
		}
	}
	bare := u.bareTags.Load()
	if tag, err = u.complete(replaces, bare); bare || replaces == "" || !errors.Is(err, ErrConflict) {
		return tag, err
	}
	// Ceph RGW and DigitalOcean Spaces compare the quotes too. The look comes first, since a server that
	// ignores a malformed condition must not be offered one after a real conflict.
	if object, errStat := u.Stat(u.ctx, u.relative); errStat == nil && object.Tag == replaces {
		tag, err = u.complete(replaces, true)
		u.bareTags.Store(err == nil)
	}
	return tag, err
}

func (u *upload) complete(replaces string, bare bool) (tag string, err error) {
	opts := minio.PutObjectOptions{DisableContentSha256: true}
	if replaces == "" {
		opts.SetMatchETagExcept("*")
	} else {
		opts.SetMatchETag(replaces)
	}
	if condition := opts.Header()["If-Match"]; bare && len(condition) == 1 {
		condition[0] = replaces // the library has no other way to set it, and shares this slice
	}
	var stored minio.UploadInfo
	err = u.send(func(ctx context.Context, key string) (err error) {
		if u.id != "" {
			stored, err = u.core.CompleteMultipartUpload(ctx, u.Bucket, key, u.id, u.parts, opts)
			return err
		}
		short, long := digests(u.pending)
		stored, err = u.core.PutObject(ctx, u.Bucket, key, bytes.NewReader(u.pending), int64(len(u.pending)), short, long, opts)
		return err
	})
	if errors.Is(err, ErrMissing) { // Amazon's answer where the object to be replaced is gone
		err = failure{err.Error(), ErrConflict}
	}
	return stored.ETag, err
}

// abort saves the cost of the parts. If it fails, the bucket's lifecycle rule is left to do that.
func (u *upload) abort() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 2*time.Second)
	defer cancel()
	_ = u.core.AbortMultipartUpload(ctx, u.Bucket, u.Key(u.relative), u.id)
}
