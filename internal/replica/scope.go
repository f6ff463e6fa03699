package replica

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A scope ties the value of a setting that names a file or a position to a server. Servers name their
// files alike, so a value left in the configuration would otherwise apply to a later source.
type scope struct {
	Value  string             `json:"file"`
	Source binlogstore.Source `json:"source"`
}

// The files in the state directory that hold the scopes of Config.AcceptGap and Config.ContinueAt.
const (
	gapScopeName  = "accept-gap.json"
	joinScopeName = "continue-at.json"
)

// forgetScopes lets the same value be given anew, once binlogd has run without it.
func (a *attempt) forgetScopes() {
	for name, value := range map[string]string{gapScopeName: a.config.AcceptGap, joinScopeName: a.config.ContinueAt.File} {
		if value == "" {
			_ = os.Remove(filepath.Join(a.archive.StateDir(), name)) // one that stays only makes binlogd refuse more
		}
	}
}

// RenewContinueAt says that Config.ContinueAt has been given anew, and so holds for the next server even if it is unchanged.
func (f *Follower) RenewContinueAt() {
	_ = os.Remove(filepath.Join(f.archive.StateDir(), joinScopeName)) // one that stays only makes binlogd refuse more
}

// isStale reports whether a value was given for another server.
func (a *attempt) isStale(name, value string) (bool, error) {
	if value == "" {
		return false, nil
	}
	var stored scope
	path := filepath.Join(a.archive.StateDir(), name)
	if err := readState(path, &stored); err != nil {
		return false, err
	}
	if stored.Value != value {
		return false, a.writeState(path, scope{value, a.server.origin()})
	}
	return !a.server.is(stored.Source), nil
}

// applyScopes takes the stale values out of the attempt's settings.
func (a *attempt) applyScopes() error {
	staleGap, errGap := a.isStale(gapScopeName, a.config.AcceptGap)
	if staleGap {
		a.staleGap, a.config.AcceptGap, a.skipping = a.config.AcceptGap, "", false
	}
	if a.server.is(a.writer.Source()) { // the position is for its successor
		return errGap
	}
	staleJoin, errJoin := a.isStale(joinScopeName, a.config.ContinueAt.String())
	if staleJoin {
		a.staleJoin, a.config.ContinueAt = true, binlog.Position{}
	}
	return cmp.Or(errGap, errJoin)
}

// explainStale adds to a hint that asks for the very value that is being ignored.
func (a *attempt) explainStale(cause *Fault) *Fault {
	asksForGap := a.staleGap != "" && strings.HasSuffix(cause.Hint, "--accept-gap "+a.staleGap)
	if asksForJoin := a.staleJoin && strings.Contains(cause.Hint, "--continue-at"); !asksForGap && !asksForJoin {
		return cause
	}
	return faultf(cause.Kind, cause.Hint+" (the present setting was for an earlier source: run once without it, then set it again)", "%s", cause.Message)
}
