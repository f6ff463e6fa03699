package status

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// An Incident is a client that was turned away or cut off.
type Incident struct {
	Kind IncidentKind `json:"kind"`
	// Time is that of the last of Count incidents that differed in nothing else.
	Time     time.Time `json:"time"`
	Count    int64     `json:"count"`
	Account  string    `json:"account,omitempty"`
	Host     string    `json:"host"`
	ServerID uint32    `json:"server_id,omitzero"`
	Reason   string    `json:"reason"`
}

// An IncidentKind tells at which step a client was lost.
type IncidentKind string

// The kinds of incident.
const (
	// LoginFailed covers all that ends a connection before it has logged in.
	LoginFailed IncidentKind = "login_failed"
	// Refused is an error sent in place of a stream, or of the rest of one.
	Refused IncidentKind = "refused"
	// Evicted is a stream ended by a newer one with the same identity.
	Evicted IncidentKind = "evicted"
	// Dropped is a timeout or a broken connection.
	Dropped IncidentKind = "dropped"
)

// keptOfEachKind bounds the kinds apart, so that a flood of bad logins cannot
// push out the one refusal that an operator is looking for.
const keptOfEachKind = 10

type incidents struct {
	mu     sync.Mutex
	recent []Incident // newest first
	totals map[IncidentKind]int64
}

func newIncidents() *incidents {
	return &incidents{totals: map[IncidentKind]int64{LoginFailed: 0, Refused: 0, Evicted: 0, Dropped: 0}}
}

func (l *incidents) add(incident Incident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals[incident.Kind]++
	incident.Count = 1
	if i := slices.IndexFunc(l.recent, incident.repeats); i >= 0 {
		incident.Count += l.recent[i].Count
		l.recent = slices.Delete(l.recent, i, i+1)
	}
	ofKind := 0
	l.recent = slices.DeleteFunc(slices.Insert(l.recent, 0, incident), func(other Incident) bool {
		if other.Kind != incident.Kind {
			return false
		}
		ofKind++
		return ofKind > keptOfEachKind
	})
}

func (i Incident) repeats(earlier Incident) bool {
	earlier.Time, earlier.Count = i.Time, i.Count
	return earlier == i
}

func (l *incidents) snapshot() (recent []Incident, totals map[IncidentKind]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]Incident{}, l.recent...), maps.Clone(l.totals)
}
