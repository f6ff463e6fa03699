package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// isolate leaves no way to credentials but those that a test sets up.
func isolate(t *testing.T, variables ...string) {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	defaults := []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_CONFIG_FILE=" + os.DevNull, "AWS_REGION=eu-west-1"}
	for _, pair := range append(defaults, variables...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestEachProviderRenewsItsCredentials(t *testing.T) {
	var generation atomic.Int64
	dir := t.TempDir()
	file, token := filepath.Join(dir, "credentials"), filepath.Join(dir, "token")
	renew := func() {
		profile := fmt.Sprintf("aws_access_key_id = key%d\naws_secret_access_key = s\n", generation.Add(1))
		if err := errors.Join(os.WriteFile(file, []byte("[default]\n"+profile+"[backup]\n"+profile), 0o600), os.WriteFile(token, []byte("jwt"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	// The credentials that it gives have always just expired.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key, expiry := fmt.Sprint("key", generation.Load()), time.Now().Add(-time.Second).UTC().Format(time.RFC3339)
		switch {
		case r.FormValue("WebIdentityToken") == "jwt":
			fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>`+
				`<AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>%s</Expiration>`+
				`</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, key, expiry)
		case r.URL.Path == "/latest/api/token", strings.HasSuffix(r.URL.Path, "security-credentials/"):
			_, _ = io.WriteString(w, "role")
		case r.Header.Get("Authorization") == "jwt", r.Header.Get("X-Aws-Ec2-Metadata-Token") == "role":
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t", "Expiration": %q}`, key, expiry)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer issuer.Close()
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), fmt.Sprintf("Credential=key%d/", generation.Load())) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, "<Error><Code>ExpiredToken</Code></Error>")
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	defer store.Close()

	for name, variables := range map[string][]string{
		"file":         {"AWS_SHARED_CREDENTIALS_FILE=" + file},
		"profile":      {"AWS_SHARED_CREDENTIALS_FILE=" + file, "AWS_PROFILE=backup"},
		"web identity": {"AWS_WEB_IDENTITY_TOKEN_FILE=" + token, "AWS_ROLE_ARN=arn", "AWS_ENDPOINT_URL_STS=" + issuer.URL},
		"container":    {"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + issuer.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN=jwt"},
		"pod identity": {"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + issuer.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + token},
		"instance":     {"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + issuer.URL, "AWS_EC2_METADATA_DISABLED=false"},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, variables...)
			s, err := NewS3(Location{Bucket: "backups"}, store.URL)
			for i := 0; i < 2 && err == nil; i++ {
				renew()
				err = s.Delete(t.Context(), "key")
			}
			if err != nil {
				t.Error(err)
			}
		})
	}

	isolate(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+issuer.URL)
	s, _ := NewS3(Location{Bucket: "backups"}, store.URL)
	if err := s.Delete(t.Context(), "key"); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "the container's role (401") {
		t.Errorf("a provider that fails is reported as %v", err)
	}
}

func TestTheGivenEndpointIsUsed(t *testing.T) {
	isolate(t, "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret")
	for _, host := range []string{
		"s3.eu-west-1.amazonaws.com", "s3.us-west-2.amazonaws.com", "s3.dualstack.eu-west-1.amazonaws.com", "s3-fips.us-east-2.amazonaws.com",
		"bucket.vpce-1a2b3c4d-5e6f.s3.us-east-1.vpce.amazonaws.com",
	} {
		s, err := NewS3(Location{Bucket: "backups"}, "https://"+host)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		dialed := make(chan string, tries)
		s.transport.Proxy, s.transport.DialContext = nil, func(_ context.Context, _, address string) (net.Conn, error) {
			dialed <- address
			cancel()
			return nil, errors.New("this test opens no connection")
		}
		_ = s.Delete(ctx, "key")
		if got := strings.TrimPrefix(<-dialed, "backups."); got != host+":443" {
			t.Errorf("for %s it connects to %s", host, got)
		}
	}
}
