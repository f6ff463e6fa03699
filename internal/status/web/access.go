package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"net/http"

	"github.com/binlogd/binlogd/internal/tlsconfig"
)

// Access says who may read the pages. The zero value allows anyone, without TLS.
type Access struct {
	// Password is required by HTTP basic authentication, with any user name.
	Password          string
	CertFile, KeyFile string
}

// UsesTLS reports whether a certificate is named.
func (a Access) UsesTLS() bool { return a.CertFile != "" || a.KeyFile != "" }

// Credentials are the password and the loaded certificate of an Access.
type Credentials struct {
	password    string
	certificate *tls.Certificate
}

// Load reads the certificate files. A later change to them needs another Load.
func (a Access) Load() (*Credentials, error) {
	if !a.UsesTLS() {
		return &Credentials{password: a.Password}, nil
	}
	certificate, err := tlsconfig.KeyPair(a.CertFile, a.KeyFile)
	return &Credentials{a.Password, &certificate}, err
}

func (c *Credentials) accepts(request *http.Request) bool {
	_, offered, _ := request.BasicAuth()
	got, want := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(c.password))
	return c.password == "" || subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// wrongPasswordsPerSecond limits the replies to wrong passwords, for all clients together. Delaying only those
// replies slows guessing without locking out a client that has the password.
const wrongPasswordsPerSecond = 10

func (r router) requirePassword(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if r.credentials().accepts(request) {
			next.ServeHTTP(w, request)
			return
		}
		_ = r.wrongPasswords.Wait(request.Context()) // it fails only if the client disconnects
		// A challenge would make the browser hold a page's update behind its dialog. Without a password it is
		// needed, since a browser may wait for one before it sends the password that it has.
		if _, _, offered := request.BasicAuth(); !offered || request.Header.Get("X-Requested-With") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="binlogd", charset="UTF-8"`)
		}
		http.Error(w, "give binlogd's HTTP password, with any user name", http.StatusUnauthorized)
	}
}
