package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Mishap is what a [BucketLink] does to a request.
type Mishap int

// The mishaps.
const (
	// NoMishap passes the request on.
	NoMishap Mishap = iota
	// Unavailable answers 503, and Forbidden 403, without asking MinIO.
	Unavailable
	Forbidden
	// AnswerLost hangs up once MinIO has done the work, and AnswerCut halfway through the answer.
	AnswerLost
	AnswerCut
	// Unmatched answers 412, Skewed and Archived 403 with those causes, and UnevenParts 400, without asking MinIO.
	Unmatched
	Skewed
	Archived
	UnevenParts
)

// A BucketLink is an HTTP proxy before MinIO that counts requests and can make them
// slow or fail. Its methods may be called at any time, from any goroutine.
type BucketLink struct {
	// Variable sends a binlogd through the link; add it to the command's environment.
	Variable string
	// Cut closes every connection, idle ones too.
	Cut func()

	delay atomic.Int64

	mu       sync.Mutex
	choose   func(*http.Request) Mishap
	requests []string
}

// NewLink starts a link to the bucket's MinIO.
func (Bucket) NewLink(t testing.TB) *BucketLink {
	t.Helper()
	link := &BucketLink{}
	// The Host header is signed, and this proxy leaves it as it is.
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: store.address})
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { link.serve(proxy, w, r) }))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	link.Variable, link.Cut = "AWS_ENDPOINT_URL="+server.URL, server.CloseClientConnections
	return link
}

// Delay adds this much to each request.
func (l *BucketLink) Delay(d time.Duration) { l.delay.Store(int64(d)) }

// Misbehave has choose, whose calls never overlap, decide the fate of each request. Nil ends that.
func (l *BucketLink) Misbehave(choose func(*http.Request) Mishap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.choose = choose
}

// Requests counts those so far in whose "METHOD URL" there is this text.
func (l *BucketLink) Requests(text string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, request := range l.requests {
		if strings.Contains(request, text) {
			n++
		}
	}
	return n
}

func (l *BucketLink) admit(r *http.Request) Mishap {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests = append(l.requests, r.Method+" "+r.URL.String()); l.choose == nil {
		return NoMishap
	}
	return l.choose(r)
}

func (l *BucketLink) serve(minio http.Handler, w http.ResponseWriter, r *http.Request) {
	mishap := l.admit(r)
	time.Sleep(time.Duration(l.delay.Load()))
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
	switch mishap {
	case NoMishap:
		minio.ServeHTTP(w, r)
	case Unavailable:
		refuse(http.StatusServiceUnavailable, "SlowDown")
	case Forbidden:
		refuse(http.StatusForbidden, "AccessDenied")
	case Unmatched:
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case Skewed:
		refuse(http.StatusForbidden, "RequestTimeTooSkewed")
	case Archived:
		refuse(http.StatusForbidden, "InvalidObjectState")
	case UnevenParts:
		refuse(http.StatusBadRequest, "InvalidPart")
	case AnswerLost, AnswerCut:
		answer := httptest.NewRecorder()
		if minio.ServeHTTP(answer, r); mishap == AnswerCut && answer.Body.Len() > 1 {
			for name, values := range answer.Header() {
				w.Header()[name] = values
			}
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}

// A ColdStatus is what a binlogd's status says of compression and its bucket.
type ColdStatus struct {
	Verdict, Cause string
	Archive        struct{ End string }
	Encryption     struct {
		Key         string
		KeysInUse   []string `json:"keys_in_use"`
		Unencrypted int      `json:"unencrypted_files"`
	}
	Cold struct {
		Bucket struct {
			End      string
			LagBytes int64 `json:"lag_bytes"`
		}
	}
}

// WaitCold returns the first status that check accepts.
func (b *Binlogd) WaitCold(t testing.TB, check func(ColdStatus) bool) (s ColdStatus) {
	t.Helper()
	page := "http://" + b.HTTPAddr(t) + "/status.json"
	Eventually(t, func() error {
		response, err := http.Get(page)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		s = ColdStatus{}
		if err = json.NewDecoder(response.Body).Decode(&s); err == nil && !check(s) {
			err = fmt.Errorf("the status is %+v", s)
		}
		return err
	})
	return s
}

// WaitUploaded waits until the bucket reaches the archive's end.
func (b *Binlogd) WaitUploaded(t testing.TB) {
	t.Helper()
	b.WaitCold(t, func(s ColdStatus) bool { return s.Cold.Bucket.End == s.Archive.End && s.Archive.End != "" })
}
