package replica

import (
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/internal/mysql/client"
)

// A State is what a Follower is doing.
type State string

// The states. All but the first two have a Cause, and last through the attempts
// to get out of them.
const (
	// Connecting is the state at first, and after a Reload that changes anything.
	Connecting State = "connecting"
	// Streaming means that the source has the archive's history, and is sending.
	Streaming State = "streaming"
	// Retrying is for a fault of the source or the link, which may pass.
	Retrying State = "retrying"
	// Paused is for a fault of the archive's disk, which may pass.
	Paused State = "paused"
	// Stopped needs an operator, and lasts until the next Reload.
	Stopped State = "stopped"
)

// Status is a Follower's account of itself. Text that came from the source has
// been made printable.
type Status struct {
	State State
	// Cause is nil unless the State is Retrying, Paused or Stopped.
	Cause *Fault
	// Since is when the State was entered.
	Since time.Time
	// NextRetry is zero unless the Follower is waiting for it.
	NextRetry time.Time
	// Failover is why no other source has been taken, while the one that was followed
	// is gone or has turned read-only.
	Failover *Fault
	// MultiplePrimaries and NoFailover say what is wrong with a list of several sources,
	// and what to do, even while fetching continues. They are empty if nothing is.
	MultiplePrimaries, NoFailover string

	Source Source
	// Findings are what [Examine] would say of it, as of a minute ago at most.
	Findings []Finding
	// LastContact is when the last event or heartbeat arrived.
	LastContact time.Time
	// BytesBehind is how much the source has yet to send. It is -1 if unknown, as
	// while not streaming, or in a backlog without the grant REPLICATION CLIENT.
	BytesBehind int64
	// SecondsBehind is the age, by the source's clock, that the newest event had
	// when it was synced. It is 0 once the source is idle, and -1 if unknown.
	SecondsBehind int64
	// SemiSync is whether the source waits for binlogd's acknowledgements.
	SemiSync bool

	// These count from the start of Run: the times that streaming began again, the
	// bytes fetched, the syncs that took, and the changes of source.
	Reconnects, BytesFetched, Syncs, Changes int64
}

// Source describes the server that is followed. All but URL, Address and User are
// from the last connection that got as far as asking, and empty before that.
type Source struct {
	URL client.URL
	// Address is its HOST:PORT.
	Address, User string

	Version  string
	ServerID uint32
	// ServerUUID and GTIDMode are empty for MariaDB.
	ServerUUID, GTIDMode string
	// BinlogFormat, RowImage and RowMetadata are the global settings, where the
	// source has them.
	BinlogFormat, RowImage, RowMetadata string
	ReadOnly                            bool

	// TLS and Compression ("", "zlib" or "zstd") describe the connection.
	TLS         bool
	Compression string
}

// A statusTracker holds the Status, and logs each change of state once.
type statusTracker struct {
	log logrus.FieldLogger

	mu       sync.Mutex
	status   Status
	streamed bool
}

func (b *statusTracker) read() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

func (b *statusTracker) update(change func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.status)
}

func (s *Status) enter(state State, cause *Fault) {
	if s.State != state {
		s.State, s.Since = state, time.Now()
	}
	s.Cause, s.NextRetry = cause, time.Time{}
	s.BytesBehind, s.SecondsBehind, s.SemiSync = -1, -1, false
}

func (b *statusTracker) connecting(to target) {
	b.update(func(s *Status) {
		s.enter(Connecting, nil)
		if s.Source.URL.String() != to.url.String() { // a new password is not a new source
			s.Source, s.Findings = Source{URL: to.url, Address: to.url.Address, User: to.url.User}, nil
		}
	})
}

func (b *statusTracker) changed(from, to string) {
	b.update(func(s *Status) { s.Failover, s.Changes = nil, s.Changes+1 })
	b.log.WithFields(logrus.Fields{"from": from, "to": to}).Warn("changed to another source")
}

// failoverBlocked shows why no other source is taken. With nil, none is wanted.
func (b *statusTracker) failoverBlocked(cause *Fault) {
	before := b.read().Failover
	b.update(func(s *Status) { s.Failover = cause })
	if cause != nil && (before == nil || *before != *cause) {
		b.log.WithField("cause", string(cause.Kind)).Warnf("cannot change source: %v", cause)
	}
}

func (b *statusTracker) streaming(fields logrus.Fields) {
	b.update(func(s *Status) {
		s.enter(Streaming, nil)
		if b.streamed {
			s.Reconnects++
		}
		b.streamed = true
	})
	b.log.WithFields(fields).Info("following the source")
}

func (b *statusTracker) failed(cause *Fault, nextRetry time.Time) {
	before := b.read()
	b.update(func(s *Status) {
		s.enter(cause.Kind.state(), cause)
		s.NextRetry = nextRetry
	})
	log := b.log.WithFields(logrus.Fields{"source": before.Source.Address, "cause": string(cause.Kind)})
	switch {
	case cause.Kind == Suspended:
		log.Warnf("fetching has stopped: %v", cause)
	case cause.Kind.state() == Stopped:
		log.Errorf("fetching has stopped: %v", cause)
	case before.Cause != nil && *before.Cause == *cause:
		log.Debugf("fetching failed again: %v", cause)
	case cause.Kind.state() == Paused:
		log.Errorf("fetching is paused: %v", cause)
	default:
		log.Warnf("fetching failed, and will be retried: %v", cause)
	}
}
