package objects

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const scheme = "s3://"

// A Location is a prefix in a bucket.
type Location struct {
	Bucket string
	// Prefix has no slash at either end, and may be empty.
	Prefix string
}

// IsURL reports whether text names a bucket rather than a folder.
func IsURL(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) >= len(scheme) && strings.EqualFold(text[:len(scheme)], scheme)
}

// ParseURL reads s3://BUCKET/PREFIX. As with the aws command, nothing in it is escaped.
func ParseURL(text string) (Location, error) {
	if !IsURL(text) {
		return Location{}, fmt.Errorf("want s3://BUCKET/PREFIX; the server's address goes in %s", endpointVariable)
	}
	bucket, prefix, _ := strings.Cut(strings.TrimSpace(text)[len(scheme):], "/")
	if strings.ContainsAny(bucket, ":@") {
		// Not echoed, since it may hold a secret.
		return Location{}, fmt.Errorf("an s3:// URL holds only a bucket and a prefix; the address goes in %s, and the keys in %s and %s",
			endpointVariable, keyVariable, secretVariable)
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return Location{}, fmt.Errorf("%.100q is not a bucket's name: %w", bucket, err)
	}
	const maxPrefix = 700 // of a key's 1,024 bytes
	prefix = strings.TrimRightFunc(prefix, func(r rune) bool { return r == '/' || unicode.IsSpace(r) })
	parts := strings.FieldsFunc(prefix, func(r rune) bool { return r == '/' })
	if len(prefix) > maxPrefix || !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, unicode.IsControl) ||
		slices.Contains(parts, ".") || slices.Contains(parts, "..") {
		return Location{}, fmt.Errorf(`the prefix %.100q must be at most %d bytes of text, with no "." or ".." between its slashes`, prefix, maxPrefix)
	}
	return Location{bucket, strings.Join(parts, "/")}, nil
}

// String returns the one spelling of the location's URL.
func (l Location) String() string { return strings.TrimSuffix(scheme+l.Bucket+"/"+l.Prefix, "/") }

func (l Location) key(relative string) string { return strings.TrimPrefix(l.Prefix+"/"+relative, "/") }

const (
	endpointVariable = "AWS_ENDPOINT_URL"
	keyVariable      = "AWS_ACCESS_KEY_ID"
	secretVariable   = "AWS_SECRET_ACCESS_KEY"
)

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Endpoint returns the server that the environment names, or "" for Amazon's.
func Endpoint() string { return cmp.Or(variable(endpointVariable+"_S3"), variable(endpointVariable)) }

func parseEndpoint(text string) (*url.URL, error) {
	endpoint, err := url.Parse(cmp.Or(text, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" {
		return nil, fmt.Errorf("%s must be https://HOST[:PORT] or http://HOST[:PORT], and no more", endpointVariable)
	}
	return endpoint, nil
}
