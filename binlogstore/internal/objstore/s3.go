package objstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// tries is how often the library sends a request that fails, and how often a
	// response that breaks off is asked for again.
	tries = 3
	// A request has this long, and a second more for each slowestRate bytes.
	patience    = 30 * time.Second
	slowestRate = 64 << 10
	// maxWhole bounds an object that is read in one piece.
	maxWhole = 256 << 20
)

// S3 is a Store in an S3-compatible bucket.
type S3 struct {
	Location
	core      *minio.Core
	transport *http.Transport
	host      string

	credentials      *credentials.Credentials
	credentialSource string
	// bareTags is whether the server has turned out to want If-Match without quotes.
	bareTags atomic.Bool
}

// NewS3 sends no request. An empty endpoint is Amazon's.
func NewS3(at Location, endpoint string) (*S3, error) {
	server, err := parseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	s, secure := &S3{Location: at, host: server.Host}, server.Scheme == "https"
	s.credentials, s.credentialSource = newCredentials()
	if s.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	s.transport.MaxIdleConnsPerHost = maxFetches
	s.core, err = minio.NewCore(server.Host, &minio.Options{
		Creds:  s.credentials,
		Region: cmp.Or(s3utils.GetRegionFromURL(*server), variable("AWS_REGION"), variable("AWS_DEFAULT_REGION")),
		Secure: secure, Transport: s.transport, MaxRetries: tries,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", EndpointVariable, err)
	}
	// The library builds Amazon's host names itself, from the region and from this.
	s.core.SetS3EnableDualstack(strings.Contains(server.Host, "dualstack."))
	return s, nil
}

// Close drops the idle connections.
func (s *S3) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

// request gives one request, of about size bytes, its deadline, and explains its error.
func (s *S3) request(ctx context.Context, verb, key string, size int64, send func(context.Context) error) error {
	if err := s.checkCredentials(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	limited, cancel := context.WithTimeout(ctx, patience+time.Duration(size/slowestRate)*time.Second)
	defer cancel()
	err := send(limited)
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return context.Cause(ctx)
	default:
		return s.explain(verb, key, err)
	}
}

// A failure wraps none of the library's errors: io.EOF from a connection must not
// be taken for the end of a file.
type failure struct {
	text string
	kind error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.kind }

func (s *S3) explain(verb, key string, err error) error {
	object := s.String() + "/" + key
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch code := answer.Code; {
	case !answered:
		return failure{text: fmt.Sprintf("cannot reach %s at %s: %s", s.Location, s.host, withoutParticulars(err))}
	case code == minio.NoSuchKey:
		return failure{object + " is missing", ErrMissing}
	case code == minio.InvalidRange:
		return failure{object + " is cut short", ErrMissing}
	case code == minio.PreconditionFailed, code == "ConditionalRequestConflict":
		return failure{object + " has been changed by someone else", ErrConflict}
	case code == minio.NoSuchBucket, code == "InvalidBucketName":
		return failure{fmt.Sprintf("%s has no bucket %q; create it, or check its name and %s", s.host, s.Bucket, EndpointVariable), ErrRefused}
	case code == "InvalidAccessKeyId", code == "SignatureDoesNotMatch", code == "ExpiredToken", code == "InvalidToken", code == "InvalidTokenId":
		s.credentials.Expire()
		return failure{fmt.Sprintf("%s refuses the credentials (%s); check %s", s.host, code, s.credentialSource), ErrRefused}
	case code == "RequestTimeTooSkewed":
		return failure{fmt.Sprintf("%s refuses requests because its clock and this machine's differ too much; set the time, for example with NTP", s.host), ErrRefused}
	case code == "InvalidObjectState":
		return failure{object + " is in an archived storage class, such as Glacier; restore it there, and remove the lifecycle rule that has moved it", ErrRefused}
	case code == minio.AuthorizationHeaderMalformed, answer.StatusCode == http.StatusMovedPermanently:
		return failure{fmt.Sprintf("%s refuses the region (%.200q); set AWS_REGION to the bucket's", s.host, answer.Message), ErrRefused}
	case answer.StatusCode == http.StatusForbidden:
		return failure{fmt.Sprintf("%s does not allow these credentials to %s under %s (%.50q); check their permissions", s.host, verb, s.Location, code), ErrRefused}
	default:
		return failure{text: fmt.Sprintf("%s fails to %s under %s, with status %d (%.50q)", s.host, verb, s.Location, answer.StatusCode, code)}
	}
}

// withoutParticulars drops the URL and the ports, with which no two failures would read alike.
func withoutParticulars(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "it does not answer in time"
	}
	return err.Error()
}

// download repeats a request whose response breaks off, which the library leaves to its caller.
func (s *S3) download(ctx context.Context, key string, size int64, opts minio.GetObjectOptions, read func(io.Reader, minio.ObjectInfo) error) error {
	return s.request(ctx, "read", key, size, func(ctx context.Context) (err error) {
		for range tries {
			body, info, _, errGet := s.core.GetObject(ctx, s.Bucket, s.Key(key), opts)
			if errGet != nil {
				return errGet
			}
			err = read(body, info)
			_ = body.Close() // only read
			if _, final := errors.AsType[minio.ErrorResponse](err); err == nil || final {
				break
			}
		}
		return err
	})
}

// Get implements Store.
func (s *S3) Get(ctx context.Context, key string) (content []byte, tag string, err error) {
	err = s.download(ctx, key, 0, minio.GetObjectOptions{}, func(body io.Reader, info minio.ObjectInfo) (err error) {
		content, err = io.ReadAll(io.LimitReader(body, maxWhole))
		tag = info.ETag
		return err
	})
	return content, tag, err
}

// GetRange implements Store.
func (s *S3) GetRange(ctx context.Context, key string, p []byte, offset int64) error {
	var opts minio.GetObjectOptions
	if err := opts.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return err
	}
	return s.download(ctx, key, int64(len(p)), opts, func(body io.Reader, info minio.ObjectInfo) error {
		switch {
		case info.Size > int64(len(p)):
			return errors.New("it ignores the range of a request")
		case info.Size >= 0 && info.Size < int64(len(p)):
			return minio.ErrorResponse{Code: minio.InvalidRange}
		}
		_, err := io.ReadFull(body, p)
		return err
	})
}

// Stat implements Store.
func (s *S3) Stat(ctx context.Context, key string) (found Object, err error) {
	err = s.request(ctx, "read", key, 0, func(ctx context.Context) error {
		info, err := s.core.StatObject(ctx, s.Bucket, s.Key(key), minio.StatObjectOptions{})
		found = Object{key, info.Size, info.ETag}
		return err
	})
	return found, err
}

// List implements Store. The library turns the pages, of 1,000 objects each.
func (s *S3) List(ctx context.Context, prefix string) (found []Object, err error) {
	const allowance = 64 << 20
	err = s.request(ctx, "list", prefix, allowance, func(ctx context.Context) error {
		for info := range s.core.ListObjectsIter(ctx, s.Bucket, minio.ListObjectsOptions{Prefix: s.Key(prefix)}) {
			if info.Err != nil {
				return info.Err
			}
			if !strings.HasSuffix(info.Key, "/") {
				found = append(found, Object{strings.TrimPrefix(info.Key, s.Key("")), info.Size, info.ETag})
			}
		}
		return ctx.Err() // at which the library ends a listing as if it were whole
	})
	return found, err
}

// Delete implements Store.
func (s *S3) Delete(ctx context.Context, key string) error {
	err := s.request(ctx, "delete", key, 0, func(ctx context.Context) error {
		return s.core.RemoveObject(ctx, s.Bucket, s.Key(key), minio.RemoveObjectOptions{})
	})
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return err
}
