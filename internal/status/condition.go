package status

import (
	"cmp"
	"slices"
)

// A Condition is one reason why a daemon is not healthy.
type Condition struct {
	Kind ConditionKind `json:"kind"`
	// Message says what is wrong and what to do about it.
	Message string `json:"message"`
}

// A ConditionKind names a condition in JSON, metrics and alerts. It is a label's
// value, so it never comes from a client, a source or a file.
type ConditionKind string

// The kinds of condition. docs/monitoring.md describes each.
const (
	NotRunning          ConditionKind = "not_running"
	NotFetching         ConditionKind = "not_fetching"
	MultiplePrimaries   ConditionKind = "multiple_primaries"
	HistoryLost         ConditionKind = "history_lost"
	OrphansSetAside     ConditionKind = "orphans"
	ArchiveBroken       ConditionKind = "archive_broken"
	ArchiveEmpty        ConditionKind = "archive_empty"
	DiskProblem         ConditionKind = "disk"
	ColdFailing         ConditionKind = "cold_storage"
	Unencrypted         ConditionKind = "unencrypted"
	RetentionProblem    ConditionKind = "retention"
	ReloadFailed        ConditionKind = "reload_failed"
	ReplayUnresolved    ConditionKind = "replay_unresolved"
	FailoverUnavailable ConditionKind = "failover_unavailable"
)

// ConditionKinds lists all kinds, worst first.
var ConditionKinds = []ConditionKind{
	NotRunning, NotFetching, MultiplePrimaries, HistoryLost, OrphansSetAside, ArchiveBroken, ArchiveEmpty, DiskProblem, ColdFailing,
	Unencrypted, RetentionProblem, ReloadFailed, ReplayUnresolved, FailoverUnavailable,
}

// WatchConditions adds a function that is called for each report. Each condition that it returns makes the
// verdict degraded, unless its message is empty. ask must not block, and may be called concurrently.
func (m *Monitor) WatchConditions(ask func() []Condition) {
	m.watchersMu.Lock()
	defer m.watchersMu.Unlock()
	m.watchers = append(m.watchers, ask)
}

func (m *Monitor) watchedConditions() (conditions []Condition) {
	m.watchersMu.Lock()
	watchers := m.watchers
	m.watchersMu.Unlock()
	for _, ask := range watchers {
		conditions = append(conditions, ask()...)
	}
	return conditions
}

// worstFirst drops the conditions that have no message, and sorts the rest.
func worstFirst(conditions []Condition) []Condition {
	conditions = slices.DeleteFunc(conditions, func(c Condition) bool { return c.Message == "" })
	slices.SortStableFunc(conditions, func(a, b Condition) int { return cmp.Compare(a.Kind.rank(), b.Kind.rank()) })
	return conditions
}

func (k ConditionKind) rank() int {
	if i := slices.Index(ConditionKinds, k); i >= 0 {
		return i
	}
	return len(ConditionKinds)
}
