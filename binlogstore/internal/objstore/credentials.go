package objstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// metadataTimeout is short because a machine without a metadata service may drop the request.
const metadataTimeout = 2 * time.Second

// newCredentials returns the provider that the environment selects, and its name for messages.
// All but the first renew their credentials by themselves.
func newCredentials() (_ *credentials.Credentials, source string) {
	local := &http.Client{Timeout: metadataTimeout, Transport: &http.Transport{DisableKeepAlives: true}} // never through a proxy
	file := &credentials.FileAWSCredentials{}
	switch key, secret := variable(KeyVariable), variable(SecretVariable); {
	case key != "" || secret != "":
		return credentials.NewStaticV4(key, secret, variable("AWS_SESSION_TOKEN")), KeyVariable + ", " + SecretVariable + " and AWS_SESSION_TOKEN"
	case variable("AWS_PROFILE") != "":
		return credentials.New(file), "the profile that AWS_PROFILE names"
	case variable("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return credentials.New(&credentials.IAM{Endpoint: variable("AWS_ENDPOINT_URL_STS"), Client: &http.Client{Timeout: patience}}), "the web identity and AWS_ROLE_ARN"
	case variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return credentials.New(&credentials.IAM{Client: local}), "the container's role"
	case strings.EqualFold(variable("AWS_EC2_METADATA_DISABLED"), "true"):
		return credentials.NewChainCredentials([]credentials.Provider{file}), "the credentials file"
	}
	instance := &credentials.IAM{Endpoint: strings.TrimSuffix(variable("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/"), Client: local}
	return credentials.NewChainCredentials([]credentials.Provider{file, instance}), "the credentials file or the instance's role"
}

// checkCredentials keeps the library from sending a request without any.
func (s *S3) checkCredentials(ctx context.Context) error {
	value, err := s.credentials.GetWithContext(&credentials.CredContext{Context: ctx, Client: http.DefaultClient})
	if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
		return nil
	}
	return failure{fmt.Sprintf("there are no credentials for %s from %s (%.300s); correct that, or set %s and %s",
		s.Location, s.credentialSource, withoutParticulars(cmp.Or(err, errors.New("none found"))), KeyVariable, SecretVariable), ErrRefused}
}
